/* What /sys, /proc and /dev say of the node. None of it enters the NVIDIA driver. */
#pragma once

#include "model/record.h"

/* Fills node->system, but for what needs NVML, and node->simulated. */
void system_read(struct node *node);

/* The caller frees what these give. Each gives NULL where there is nothing, and takes NULL. */

/* Of the kernel module. */
char *system_driver_version(void);
/* Of a driver library, from the name of the file that `path` leads to. */
char *library_version(const char *path);
/* The rest of the line after `label`, without leading blanks. */
char *labelled_value(const char *text, const char *label);
