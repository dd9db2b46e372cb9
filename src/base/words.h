/* Numbers as findings and reports spell them. Use as number_words(x).text. */
#pragma once

#include "base/alloc.h"

struct words {
    char text[64];
};

/* What does not fit is cut off. */
struct words words_of(const char *format, ...) PRINTF_LIKE(1, 2);

/* Three or more digits: "3,021", "27.4", "1.52". */
struct words number_words(double value);

/* "16,384". */
struct words count_words(size_t count);

/* The same for a count from a saved record, which may be negative or huge. */
struct words whole_words(double count);

/* "1 node", "2,048 nodes". */
struct words counted(size_t count, const char *noun);

/* "20 B", "79.2 GiB". */
struct words bytes_words(double bytes);

/* Seconds since 1970, in UTC and in a format of strftime(); empty if they are no date. */
struct words date_words(double seconds, const char *format);
