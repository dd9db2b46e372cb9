#include "model/distance.h"

enum distance distance_between(const struct bitset *cpus, const struct place *place)
{
    if (bitset_overlap(cpus, &place->near))
        return bitset_within(cpus, &place->near) ? DISTANCE_LOCAL : DISTANCE_SPREAD;
    if (bitset_overlap(cpus, &place->socket))
        return DISTANCE_SAME_SOCKET;
    return bitset_count(cpus) && bitset_count(&place->near) ? DISTANCE_OTHER_SOCKET
                                                            : DISTANCE_UNKNOWN;
}

int distance_cost(enum distance distance)
{
    static const int costs[] = {[DISTANCE_UNKNOWN] = 1,
                                [DISTANCE_LOCAL] = 0,
                                [DISTANCE_SPREAD] = 1,
                                [DISTANCE_SAME_SOCKET] = 4,
                                [DISTANCE_OTHER_SOCKET] = 16};
    return costs[distance];
}

bool distance_is_far(enum distance distance)
{
    return distance >= DISTANCE_SAME_SOCKET;
}

struct place place_recorded(const struct launch *launch, const struct locality *locality)
{
    struct place place = {.near = bitset_parse(locality->cpus)};
    double socket = fact_or(locality->socket, -1);
    if (socket >= 0 && socket < (double)launch->sockets.count)
        place.socket = bitset_parse(launch->sockets.at[(size_t)socket]);
    return place;
}
