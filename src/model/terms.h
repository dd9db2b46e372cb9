/* Words in results that the checks write and the rules tell apart. */
#pragma once

/* The name of a failure: the launch succeeded, and the kernel left no trace. */
#define FAILURE_KERNEL_DID_NOT_RUN "the kernel did not run"

/* A mismatch between ordinals: the one that the host chose, and the one that the kernel saw. */
#define MISMATCH_DEVICE "device"

/* A mismatch in stored data, in a check that also computes. */
#define MISMATCH_MEMORY "memory sweep"
