#include "analysis/saved/scratch.h"

#include <jansson.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/alloc.h"

/* Under the size from which malloc asks the kernel each time. */
static const size_t BLOCK_BYTES = 96 << 10;

static _Thread_local struct {
    bool active;
    LIST(char *) blocks;
    char *next;
    size_t left;
} scratch;

static void *allocate(size_t size)
{
    if (!scratch.active)
        return malloc(size);
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > scratch.left) {
        size_t bytes = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        char *block = malloc(bytes);
        if (!block)
            return NULL;
        scratch.next = *LIST_ADD(scratch.blocks) = block;
        scratch.left = bytes;
    }
    scratch.left -= size;
    scratch.next += size;
    return scratch.next - size;
}

static void release(void *memory)
{
    if (!scratch.active)
        free(memory);
}

static void install(void)
{
    json_object_seed(0); /* jansson's one other piece of shared state */
    json_set_alloc_funcs(allocate, release);
}

void scratch_install(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
}

void scratch_begin(void)
{
    scratch.active = true;
}

void scratch_end(void)
{
    LIST_EACH(char *, block, scratch.blocks)
        free(*block);
    free(scratch.blocks.at);
    scratch.blocks.at = NULL;
    scratch.blocks.count = scratch.left = 0;
    scratch.active = false;
}
