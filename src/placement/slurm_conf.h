/* Reading slurm.conf costs nothing, where asking the controller from every node would flood it. */
#pragma once

#include "model/fact.h"

/* NULL if Slurm is not configured on this machine. */
const char *slurm_conf_path(void);

/* The GPUs in that node's Gres=. Unread if it has none, or if `path` is NULL. */
struct fact slurm_conf_gpus(const char *path, const char *node);

/* Whether a host list, which may be NULL, names that host. */
bool slurm_list_has(const char *list, const char *host);
