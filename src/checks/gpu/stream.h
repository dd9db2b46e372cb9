/*
 * A stream with the kernels, timers and error tallies that go with it, for one thread at a time.
 * Functions that give an int give -1 after a failed call. Only those that say so wait for the GPU.
 */
#pragma once

#include "device/nvidia/cuda.h"
#include "kernels/arguments.h"

enum kernel_id {
    KERNEL_SWEEP_ANY,
    KERNEL_SWEEP_LINEAR,
    KERNEL_IDLE,
    KERNEL_VECTOR_FILL,
    KERNEL_VECTOR_ADD,
    KERNEL_VECTOR_VERIFY,
    KERNEL_POINT_WRITE,
    KERNEL_MATRIX_FILL,
    KERNEL_MATRIX_VERIFY,
    KERNEL_SM_TEST,
    KERNEL_COUNT,
};

enum {
    LANE_TIMERS = 16,
    LANE_AUDITS = 16,
    LANE_SCRATCH_BYTES = 4096,
    LANE_BYTES = 8192, /* the scratch memory, then the tallies */
};

struct audit {
    const char *what;
    word launches;
};

struct lane {
    CUstream stream;
    CUdeviceptr scratch; /* for any small thing */
    CUmodule module;
    CUfunction kernels[KERNEL_COUNT];
    CUevent timers[LANE_TIMERS][2], doze;
    size_t timer_count;
    CUdeviceptr tallies;
    struct audit audits[LANE_AUDITS];
    size_t audit_count;
};

/* In the current context. A lane may be closed however far its opening got. */
int lane_open(struct lane *lane);
void lane_close(struct lane *lane);

/* With a thread for each item. */
int lane_launch(struct lane *lane, enum kernel_id kernel, size_t items, void *arguments);

/* Picks the kernel and the grid that suit the sweep. */
int lane_sweep(struct lane *lane, struct sweep_arguments *sweep);

/* Both wait for all that is queued. The second leaves the CPU free, and wakes up later. */
int lane_wait(struct lane *lane);
int lane_doze(struct lane *lane);

/* Copies in the stream's order. Both wait. */
int lane_upload(struct lane *lane, CUdeviceptr to, const void *from, size_t bytes);
int lane_download(struct lane *lane, void *to, CUdeviceptr from, size_t bytes);

/* Time what is queued between them. The last LANE_TIMERS spans are kept. */
int lane_start_timer(struct lane *lane);
int lane_stop_timer(struct lane *lane);

/* Waits, gives the median of the spans, of which there must be one, and forgets them. */
int lane_read_timers(struct lane *lane, double *seconds);

/*
 * The tally for one launch of a verifying kernel. `what` names the mismatch and must last until
 * lane_collect(), which is due before there are more than LANE_AUDITS names.
 */
CUdeviceptr lane_audit(struct lane *lane, const char *what);

/* Waits, and adds what the verifying kernels found to `result`. Fails if one did not run. */
int lane_collect(struct lane *lane, struct result *result);

/* Drops the spans and tallies of work that a failed call cut short. */
int lane_forget(struct lane *lane);

/* Keeps that failure, for a kernel that reports in its own way. Returns -1. */
int lane_kernel_did_not_run(void);

/* Adds a tally's errors, if it has any. */
void tally_report(const struct error_tally *tally, const char *what, struct result *result);

/* Counts a word that the host has compared, if it is wrong. */
void tally_note(struct error_tally *tally, word offset, word expected, word got);
