#include "base/words.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

struct words words_of(const char *format, ...)
{
    struct words words;
    va_list args;
    va_start(args, format);
    vsnprintf(words.text, sizeof words.text, format, args);
    va_end(args);
    return words;
}

struct words count_words(size_t count)
{
    struct words groups = {""};
    for (; count >= 1000; count /= 1000)
        groups = words_of(",%03zu%s", count % 1000, groups.text);
    return words_of("%zu%s", count, groups.text);
}

struct words whole_words(double count)
{
    return count >= 0 && count < 1e15 ? count_words((size_t)round(count)) : words_of("%.3g", count);
}

struct words number_words(double value)
{
    if (value >= 99.95)
        return whole_words(value);
    if (value >= 1)
        return words_of("%.*f", value < 9.995 ? 2 : 1, value);
    return words_of("%.3g", value);
}

struct words counted(size_t count, const char *noun)
{
    return words_of("%s %s%s", count_words(count).text, noun, count == 1 ? "" : "s");
}

struct words bytes_words(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return words_of("%.4g %s", bytes, units[unit]);
}

struct words date_words(double seconds, const char *format)
{
    static const double YEAR_10000 = 253402300800;
    struct words words = {""};
    if (seconds > 0 && seconds < YEAR_10000)
        strftime(words.text, sizeof words.text, format,
                 gmtime_r(&(time_t){(time_t)seconds}, &(struct tm){0}));
    return words;
}
