/* The report on standard output: one screen for a healthy cluster, and bounded for a sick one. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "report/facts.h"
#include "report/figures.h"
#include "report/formats.h"
#include "report/ledger.h"
#include "report/overview.h"
#include "report/ranks.h"
#include "report/topics.h"
#include "report/words.h"
#include "report/wrap.h"

/* How much of each part is shown. */
struct bounds {
    size_t topics; /* the others get one line each */
    size_t variants, notes_variants;
    size_t evidence_length;
    size_t heading_room, variant_room; /* for places */
    size_t figures, ranks, ledger_rows;
};

static const struct bounds usual = {.topics = 8,
                                    .variants = 4,
                                    .notes_variants = 1,
                                    .evidence_length = 900,
                                    .heading_room = 150,
                                    .variant_room = 50,
                                    .figures = 8,
                                    .ranks = 16,
                                    .ledger_rows = 8};
static const struct bounds unbounded = {UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED,
                                        UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED};

enum {
    LABEL_COLUMN = 2,
    TEXT_COLUMN = 8,
};

static void write_badge(struct pen *pen, enum severity colour, const char *name)
{
    char *badge = xstrdup(name);
    for (char *at = badge; *at; at++)
        *at = (char)toupper(*at);
    pen_write(pen, colour, badge);
    pen_pad(pen, pen->column + 2);
    free(badge);
}

/* Ends the line, and frees the text. */
static void finish_line(struct pen *pen, size_t indent, char *text)
{
    pen_wrap(pen, indent, text);
    pen_end_line(pen);
    free(text);
}

static void write_head(struct pen *pen, const struct verdict *verdict)
{
    write_badge(pen, overview_tone(verdict), verdict_kind_name(verdict->kind));
    if (overview_simulated(verdict->record))
        write_badge(pen, SEVERITY_NOTE, "simulated");
    finish_line(pen, 0, overview_headline(verdict));
    finish_line(pen, 0, overview_hardware(verdict));
}

/* Starts a line of evidence or advice, with its places if there are other such lines. */
static void start_variant(struct pen *pen, const char *label, const struct bundles *variants,
                          size_t index, const struct bounds *bounds)
{
    pen_pad(pen, LABEL_COLUMN);
    pen_wrap(pen, LABEL_COLUMN, index ? "" : label);
    pen_pad(pen, TEXT_COLUMN);
    if (variants->all.count == 1)
        return;
    const place_list *places = &variants->all.at[index].places;
    char *where = topic_where(places, bounds->variant_room);
    text_append(&where, "", ":");
    pen_wrap(pen, TEXT_COLUMN, where);
    free(where);
    pen_end_line(pen);
    pen_pad(pen, TEXT_COLUMN + 2);
}

static void write_evidence(struct pen *pen, size_t indent, const char *evidence, size_t limit)
{
    char *text = xstrdup(evidence);
    if (strlen(text) > limit)
        text_set(&text, "%.*s... (-v shows all)", (int)limit, text);
    finish_line(pen, indent, text);
}

static void write_variants(struct pen *pen, const struct topic *topic, bool fixes,
                           const struct bounds *bounds)
{
    const struct bundles *variants = fixes ? &topic->fixes : &topic->evidence;
    size_t limit = topic->severity == SEVERITY_NOTE ? bounds->notes_variants : bounds->variants;
    for (size_t i = 0; i < variants->all.count && i < limit; i++) {
        start_variant(pen, fixes ? "Do" : "Seen", variants, i, bounds);
        if (fixes) {
            pen_fix(pen, pen->column, variants->all.at[i].text);
            pen_end_line(pen);
        } else {
            write_evidence(pen, pen->column, variants->all.at[i].text, bounds->evidence_length);
        }
    }
    if (variants->all.count <= limit)
        return;
    pen_pad(pen, TEXT_COLUMN);
    finish_line(
        pen, TEXT_COLUMN,
        xasprintf("and %s more (-v shows all)", count_words(variants->all.count - limit).text));
}

static void write_heading(struct pen *pen, const struct topic *topic, size_t room)
{
    const struct cause *cause = &causes[topic->cause];
    write_badge(pen, topic->severity, severity_name(topic->severity));
    char *text = topic_where(&topic->places, room);
    text_set(&text, "%s  %s  %s", owner_name(cause->owner), cause->id, text);
    finish_line(pen, TEXT_COLUMN, text);
}

static void write_topics(struct pen *pen, const struct verdict *verdict,
                         const struct bounds *bounds)
{
    topic_list topics = topics_gather(verdict);
    for (size_t i = 0; i < topics.count; i++) {
        if (i <= bounds->topics)
            pen_end_line(pen);
        if (i == bounds->topics)
            finish_line(pen, 0, xstrdup("Also found (-v shows the evidence):"));
        write_heading(pen, &topics.at[i],
                      i < bounds->topics ? bounds->heading_room : bounds->variant_room);
        if (i >= bounds->topics)
            continue;
        write_variants(pen, &topics.at[i], false, bounds);
        write_variants(pen, &topics.at[i], true, bounds);
    }
    topics_release(&topics);
}

/* Releases the table. */
static void write_section(struct pen *pen, struct table table)
{
    if (table.rows.count)
        pen_end_line(pen);
    pen_table(pen, &table, 0);
    table_release(&table);
}

static void write_ledger(struct pen *pen, const struct verdict *verdict, size_t limit)
{
    struct table ledger = ledger_table(verdict, limit);
    size_t column = pen_text_column(&ledger, 0);
    write_section(pen, ledger);
    char *exclude = overview_exclude(verdict);
    if (*exclude) {
        pen_wrap(pen, 0, "Avoid");
        pen_pad(pen, column);
        text_set(&exclude, "--exclude=%s", exclude);
        pen_command(pen, column, exclude);
        pen_end_line(pen);
    }
    free(exclude);
}

static void write_facts(struct pen *pen, char *title, struct table facts)
{
    pen_end_line(pen);
    finish_line(pen, 0, title);
    pen_table(pen, &facts, LABEL_COLUMN);
    table_release(&facts);
}

static void write_node(struct pen *pen, const struct node *node)
{
    static const char *const shown_apart[] = {"gpus", "other_gpus", "ranks.view.devices", NULL};
    static const char *const none[] = {NULL};
    write_facts(pen, xstrdup(host_of(node)), facts_table(&node_schema, node, shown_apart));
    LIST_EACH(const struct gpu, gpu, node->gpus)
        write_facts(pen, xasprintf("%s %s", host_of(node), gpu_words(node, gpu).text),
                    facts_table(&gpu_schema, gpu, none));
    LIST_EACH(const struct gpu, gpu, node->other_gpus)
        write_facts(pen, xasprintf("%s %s, left alone", host_of(node), gpu_words(node, gpu).text),
                    facts_table(&gpu_schema, gpu, none));
}

static void write_report(struct pen *pen, const struct verdict *verdict,
                         const struct bounds *bounds)
{
    write_head(pen, verdict);
    write_topics(pen, verdict, bounds);
    write_section(pen, figures_table(verdict, bounds->figures));
    size_t ranks = overview_rank_count(verdict->record);
    /* The ledger says all there is to say of where a lone rank lands. */
    if (ranks <= bounds->ranks)
        write_section(pen, ranks_table(verdict->record, ranks > 1));
    write_ledger(pen, verdict, bounds->ledger_rows);
}

void render_text(FILE *out, const struct verdict *verdict)
{
    struct pen pen = pen_for(out);
    write_report(&pen, verdict, &usual);
}

void render_verbose_text(FILE *out, const struct verdict *verdict)
{
    struct pen pen = pen_for(out);
    write_report(&pen, verdict, &unbounded);
    LIST_EACH(const struct node, node, verdict->record->nodes)
        write_node(&pen, node);
}
