/* A printf for XML and HTML that escapes its arguments. */
#include "report/markup.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static void write_escaped(FILE *out, const char *text)
{
    static const char special[] = "<>&\"'";
    static const char *const entities[] = {"&lt;", "&gt;", "&amp;", "&quot;", "&#39;"};
    char *clean = text_clean(xstrdup(text_or(text, "")));
    for (const char *at = clean; *at;) {
        size_t plain = strcspn(at, special);
        fwrite(at, 1, plain, out);
        at += plain;
        if (*at)
            fputs(entities[strchr(special, *at++) - special], out);
    }
    free(clean);
}

void markup(FILE *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    for (const char *percent; (percent = strchr(format, '%'));) {
        fwrite(format, 1, percent - format, out);
        format = percent + 1 + strspn(percent + 1, ".0123456789z");
        char conversion[8];
        snprintf(conversion, sizeof conversion, "%.*s", (int)(++format - percent), percent);
        /* NOLINTBEGIN(bugprone-branch-clone): the types differ. */
        if (format[-1] == 's')
            write_escaped(out, va_arg(args, const char *));
        else if (format[-1] == 'd')
            fprintf(out, conversion, va_arg(args, int));
        else if (format[-1] == 'u')
            fprintf(out, conversion, va_arg(args, size_t));
        else if (format[-1] == '%')
            fputc('%', out);
        else
            fprintf(out, conversion, va_arg(args, double));
        /* NOLINTEND(bugprone-branch-clone) */
    }
    fputs(format, out);
    va_end(args);
}
