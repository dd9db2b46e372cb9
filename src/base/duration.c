#include "base/duration.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    YEAR = 365 * DAY
};

static const struct {
    const char *name;
    double seconds;
} units[] = {{"ms", 1e-3},    {"s", 1},    {"sec", 1}, {"m", MINUTE},
             {"min", MINUTE}, {"h", HOUR}, {"d", DAY}};

static double unit_seconds(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strlen(units[i].name) == length && strncasecmp(units[i].name, name, length) == 0)
            return units[i].seconds;
    return NAN;
}

/* Both give NaN for anything that they do not take. */
static double parse_units(const char *text)
{
    double total = 0;
    for (const char *at = text; *at; at += strspn(at, " ")) {
        char *end;
        size_t digits = strspn(at, "0123456789.");
        double value = strtod(at, &end);
        if (!digits || end != at + digits)
            return NAN;
        if (at == text && !*end)
            return value;
        at = end + strspn(end, " ");
        size_t length = strcspn(at, "0123456789. ");
        total += value * unit_seconds(at, length);
        at += length;
    }
    return total;
}

/* Two fields are refused: Slurm reads them as minutes and seconds, and many people do not. */
static double parse_clock(const char *text)
{
    unsigned hours, minutes, seconds;
    int end = 0;
    sscanf(text, "%4u:%2u:%2u%n", &hours, &minutes, &seconds, &end);
    if (!end || text[end] || minutes >= 60 || seconds >= 60)
        return NAN;
    return (double)hours * HOUR + minutes * MINUTE + seconds;
}

int duration_parse(const char *text, double *seconds, struct error *error)
{
    double value = strchr(text, ':') ? parse_clock(text) : parse_units(text);
    if (isnan(value))
        return error_set(error, "expected a duration such as 30s, 10m, 1h30m, 2d or 1:30:00");
    if (value <= 0 || value > YEAR)
        return error_set(error, "a duration must be above 0 and at most 365d");
    *seconds = value;
    return 0;
}

static void format_pair(struct duration_text *out, long total, int large, const char *large_name,
                        int small, const char *small_name)
{
    long rest = total % large / small;
    if (rest)
        snprintf(out->text, sizeof out->text, "%ld %s %ld %s", total / large, large_name, rest,
                 small_name);
    else
        snprintf(out->text, sizeof out->text, "%ld %s", total / large, large_name);
}

struct duration_text duration_format(double seconds)
{
    struct duration_text out;
    long whole = lround(fmin(fmax(seconds, 0), 100.0 * YEAR));
    if (whole < MINUTE)
        snprintf(out.text, sizeof out.text, "%.*f s", whole < 10, fmax(seconds, 0));
    else if (whole < HOUR)
        format_pair(&out, whole, MINUTE, "min", 1, "s");
    else if (whole < DAY)
        format_pair(&out, whole, HOUR, "h", MINUTE, "min");
    else
        format_pair(&out, whole, DAY, "d", HOUR, "h");
    return out;
}
