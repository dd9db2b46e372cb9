#include "checks/link/safeguard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "app/collector.h"
#include "app/publish.h"
#include "base/status.h"

static char name[] = "mgpu-bench-report-XXXXXX";
static bool written;

void safeguard_report(void)
{
    int file = mkstemp(name);
    if (file < 0) {
        complain("if MPI ends the job on device buffers, only -o and --spool keep the report "
                 "(cannot write to this folder: %s)",
                 strerror(errno));
        collect_save();
        return;
    }
    int out = fileno(publish_stream()), own = dup(out);
    dup2(file, out);
    collect_give_up(true);
    dup3(own, out, O_CLOEXEC);
    close(own);
    close(file);
    written = true;
    complain("trying MPI on device buffers; if that ends the job, the report is in %s", name);
}

void safeguard_withdraw(void)
{
    if (written)
        unlink(name);
}
