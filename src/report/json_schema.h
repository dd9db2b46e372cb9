#pragma once

#include <stdio.h>

/* The JSON Schema of the JSON report, made from the layouts. */
void json_schema_write(FILE *out);
