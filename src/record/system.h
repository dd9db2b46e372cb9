/* A node as /sys, /proc and the driver show it. The fields' meanings are in system.c. */
#pragma once

#include "record/result.h"

struct system {
    char *boot_id;
    char *kernel;
    char *driver_version;
    bool virtual_machine;
};

extern const struct layout system_layout;
