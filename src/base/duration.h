#pragma once

#include "base/error.h"

/* Takes "90", "500ms", "1.5m", "1h30m", "2d" and "1:30:00": above 0, and up to a year. */
int duration_parse(const char *text, double *seconds, struct error *error);

struct duration_text {
    char text[32];
};

/* "1.2 s", "14 s", "5 min 3 s", "2 h 10 min", "3 d 4 h". */
struct duration_text duration_format(double seconds);
