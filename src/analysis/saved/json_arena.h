/*
 * Between json_arena_begin() and json_arena_end(), all that jansson allocates on this thread comes
 * from a few large blocks, which are then freed at once. Such values need no json_decref() and must
 * not be kept. It saves a third of the time to read a report.
 */
#pragma once

/* Call it before any other thread uses jansson. */
void json_arena_install(void);

void json_arena_begin(void);
void json_arena_end(void);
