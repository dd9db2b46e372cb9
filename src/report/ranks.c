/* The table of ranks, and the GPUs that a program with no mapping of its own would use. */
#include "report/ranks.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/overview.h"
#include "report/places.h"

/* How a program with no mapping of its own picks a GPU: not at all, or local rank % count. */
enum device_choice {
    CHOICE_NO_DEVICE,
    CHOICE_MODULO,
    CHOICE_COUNT,
};

struct landing {
    pci_address bus_id; /* 0 if CUDA shows the rank no device */
    const char *uuid;   /* tells slices apart */
    bool far;
};

static struct landing landing_of(const struct node *node, const struct rank *rank,
                                 enum device_choice choice)
{
    bool modulo = choice == CHOICE_MODULO;
    size_t count = rank->view.devices.count, index = modulo ? rank - node->ranks.at : 0;
    return (struct landing){
        .bus_id = modulo ? rank->modulo_gpu : rank->default_gpu,
        .uuid = count ? rank->view.devices.at[index % count].uuid : NULL,
        .far = (modulo ? rank->modulo_distance : rank->default_distance) == DISTANCE_OTHER_SOCKET,
    };
}

static void add_rank(struct table *table, const struct node *node, const struct rank *rank)
{
    struct row *row = table_add_row(table);
    row_add(row, "%d", rank->rank);
    row_add(row, "%s", host_of(node));
    row_add(row, "%s", text_or(rank->cpus, "-"));
    if (rank->gpu && gpu_number(node, rank->gpu) >= 0)
        row_add(row, "%s (%s)", address_words(node, rank->gpu).text, pci_format(rank->gpu).text);
    else
        row_add(row, "%s", rank->gpu ? pci_format(rank->gpu).text : rank->silent ? "silent" : "-");
    row_add(row, "%s", rank->distance == DISTANCE_UNKNOWN ? "-" : distance_name(rank->distance));
    for (enum device_choice choice = 0; row->cells.count < strlen(table->alignment); choice++) {
        struct landing landing = landing_of(node, rank, choice);
        row_add(row, "%s%s", landing.bus_id ? address_words(node, landing.bus_id).text : "-",
                landing.far ? ", far" : "");
    }
}

struct table ranks_table(const struct record *record, bool with_landings)
{
    static const char *const headings[] = {"rank",     "host",      "CPUs",        "mapped to",
                                           "distance", "no device", "rank % count"};
    struct table table = {.alignment = with_landings ? "rllllll" : "rllll"};
    LIST_EACH(const struct node, node, record->nodes)
        LIST_EACH(const struct rank, rank, node->ranks) {
            if (!table.rows.count)
                table_add_headings(&table, headings);
            add_rank(&table, node, rank);
        }
    return table;
}

struct landing_counts {
    size_t ranks, far, without_gpu, gpus;
    struct words gpu; /* the first that a rank lands on */
    bool elsewhere;   /* some rank lands on a GPU of another number, or on a second slice */
};

static void count_landings(struct landing_counts *counts, const struct node *node,
                           enum device_choice choice)
{
    struct string_map taken = {0};
    LIST_EACH(const struct rank, rank, node->ranks) {
        struct landing landing = landing_of(node, rank, choice);
        counts->without_gpu += !landing.bus_id && rank->view.failure.kind != FAILURE_NONE;
        if (!landing.bus_id)
            continue;
        struct words gpu = address_words(node, landing.bus_id);
        if (!counts->ranks++)
            counts->gpu = gpu;
        counts->far += landing.far;
        string_map_increment(&taken, text_or(landing.uuid, gpu.text));
        counts->elsewhere |=
            string_map_count(&taken) > 1 || !text_equal(gpu.text, counts->gpu.text);
    }
    counts->gpus += string_map_count(&taken);
    string_map_release(&taken);
}

static char *describe_landings(const struct landing_counts *counts)
{
    char *text;
    if (counts->ranks == 1)
        text = xasprintf("the rank lands on %s", counts->gpu.text);
    else if (!counts->elsewhere)
        text = xasprintf("all %s land on %s%s", counted(counts->ranks, "rank").text,
                         counts->gpu.text, counts->gpus > 1 ? " of their node" : "");
    else if (counts->gpus == counts->ranks)
        text = xstrdup("each rank lands on its own GPU");
    else
        text = xasprintf("%s share %s", counted(counts->ranks, "rank").text,
                         counted(counts->gpus, "GPU").text);
    if (counts->far)
        text_append(&text, ", ", "%s far", count_words(counts->far).text);
    if (counts->without_gpu)
        text_append(&text, "; ", "%s more on none", count_words(counts->without_gpu).text);
    return text;
}

void ranks_add_landings(struct table *table, const struct record *record)
{
    static const char *const choices[CHOICE_COUNT] = {"picks no device",
                                                      "takes local rank % count"};
    for (enum device_choice choice = 0; choice < CHOICE_COUNT; choice++) {
        struct landing_counts counts = {0};
        LIST_EACH(const struct node, node, record->nodes)
            count_landings(&counts, node, choice);
        if (!counts.ranks) {
            if (counts.without_gpu)
                table_add_pair(table, "A program", "lands on no GPU, whichever device it picks");
            return;
        }
        if (overview_rank_count(record) == 1) {
            table_add_pair(table, "A program", "that picks no device lands on %s%s",
                           counts.gpu.text, counts.far ? ", far from its CPUs" : "");
            return;
        }
        char *text = describe_landings(&counts);
        table_add_pair(table, choice ? "" : "A program", "that %s: %s", choices[choice], text);
        free(text);
    }
}
