#include "analysis/saved/jobs.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/saved/reruns.h"
#include "analysis/saved/run_log.h"
#include "base/hostlist.h"
#include "base/string_map.h"
#include "base/text.h"

typedef LIST(struct past_run) run_list;

/* A node that is a single run has no list yet. `single` then holds its entry. */
static run_list runs_of(const struct node *node, struct past_run *single)
{
    if (node->history.runs.count)
        return (run_list){node->history.runs.at, node->history.runs.count};
    *single = run_log_entry(node);
    return (run_list){single, 1};
}

static bool began_together(const struct past_run *own, const struct past_run *other)
{
    return fabs(own->started - other->started) < settings_deadline(&own->settings, DEADLINE_START);
}

/* How far apart two runs began, if they may be of one job; else infinity. */
static double apart(const struct past_run *own, const struct past_run *other)
{
    double seconds = fabs(own->started - other->started);
    if (own->job.id || other->job.id)
        return text_equal(own->job.id, other->job.id) ? seconds : INFINITY;
    return other->multi_node && began_together(own, other) ? seconds : INFINITY;
}

static int compare_host(const void *host, const void *machine)
{
    return hostlist_compare(host, ((const struct machine *)machine)->saved.at->host);
}

const struct node *jobs_find_partner(const struct runs *runs, const struct node *node,
                                     const struct node_path *path)
{
    const struct machine *first = runs->machines.at, *end = first + runs->machines.count;
    const char *host = text_or(path->peer, "");
    const struct machine *machine = bsearch(host, first, end - first, sizeof *first, compare_host);
    while (machine && machine > first && compare_host(host, machine - 1) == 0)
        machine--;

    struct past_run single = run_log_entry(node), other_single;
    const struct past_run *own = run_log_origin(&node->history, node, &path->result);
    const struct node *nearest = NULL;
    double least = INFINITY;
    for (; machine && machine < end && compare_host(host, machine) == 0; machine++)
        LIST_EACH(const struct node, other, machine->saved) {
            run_list others = runs_of(other, &other_single);
            LIST_EACH(const struct past_run, run, others) {
                /* A run's own record comes before a merged one, and then its place in the job. */
                double distance = apart(own ? own : &single, run) + node_is_merged(other) +
                                  (other->links.index != path->peer_index);
                if (other != node && distance < least) {
                    least = distance;
                    nearest = other;
                }
            }
        }
    return nearest;
}

static size_t find_root(size_t *parents, size_t member)
{
    while (parents[member] != member)
        member = parents[member] = parents[parents[member]];
    return member;
}

static void unite(size_t *parents, size_t one, size_t other)
{
    size_t root = find_root(parents, other);
    parents[find_root(parents, one)] = root;
}

size_t *jobs_number(const struct runs *runs)
{
    const struct node *nodes = runs->record.nodes.at;
    size_t count = runs->record.nodes.count, *jobs = xcalloc(count, sizeof *jobs), other;
    struct string_map members = {0}; /* from a job's id to one of its nodes */
    for (size_t i = 0; i < count; i++)
        jobs[i] = i;
    for (size_t i = 0; i < count; i++) {
        struct past_run single;
        run_list own = runs_of(&nodes[i], &single);
        LIST_EACH(const struct past_run, run, own) {
            if (string_map_get(&members, run->job.id, &other))
                unite(jobs, i, other);
            else if (run->job.id)
                string_map_set(&members, run->job.id, i);
        }
        LIST_EACH(const struct node_path, path, nodes[i].links.paths) {
            const struct node *partner = jobs_find_partner(runs, &nodes[i], path);
            if (partner)
                unite(jobs, i, partner - nodes);
        }
    }
    for (size_t i = 0; i < count; i++)
        jobs[i] = find_root(jobs, i);
    string_map_release(&members);
    return jobs;
}

struct job {
    struct past_run run;                /* of one of its nodes; its texts are borrowed */
    LIST(const struct node *) reported; /* each machine once */
};

/*
 * Whether the host has since run in another job of several nodes, asking as much. Or whether it did
 * leave a record, and broke off before it learned the job's id.
 */
static bool is_accounted_for(const struct record *record, const struct string_map *hosts,
                             const char *host, const struct past_run *job)
{
    size_t position;
    struct past_run single;
    if (!string_map_get(hosts, host, &position))
        return false;
    run_list own = runs_of(&record->nodes.at[position], &single);
    LIST_EACH(const struct past_run, run, own) {
        bool broke_off = !run->finished && !run->job.id && began_together(job, run);
        if (broke_off || (run->multi_node && run->started > job->started && run_repeats(run, job)))
            return true;
    }
    return false;
}

static void note_job(struct record *record, const struct string_map *hosts, const struct job *job)
{
    struct string_map reported = {0};
    LIST(const char *) absent = {0};
    host_list all = {0};
    size_t count = (size_t)job->run.job.nodes - job->reported.count;
    LIST_EACH(const struct node *, node, job->reported)
        string_map_increment(&reported, (*node)->host);
    hostlist_expand(text_or(job->run.job.hosts, ""), &all, &(struct error){0});
    LIST_EACH(char *, host, all) {
        if (string_map_get(&reported, *host, NULL))
            continue;
        if (count && is_accounted_for(record, hosts, *host, &job->run))
            count--;
        else
            *LIST_ADD(absent) = *host;
    }
    char *names = absent.count ? hostlist_compress(absent.at, absent.count) : NULL;
    if (count)
        *LIST_ADD(record->absent_nodes) = xasprintf(
            "%zu of the %d nodes of the job of %s left no record%s%s", count, job->run.job.nodes,
            history_date(job->run.started).text, names ? ": " : "", text_or(names, ""));
    free(names);
    free(absent.at);
    hostlist_release(&all);
    string_map_release(&reported);
}

/* Records of 0.1.0 do not list their job's nodes, but their paths name some. */
static void note_absent_partners(struct record *record, const struct string_map *hosts)
{
    LIST(const char *) absent = {0};
    LIST_EACH(const struct node, node, record->nodes)
        LIST_EACH(const struct node_path, path, node->links.paths) {
            const struct past_run *run = run_log_origin(&node->history, node, &path->result);
            if (path->peer && !(run ? run->job.id : node->launch.joined.id) &&
                !string_map_get(hosts, path->peer, NULL))
                *LIST_ADD(absent) = path->peer;
        }
    if (absent.count) {
        char *names = hostlist_compress(absent.at, absent.count);
        *LIST_ADD(record->absent_nodes) = xasprintf("partners in a job left no record: %s", names);
        free(names);
    }
    free(absent.at);
}

void jobs_note_absent(struct record *record)
{
    struct string_map hosts = {0}, ids = {0};
    LIST(struct job) jobs = {0};
    LIST_EACH(char *, text, record->absent_nodes)
        free(*text);
    record->absent_nodes.count = 0;
    LIST_EACH(const struct node, node, record->nodes) {
        struct past_run single;
        run_list own = runs_of(node, &single);
        string_map_set(&hosts, node->host, node - record->nodes.at);
        LIST_EACH(const struct past_run, run, own) {
            if (!run->job.id)
                continue;
            size_t position = string_map_intern(&ids, run->job.id);
            if (position >= jobs.count)
                LIST_ADD(jobs)->run = *run;
            struct job *job = &jobs.at[position];
            if (!job->reported.count || job->reported.at[job->reported.count - 1] != node)
                *LIST_ADD(job->reported) = node;
        }
    }
    LIST_EACH(struct job, job, jobs) {
        if (job->run.job.nodes > (int)job->reported.count)
            note_job(record, &hosts, job);
        free(job->reported.at);
    }
    note_absent_partners(record, &hosts);
    free(jobs.at);
    string_map_release(&ids);
    string_map_release(&hosts);
}
