/* Grids of nodes by GPUs: one of each GPU's status, and one for each metric. */
#include <stdlib.h>

#include "analysis/engine/groups.h"
#include "analysis/rules/gpu_metrics.h"
#include "report/html/grid.h"
#include "report/html/page.h"
#include "report/places.h"

enum {
    COLUMN_LIMIT = 64
};

struct axes {
    struct axis nodes, gpus;
};

static struct axes axes_create(const struct record *record)
{
    struct axes axes = {0};
    LIST_EACH(const struct node, node, record->nodes) {
        axis_add(&axes.nodes, "%s", host_of(node));
        LIST_EACH(const struct gpu, gpu, node->gpus) {
            int number = gpu_number(node, gpu->bus_id);
            for (int next = (int)axes.gpus.labels.count; next <= number && next < COLUMN_LIMIT;)
                axis_add(&axes.gpus, "GPU %d", next++);
        }
    }
    return axes;
}

static void axes_release(struct axes *axes)
{
    axis_release(&axes->nodes);
    axis_release(&axes->gpus);
}

static void put_gpu(struct grid *grid, const struct page *page, const struct node *node,
                    const struct gpu *gpu, struct cell cell)
{
    grid_put(grid, node - page->record->nodes.at, gpu_number(node, gpu->bus_id), cell);
}

static struct cell status_cell(enum verdict_kind kind)
{
    static const enum shade shades[] = {
        [VERDICT_PASS] = SHADE_PASSED,
        [VERDICT_WARN] = SHADE_WARN,
        [VERDICT_INCOMPLETE] = SHADE_UNTESTED,
        [VERDICT_FAIL] = SHADE_FAIL,
    };
    return (struct cell){.shade = shades[kind], .word = verdict_kind_name(kind)};
}

void write_status_map(const struct page *page)
{
    if (!page->record->nodes.count)
        return;
    struct axes axes = axes_create(page->record);
    size_t last = axes.gpus.labels.count;
    axis_add(&axes.gpus, "node");
    struct grid grid = grid_create(&axes.nodes, &axes.gpus);
    LIST_EACH(const struct node, node, page->record->nodes) {
        LIST_EACH(const struct gpu, gpu, node->gpus)
            put_gpu(&grid, page, node, gpu, status_cell(verdict_status(page->verdict, node, gpu)));
        grid_put(&grid, node - page->record->nodes.at, last,
                 status_cell(verdict_status_of_rest(page->verdict, node)));
    }
    grid_write(page->out, &grid, "Every GPU", "and last the rest of its node");
    grid_write_legend(page->out, SHADE_PASSED);
    axes_release(&axes);
}

static bool was_measured(const struct record *record, enum metric_id metric)
{
    LIST_EACH(const struct node, node, record->nodes)
        LIST_EACH(const struct gpu, gpu, node->gpus)
            if (fact_known(gpu->metrics[metric]))
                return true;
    return false;
}

/* How the rules judged one GPU's figure, and against which median. */
struct judged_value {
    const struct gpu *gpu;
    enum severity severity;
    double median;
};

struct judged_values {
    enum metric_id metric;
    LIST(struct judged_value) from_figures; /* sorted by GPU */
    struct groups *models;                  /* for the GPUs that no figure names */
};

static int compare_gpus(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct judged_value *)left)->gpu;
    uintptr_t b = (uintptr_t)((const struct judged_value *)right)->gpu;
    return (a > b) - (a < b);
}

static struct judged_values gather_values(const struct page *page, enum metric_id metric)
{
    struct judged_values values = {.metric = metric, .models = groups_create()};
    LIST_ADD(values.from_figures); /* qsort() and bsearch() take no NULL */
    LIST_EACH(const struct figure, figure, page->verdict->figures)
        if (figure->metric == (int)metric)
            LIST_EACH(const struct reading, reading, figure->readings)
                *LIST_ADD(values.from_figures) =
                    (struct judged_value){reading->gpu, reading->severity, figure->median};
    qsort(values.from_figures.at, values.from_figures.count, sizeof *values.from_figures.at,
          compare_gpus);
    LIST_EACH(const struct node, node, page->record->nodes)
        LIST_EACH(const struct gpu, gpu, node->gpus)
            if (fact_known(gpu->metrics[metric]))
                groups_add(values.models, model_name(gpu->name), gpu->metrics[metric].value);
    return values;
}

static struct judged_value judged_value_of(const struct page *page,
                                           const struct judged_values *values,
                                           const struct node *node, const struct gpu *gpu)
{
    const struct judged_value *from_figures =
        bsearch(&(struct judged_value){.gpu = gpu}, values->from_figures.at,
                values->from_figures.count, sizeof *from_figures, compare_gpus);
    if (from_figures)
        return *from_figures;
    const struct finding *slow =
        verdict_find(page->verdict, speed_cause(values->metric), node, gpu);
    return (struct judged_value){gpu, slow ? slow->severity : SEVERITY_NONE,
                                 groups_find(values->models, model_name(gpu->name))->median};
}

static struct cell metric_cell(const struct page *page, const struct judged_values *values,
                               const struct node *node, const struct gpu *gpu)
{
    struct fact fact = gpu->metrics[values->metric];
    if (!fact_known(fact))
        return (struct cell){.shade = SHADE_UNTESTED, .word = "-"};
    struct judged_value judged = judged_value_of(page, values, node, gpu);
    return (struct cell){shade_of(judged.severity, fact.value, judged.median,
                                  metric_infos[values->metric].lower_is_better),
                         .value = fact.value};
}

static void write_heat_map(const struct page *page, const struct axes *axes, enum metric_id metric)
{
    struct grid grid = grid_create(&axes->nodes, &axes->gpus);
    struct judged_values values = gather_values(page, metric);
    LIST_EACH(const struct node, node, page->record->nodes)
        LIST_EACH(const struct gpu, gpu, node->gpus)
            put_gpu(&grid, page, node, gpu, metric_cell(page, &values, node, gpu));
    grid_write(page->out, &grid, metric_infos[metric].label, metric_infos[metric].unit);
    groups_destroy(values.models);
    free(values.from_figures.at);
}

void write_heat_maps(const struct page *page)
{
    struct axes axes = axes_create(page->record);
    bool begun = false;
    for (enum metric_id metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        if (!was_measured(page->record, metric))
            continue;
        if (!begun) {
            grid_write_legend(page->out, SHADE_USUAL);
            markup(page->out, "<div class=\"%s\">\n", grid_box_class(&axes.nodes, &axes.gpus));
        }
        begun = true;
        write_heat_map(page, &axes, metric);
    }
    markup(page->out, begun ? "</div>\n" : "");
    axes_release(&axes);
}
