/* A reading: a value, "not supported" or an error with its code. Never a zero in disguise. */
#pragma once

#include <stdbool.h>

enum fact_kind {
    FACT_UNREAD,
    FACT_VALUE,
    FACT_UNSUPPORTED,
    FACT_ERROR,
};

struct fact {
    enum fact_kind kind;
    int code;     /* of FACT_ERROR, in the numbering of the library that was asked */
    double value; /* of FACT_VALUE; exact for integers up to 2^53 */
};

static inline struct fact fact_of(double value)
{
    return (struct fact){.kind = FACT_VALUE, .value = value};
}

static inline struct fact fact_unsupported(void)
{
    return (struct fact){.kind = FACT_UNSUPPORTED};
}

static inline struct fact fact_error(int code)
{
    return (struct fact){.kind = FACT_ERROR, .code = code};
}

static inline bool fact_known(struct fact fact)
{
    return fact.kind == FACT_VALUE;
}

static inline double fact_or(struct fact fact, double if_unknown)
{
    return fact_known(fact) ? fact.value : if_unknown;
}
