/* Other people's processes, from /proc. Their arguments are never read. */
#pragma once

#include "model/state.h"

/* Sets its program and Slurm job, and knows the MPS server. It cannot block. */
void process_describe(struct gpu_process *process);

/* Sets its user, which may take a directory service's time. */
void process_name_user(struct gpu_process *process);

/* Looks for its job in its environment too, which blocks while it is stuck in the kernel. */
void process_find_job(struct gpu_process *process);

/* Whether it has begun to exit. It may hold its GPU for seconds more. */
bool process_exiting(int pid);

/* These give -1 for a process that cannot be seen. */
long process_user_id(int pid);
int process_parent(int pid);
