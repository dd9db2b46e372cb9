/* An arena allocator for jansson, one for each thread. */
#include "analysis/saved/json_arena.h"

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
} arena;

static void *allocate(size_t size)
{
    if (!arena.active)
        return malloc(size);
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > arena.left) {
        size_t bytes = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        char *block = malloc(bytes);
        if (!block)
            return NULL;
        arena.next = *LIST_ADD(arena.blocks) = block;
        arena.left = bytes;
    }
    arena.left -= size;
    arena.next += size;
    return arena.next - size;
}

static void release(void *memory)
{
    if (!arena.active)
        free(memory);
}

static void install(void)
{
    json_object_seed(0); /* jansson's one other piece of shared state */
    json_set_alloc_funcs(allocate, release);
}

void json_arena_install(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
}

void json_arena_begin(void)
{
    arena.active = true;
}

void json_arena_end(void)
{
    LIST_EACH(char *, block, arena.blocks)
        free(*block);
    free(arena.blocks.at);
    arena.blocks.at = NULL;
    arena.blocks.count = arena.left = 0;
    arena.active = false;
}
