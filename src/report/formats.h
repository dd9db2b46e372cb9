/* The renderers, one file each. They only render; whoever owns the stream checks it for errors. */
#pragma once

#include <stdio.h>

#include "analysis/engine/verdict.h"

typedef void renderer(FILE *out, const struct verdict *verdict);

renderer render_text, render_verbose_text, render_json, render_junit, render_csv, render_prometheus,
    render_html;
