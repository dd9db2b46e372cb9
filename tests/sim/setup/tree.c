/* A node's files. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "setup/setup.h"

static _Noreturn void cannot_write(const char *path)
{
    refuse("cannot write %s: %s", path, strerror(errno));
}

void tree_folder(const struct sim_node *node, const char *folder)
{
    char *path = xasprintf("%s%s/", node->root, folder);
    if (access(path, F_OK) < 0)
        for (char *slash = path + strlen(sim_cluster()->folder);
             (slash = strchr(slash + 1, '/'));) {
            *slash = '\0';
            if (mkdir(path, 0755) < 0 && errno != EEXIST)
                cannot_write(path);
            *slash = '/';
        }
    free(path);
}

/* Of a file that does not exist any more, in a folder that does. */
static char *fresh_path(const struct sim_node *node, const char *folder, const char *name)
{
    tree_folder(node, folder);
    char *path = xasprintf("%s%s/%s", node->root, folder, name);
    unlink(path);
    return path;
}

void tree_write(const struct sim_node *node, const char *folder, const char *name,
                const char *format, ...)
{
    char *path = fresh_path(node, folder, name);
    FILE *out = fopen(path, "w");
    if (!out)
        cannot_write(path);
    va_list args;
    va_start(args, format);
    vfprintf(out, format, args);
    va_end(args);
    if (fclose(out) != 0)
        cannot_write(path);
    free(path);
}

void tree_link(const struct sim_node *node, const char *folder, const char *name,
               const char *target)
{
    char *path = fresh_path(node, folder, name);
    if (symlink(target, path) < 0)
        cannot_write(path);
    free(path);
}

char *tree_pci_folder(const struct sim_pci *pci)
{
    const char *top = pci->bridge_count ? pci->bridges[0].bus_id : pci->bus_id;
    char *folder = xasprintf("/sys/devices/pci%.7s", top);
    for (int i = 0; i < pci->bridge_count; i++)
        text_append(&folder, "/", "%s", pci->bridges[i].bus_id);
    text_append(&folder, "/", "%s", pci->bus_id);
    return folder;
}

static bool has_driver(const struct sim_node *node)
{
    return node->gpu_count && !sim_node_fault(node, "no-gpu") && !sim_node_fault(node, "no-driver");
}

/* The driver's libraries are named for its version, and opened as NAME.so.1. */
static void install_driver_library(const struct sim_node *node, const char *file)
{
    const char *name = basename(file);
    char *soname = xasprintf("%.*s.so.1", (int)strcspn(name, "."), name);
    if (has_driver(node))
        tree_link(node, "/usr/lib64", soname, file);
    if (sim_node_fault(node, "stub-libcuda"))
        tree_link(node, "/usr/local/cuda/lib64/stubs", soname, file);
    free(soname);
}

void tree_install_libraries(const struct sim_node *node, const char *build)
{
    char *pattern = xasprintf("%s/*/lib*.so.*[0-9]", build);
    glob_t found;
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *file = found.gl_pathv[i], *name = basename(file);
        if (strstr(name, SIM_DRIVER_VERSION))
            install_driver_library(node, file);
        else if (!strstr(name, "libcuda.") && !strstr(name, "libnvidia-"))
            tree_link(node, "/usr/lib64", name, file);
    }
    globfree(&found);
    free(pattern);
}
