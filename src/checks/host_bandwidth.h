/*
 * Besides the usual orders, the check takes {"from_cpus": "0-7", "home_cpus": "16-31"}: it times
 * copies from memory near the first CPUs, answers {"h2d_gb_s": rate}, and sets no metric.
 */
#pragma once

struct bench;

/* Pins the check's host memory ahead of time. A failure is left for the check to meet again. */
void host_bandwidth_prepare(struct bench *bench);
