/* The driver's Xid errors, from /dev/kmsg. */
#pragma once

#include "model/record.h"

/*
 * Adds the Xids that the kernel logged after `after_s`, in seconds since boot, to the node's GPUs.
 * A negative time asks for the recent ones. Gives the time to pass next, or `after_s` if the log
 * may not be read.
 */
double kernel_log_read(struct node *node, double after_s);

/* Takes one record of /dev/kmsg. Sets its time, and gives its Xid and GPU; 0 if it has none. */
int kernel_log_parse(const char *line, double *at_s, pci_address *bus_id);
