#include "base/text.h"

#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/alloc.h"

static locale_t utf8;

static void open_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* The length of the printable character that starts with a non-ASCII byte, or 0. */
static size_t printable_length(const char *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_utf8);

    wchar_t character;
    locale_t before = uselocale(utf8);
    size_t length = mbrtowc(&character, text, strnlen(text, 4), &(mbstate_t){0});
    bool printable = length <= 4 && iswprint(character);
    uselocale(before);
    return printable ? length : 0;
}

char *text_clean(char *text)
{
    for (char *at = text; *at;) {
        unsigned char byte = *at;
        size_t length = byte < 0x80 ? byte >= ' ' && byte != 0x7f : printable_length(at);
        if (length)
            at += length;
        else
            *at++ = '?';
    }
    return text;
}

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *text_or(const char *text, const char *if_null)
{
    return text ? text : if_null;
}

char *labelled_value(const char *text, const char *label)
{
    const char *value = text ? strstr(text, label) : NULL;
    if (!value)
        return NULL;
    value += strlen(label);
    value += strspn(value, " \t");
    return xasprintf("%.*s", (int)strcspn(value, "\n"), value);
}
