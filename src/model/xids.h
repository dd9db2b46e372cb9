/* What the Xids mean: the numbered errors that NVIDIA's driver reports for a GPU. */
#pragma once

#include "model/causes.h"

enum {
    XID_OFF_THE_BUS = 79
};

struct xid_kind {
    int first, last; /* the range of codes */
    enum severity severity;
    const char *meaning;
};

/* NULL for an Xid that an application causes, or that says nothing about the hardware. */
const struct xid_kind *xid_kind_of(int code);
