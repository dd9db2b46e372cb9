/* A hash map from text to a number: a count, or a position in a list that the caller keeps. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* All zeros is an empty map. It keeps its own copy of each key. */
struct string_map {
    struct json_t *object;
};

void string_map_set(struct string_map *map, const char *key, size_t value);

/* Whether the key is there; NULL never is. If so, its number goes to *value unless that is NULL. */
bool string_map_get(const struct string_map *map, const char *key, size_t *value);

/* The key's number. A new key is added with the count of keys before it, so 0, 1, 2... */
size_t string_map_intern(struct string_map *map, const char *key);

/* Adds 1 to the key's number, which starts at 0, and gives the sum. */
size_t string_map_increment(struct string_map *map, const char *key);

size_t string_map_count(const struct string_map *map);
void string_map_release(struct string_map *map);
