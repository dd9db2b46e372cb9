#pragma once

struct bench;

/* Pins the check's host memory ahead of time. A failure is left for the check to meet again. */
void host_bandwidth_prepare(struct bench *bench);
