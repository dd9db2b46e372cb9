#include "host/kernel_log.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

/*
 * Long enough to cover the interval between two health checks, and short enough that the Xids of a
 * GPU that was since reset are soon forgotten.
 */
static const double RECENT_SECONDS = 900;
enum {
    RECORD_LIMIT = 8192 /* the kernel refuses a read that one record does not fit */
};

int kernel_log_parse(const char *line, double *at_s, pci_address *bus_id)
{
    unsigned priority, domain, bus, device;
    unsigned long long microseconds;
    int code;
    if (sscanf(line, "%u,%*u,%llu,", &priority, &microseconds) != 2)
        return 0;
    *at_s = (double)microseconds / 1e6;
    /* The message must be the kernel's own, of facility 0, and not quote a process's name. */
    const char *message = strchrnul(line, ';');
    if (priority >> 3 || sscanf(message, ";NVRM: Xid (PCI:%x:%x:%x", &domain, &bus, &device) != 3 ||
        sscanf(strchrnul(message, ')'), "): %d", &code) != 1)
        return 0;
    *bus_id = pci_make(domain, bus, device, 0);
    return code;
}

static double recent_start(void)
{
    char *uptime = file_read_text("/proc/uptime");
    double start = (uptime ? strtod(uptime, NULL) : 0) - RECENT_SECONDS;
    free(uptime);
    return start;
}

double kernel_log_read(struct node *node, double after_s)
{
    int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *log = fd < 0 ? NULL : fdopen(fd, "r");
    LIST_EACH(struct gpu, gpu, node->gpus)
        gpu->state.xids_watched = log;
    if (!log)
        return after_s;

    char buffer[RECORD_LIMIT], line[RECORD_LIMIT];
    double start = after_s < 0 ? recent_start() : after_s, latest = fmax(start, 0);
    setvbuf(log, buffer, _IOFBF, sizeof buffer);
    /* EPIPE says that old records were overwritten while we read; the rest follow. */
    for (; fgets(line, sizeof line, log) || (ferror(log) && errno == EPIPE); clearerr(log)) {
        double at_s = 0;
        pci_address bus_id;
        int code = ferror(log) ? 0 : kernel_log_parse(line, &at_s, &bus_id);
        latest = fmax(latest, at_s);
        LIST_EACH(struct gpu, gpu, node->gpus)
            if (code && at_s > start && gpu->bus_id == bus_id)
                state_add_xid(&gpu->state, code, true);
    }
    fclose(log);
    return latest;
}
