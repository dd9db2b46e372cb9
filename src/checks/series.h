/* A time series of bounded size: when it is full, neighbouring points merge. */
#pragma once

#include "model/record.h"

enum {
    SERIES_LIMIT = 64
};

/* All zeros is a new one. */
struct series {
    int halvings; /* each point stands for 2^halvings samples */
    int in_last;  /* samples in the last point so far */
};

/* Adds to gpu->series. A point keeps the mean of its samples, but the highest temperature. */
void series_add(struct series *series, struct gpu *gpu, const struct state_sample *sample);
