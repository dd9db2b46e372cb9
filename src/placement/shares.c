#include "placement/shares.h"

#include <stdlib.h>

#include "base/matching.h"

struct core {
    struct bitset cpus;
    int owner;
};

struct division {
    const struct place *places;
    size_t gpu_count;
    struct share *shares;
    size_t ranks;
    LIST(struct core) cores;
    enum distance *distances; /* for each GPU, a row of its distances to the cores */
    enum distance *nearest;   /* for each GPU, the least of its row */
};

static void list_cores(struct division *division, const struct machine *machine,
                       const struct bitset *cpus)
{
    LIST_EACH(const struct domain, whole, machine->cores) {
        struct bitset part = whole->cpus;
        bitset_restrict(&part, cpus);
        if (bitset_count(&part))
            *LIST_ADD(division->cores) = (struct core){part, MATCHING_NONE};
    }
}

static void measure_distances(struct division *division)
{
    size_t gpu_count = division->gpu_count, cores = division->cores.count;
    division->distances = xcalloc(gpu_count * cores, sizeof *division->distances);
    division->nearest = xcalloc(gpu_count, sizeof *division->nearest);
    for (size_t gpu = 0; gpu < gpu_count; gpu++)
        for (size_t core = 0; core < cores; core++) {
            enum distance distance =
                distance_between(&division->cores.at[core].cpus, &division->places[gpu]);
            division->distances[gpu * cores + core] = distance;
            if (core == 0 || distance < division->nearest[gpu])
                division->nearest[gpu] = distance;
        }
}

static enum distance distance_to(const struct division *division, size_t rank, size_t core)
{
    return division->distances[division->shares[rank].gpu * division->cores.count + core];
}

/* With fewer ranks than GPUs each gets a run of neighbours; with more they take turns. */
static void assign_gpus(const struct division *division)
{
    size_t gpu_count = division->gpu_count;
    for (size_t rank = 0; rank < division->ranks; rank++) {
        struct share *share = &division->shares[rank];
        bool several = division->ranks < gpu_count;
        size_t first = several ? rank * gpu_count / division->ranks : rank % gpu_count;
        size_t end = several ? (rank + 1) * gpu_count / division->ranks : first + 1;
        share->gpu = first;
        for (size_t gpu = first; gpu < end; gpu++) {
            bitset_add(&share->gpus, (unsigned)gpu);
            if (distance_cost(division->nearest[gpu]) <
                distance_cost(division->nearest[share->gpu]))
                share->gpu = gpu;
        }
    }
}

static int core_cost(const void *context, size_t rank, size_t core)
{
    const struct division *division = context;
    enum distance distance = distance_to(division, rank, core);
    /* With fewer cores than ranks some must share anyway, so none is given a distant core. */
    if (division->cores.count < division->ranks &&
        distance != division->nearest[division->shares[rank].gpu])
        return MATCHING_NONE;
    return distance_cost(distance);
}

/*
 * Each remaining core goes to the rank with the fewest, among those whose GPU is as near to it as
 * to the rank's first core.
 */
static void assign_spare_cores(const struct division *division, const int *first_cores)
{
    int *spares = xcalloc(division->ranks, sizeof *spares);
    for (size_t rank = 0; rank < division->ranks; rank++)
        division->cores.at[first_cores[rank]].owner = (int)rank;
    for (size_t index = 0; index < division->cores.count; index++) {
        int *owner = &division->cores.at[index].owner;
        if (*owner != MATCHING_NONE)
            continue;
        for (size_t rank = 0; rank < division->ranks; rank++)
            if (distance_to(division, rank, index) ==
                    distance_to(division, rank, (size_t)first_cores[rank]) &&
                (*owner == MATCHING_NONE || spares[rank] < spares[*owner]))
                *owner = (int)rank;
        if (*owner != MATCHING_NONE)
            spares[*owner]++;
    }
    free(spares);
}

/* Whether every rank is as near to one core as to the other. */
static bool interchangeable(const struct division *division, size_t a, size_t b)
{
    for (size_t rank = 0; rank < division->ranks; rank++)
        if (distance_to(division, rank, a) != distance_to(division, rank, b))
            return false;
    return true;
}

static int by_owner(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* Reorders the owners within each run of interchangeable cores, so that a rank's are adjacent. */
static void make_cores_contiguous(const struct division *division)
{
    int *owners = xcalloc(division->cores.count, sizeof *owners);
    for (size_t start = 0, end = 0; start < division->cores.count; start = end) {
        for (; end < division->cores.count && interchangeable(division, start, end); end++)
            owners[end] = division->cores.at[end].owner;
        qsort(owners + start, end - start, sizeof *owners, by_owner);
    }
    for (size_t core = 0; core < division->cores.count; core++)
        if (owners[core] != MATCHING_NONE)
            bitset_unite(&division->shares[owners[core]].cpus, &division->cores.at[core].cpus);
    free(owners);
}

static void assign_cores(const struct division *division)
{
    int *first_cores = matching_solve(division->ranks, division->cores.count, core_cost, division);
    if (division->cores.count >= division->ranks) {
        assign_spare_cores(division, first_cores);
        make_cores_contiguous(division);
    } else {
        for (size_t rank = 0; rank < division->ranks; rank++)
            division->shares[rank].cpus = division->cores.at[first_cores[rank]].cpus;
    }
    free(first_cores);
}

static bool is_next_to_a_gpu_of(const struct division *division, size_t rank, size_t core)
{
    for (unsigned gpu = 0; gpu < division->gpu_count; gpu++)
        if (bitset_has(&division->shares[rank].gpus, gpu) &&
            division->distances[gpu * division->cores.count + core] == DISTANCE_LOCAL)
            return true;
    return false;
}

static void assign_idle_cores(const struct division *division, int threads)
{
    struct bitset taken = {0};
    for (size_t rank = 0; rank < division->ranks; rank++) {
        division->shares[rank].main_cpus = division->shares[rank].cpus;
        bitset_unite(&taken, &division->shares[rank].cpus);
    }
    for (enum distance reach = DISTANCE_LOCAL; reach <= DISTANCE_OTHER_SOCKET; reach++)
        for (size_t core = 0; core < division->cores.count; core++) {
            const struct bitset *cpus = &division->cores.at[core].cpus;
            for (size_t rank = 0; rank < division->ranks && !bitset_overlap(cpus, &taken); rank++) {
                struct bitset *own = &division->shares[rank].cpus;
                if (is_next_to_a_gpu_of(division, rank, core) ||
                    (distance_to(division, rank, core) <= reach && bitset_count(own) < threads)) {
                    bitset_unite(own, cpus);
                    bitset_unite(&taken, cpus);
                }
            }
        }
}

struct share *shares_divide(const struct machine *machine, const struct bitset *cpus,
                            const struct place *places, size_t gpu_count, size_t ranks, int threads)
{
    struct division division = {.places = places,
                                .gpu_count = gpu_count,
                                .shares = xcalloc(ranks, sizeof *division.shares),
                                .ranks = ranks};
    list_cores(&division, machine, cpus);
    measure_distances(&division);
    assign_gpus(&division);
    if (division.cores.count)
        assign_cores(&division);
    assign_idle_cores(&division, threads);
    free(division.cores.at);
    free(division.distances);
    free(division.nearest);
    return division.shares;
}
