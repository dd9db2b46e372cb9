/* The JSON orders and answers that link tests pass between nodes and to workers. */
#pragma once

#include "model/result.h"

/* A missing member reads as 0, false or NULL. */
double note_number(const json_t *note, const char *key);
int note_int(const json_t *note, const char *key);
bool note_flag(const json_t *note, const char *key);
const char *note_text(const json_t *note, const char *key);

/* For the vendors' opaque handles. */
void note_set_bytes(json_t *note, const char *key, const void *bytes, size_t count);
void note_get_bytes(const json_t *note, const char *key, void *bytes, size_t count);

/* A call that passed its deadline. */
struct failure note_hang(const char *call, double deadline);

/* Moves the result, with this thread's failed call if there was one, into the note. */
void note_give_result(json_t *note, struct result *result);

/* Combines the note's result into `total`, and gives that result's own outcome. */
enum outcome note_add_result(const json_t *note, struct result *total);
