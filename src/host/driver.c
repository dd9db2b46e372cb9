#include "host/driver.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bitset.h"
#include "base/file.h"
#include "base/text.h"
#include "base/variables.h"

#define PROC_FOLDER "/proc/driver/nvidia"
#define DEVICE_PREFIX "/dev/nvidia"

enum {
    MINOR_LIMIT = 64
};

address_list driver_list_gpus(void)
{
    address_list gpus = {0};
    glob_t folders = file_match(PROC_FOLDER "/gpus/*");
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        pci_address bus_id = pci_parse(basename(folders.gl_pathv[i]));
        if (bus_id)
            *LIST_ADD(gpus) = bus_id;
    }
    globfree(&folders);
    return gpus;
}

struct driver_gpu driver_read_gpu(pci_address bus_id)
{
    char *text = file_read_text(PROC_FOLDER "/gpus/%s/information", pci_format(bus_id).text);
    char *uuid = labelled_value(text, "GPU UUID:"), *minor = labelled_value(text, "Device Minor:");
    char *excluded = labelled_value(text, "GPU Excluded:");
    struct driver_gpu gpu = {
        .name = labelled_value(text, "Model:"),
        .uuid = uuid && !strchr(uuid, '?') ? xstrdup(uuid) : NULL,
        .minor = number_parse(minor) < 0 ? (struct fact){0} : fact_of(number_parse(minor)),
        .excluded = text_equal(excluded, "Yes"),
    };
    free(excluded);
    free(minor);
    free(uuid);
    free(text);
    return gpu;
}

void driver_gpu_release(struct driver_gpu *gpu)
{
    free(gpu->name);
    free(gpu->uuid);
}

bool driver_has_mig_instances(int minor)
{
    glob_t instances = minor == DRIVER_ANY_GPU
                           ? file_match(PROC_FOLDER "/capabilities/gpu*/mig/gi*")
                           : file_match(PROC_FOLDER "/capabilities/gpu%d/mig/gi*", minor);
    bool found = instances.gl_pathc > 0;
    globfree(&instances);
    return found;
}

/* access() obeys device cgroups as open() does, and does not wake an idle GPU. */
static bool may_open(const char *path)
{
    return access(path, R_OK | W_OK) == 0;
}

bool driver_may_open(int minor)
{
    char path[32];
    snprintf(path, sizeof path, DEVICE_PREFIX "%d", minor);
    return may_open(path);
}

char *driver_openable_minors(void)
{
    struct bitset minors = {0};
    for (int minor = 0; minor < MINOR_LIMIT; minor++)
        if (driver_may_open(minor))
            bitset_add(&minors, (unsigned)minor);
    return bitset_count(&minors) ? bitset_list(&minors) : NULL;
}

/*
 * A device cgroup answers EPERM. For a GPU's own file that only means that the job was not granted
 * the GPU. The files that all GPUs share are named in preference to one GPU's.
 */
char *driver_denied_file(void)
{
    glob_t files = file_match(DEVICE_PREFIX "*");
    char *denied = NULL;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i], *tail = path + strlen(DEVICE_PREFIX);
        bool shared = text_equal(tail, "ctl") || text_equal(tail, "-uvm");
        bool of_gpu = *tail >= '0' && *tail <= '9';
        if ((shared || (of_gpu && !denied)) && !may_open(path) &&
            (errno == EACCES || (shared && errno == EPERM)))
            text_set(&denied, "%s: %s", path, strerror(errno));
    }
    globfree(&files);
    return denied;
}

bool driver_is_simulated(void)
{
    char *banner = file_read_text(PROC_FOLDER "/version");
    bool simulated = banner && strstr(banner, "SIMULATED");
    free(banner);
    return simulated;
}
