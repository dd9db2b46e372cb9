#include "base/string_map.h"

#include <jansson.h>

void string_map_set(struct string_map *map, const char *key, size_t value)
{
    if (!map->object)
        map->object = json_object();
    if (json_integer_set(json_object_get(map->object, key), (json_int_t)value) == 0)
        return;
    /* Without the check, keys need not be valid UTF-8. */
    json_object_set_new_nocheck(map->object, key, json_integer((json_int_t)value));
}

bool string_map_get(const struct string_map *map, const char *key, size_t *value)
{
    const json_t *number = key ? json_object_get(map->object, key) : NULL;
    if (number && value)
        *value = (size_t)json_integer_value(number);
    return number;
}

size_t string_map_intern(struct string_map *map, const char *key)
{
    size_t number = string_map_count(map);
    if (!string_map_get(map, key, &number))
        string_map_set(map, key, number);
    return number;
}

size_t string_map_increment(struct string_map *map, const char *key)
{
    size_t count = 0;
    string_map_get(map, key, &count);
    string_map_set(map, key, ++count);
    return count;
}

size_t string_map_count(const struct string_map *map)
{
    return json_object_size(map->object);
}

void string_map_release(struct string_map *map)
{
    json_decref(map->object);
    map->object = NULL;
}
