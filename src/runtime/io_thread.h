/* Work that may block, such as writing a file. A rank that did it itself would seem silent. */
#pragma once

struct run_context;

/* Runs `work` to its end in another thread, and the event loop without its timer in this one. */
void io_thread_run(struct run_context *context, void (*work)(void *), void *argument);
