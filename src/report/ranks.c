#include "report/ranks.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/overview.h"
#include "report/places.h"
#include "report/words.h"

enum habit {
    HABIT_NO_DEVICE,
    HABIT_MODULO,
    HABIT_COUNT,
};

struct landing {
    pci_address bus_id; /* 0 if CUDA shows the rank no device */
    const char *uuid;   /* tells slices apart */
    bool far;
};

static struct landing landing_of(const struct node *node, const struct rank *rank, enum habit habit)
{
    bool modulo = habit == HABIT_MODULO;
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
    for (enum habit habit = 0; row->cells.count < strlen(table->alignment); habit++) {
        struct landing landing = landing_of(node, rank, habit);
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

struct crowding {
    size_t ranks, far, stranded, gpus;
    struct words gpu; /* the first that a rank lands on */
    bool elsewhere;   /* some rank lands on a GPU of another number, or on a second slice */
};

static void count_landings(struct crowding *crowding, const struct node *node, enum habit habit)
{
    struct bundles taken = {0};
    LIST_EACH(const struct rank, rank, node->ranks) {
        struct landing landing = landing_of(node, rank, habit);
        crowding->stranded += !landing.bus_id && rank->view.failure.kind != FAILURE_NONE;
        if (!landing.bus_id)
            continue;
        struct words gpu = address_words(node, landing.bus_id);
        if (!crowding->ranks++)
            crowding->gpu = gpu;
        crowding->far += landing.far;
        bundles_add(&taken, text_or(landing.uuid, gpu.text), place_of(node, NULL));
        crowding->elsewhere |= taken.all.count > 1 || !text_equal(gpu.text, crowding->gpu.text);
    }
    crowding->gpus += taken.all.count;
    bundles_release(&taken);
}

static char *describe_crowding(const struct crowding *crowding)
{
    char *text;
    if (crowding->ranks == 1)
        text = xasprintf("the rank lands on %s", crowding->gpu.text);
    else if (!crowding->elsewhere)
        text = xasprintf("all %s land on %s%s", counted(crowding->ranks, "rank").text,
                         crowding->gpu.text, crowding->gpus > 1 ? " of their node" : "");
    else if (crowding->gpus == crowding->ranks)
        text = xstrdup("each rank lands on its own GPU");
    else
        text = xasprintf("%s share %s", counted(crowding->ranks, "rank").text,
                         counted(crowding->gpus, "GPU").text);
    if (crowding->far)
        text_append(&text, ", ", "%s far", count_words(crowding->far).text);
    if (crowding->stranded)
        text_append(&text, "; ", "%s more on none", count_words(crowding->stranded).text);
    return text;
}

void ranks_add_landings(struct table *table, const struct record *record)
{
    static const char *const habits[HABIT_COUNT] = {"picks no device", "takes local rank % count"};
    for (enum habit habit = 0; habit < HABIT_COUNT; habit++) {
        struct crowding crowding = {0};
        LIST_EACH(const struct node, node, record->nodes)
            count_landings(&crowding, node, habit);
        if (!crowding.ranks) {
            if (crowding.stranded)
                table_add_pair(table, "A program", "lands on no GPU, whichever device it picks");
            return;
        }
        if (overview_rank_count(record) == 1) {
            table_add_pair(table, "A program", "that picks no device lands on %s%s",
                           crowding.gpu.text, crowding.far ? ", far from its CPUs" : "");
            return;
        }
        char *text = describe_crowding(&crowding);
        table_add_pair(table, habit ? "" : "A program", "that %s: %s", habits[habit], text);
        free(text);
    }
}
