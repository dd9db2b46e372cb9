/* A rank's context for tests, with no launcher and no MPI. */
#pragma once

#include "runtime/context.h"

/* In seconds. No machine is so slow that this passes by accident. */
enum {
    LONG_DEADLINE = 1000
};

/* The process's one context, made anew as that of a lone rank. All its deadlines are long. */
struct run_context *stub_context(void);

/* The same for the leader of that node in a joined job of n0, n1, ..., each with one rank. */
struct run_context *stub_context_in_job(int node, int node_count);

/* Acts as if that node had sent the message. */
void stub_hear(struct run_context *context, int node, const struct schema *schema,
               const void *object);

/* Acts as if it had then said nothing for so many silence deadlines. */
void stub_silence(struct run_context *context, int node, double deadlines);

/* Waits for the next message that was sent to that node, which must be of this type. */
void stub_expect_sent(struct run_context *context, int node, const struct schema *schema,
                      void *object);
