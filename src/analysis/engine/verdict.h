/* Diagnosis: a pure function from a record to findings. The verdict points into its record. */
#pragma once

#include "model/causes.h"
#include "model/subject.h"

enum verdict_kind {
    VERDICT_PASS,
    VERDICT_WARN,
    VERDICT_INCOMPLETE,
    VERDICT_FAIL,
};

struct finding {
    enum cause_id cause;
    enum severity severity;
    bool drains; /* counts only for a failure */
    bool lasts; /* no rerun clears it: wrong data, a lost GPU, an uncorrected ECC error, a fatal Xid
                 */
    struct subject on;
    check_set checks; /* that showed it; none for what any run shows, such as a broken driver */
    char *evidence;   /* what was seen; without the host or GPU, so that equal findings group */
    char *fix;
};

/* Something wanted that was not tested, which makes the verdict incomplete. */
struct gap {
    const struct node *node; /* or NULL */
    const struct gpu *gpu;   /* or NULL */
    char *reason;
};

/* How one GPU's value of a figure was judged. */
struct reading {
    const struct node *node;
    const struct gpu *gpu;
    enum severity severity;
};

/* One metric over one group of like hardware. */
struct figure {
    char *label; /* "Memory" */
    const char *unit;
    char *group;  /* tells apart groups of one label: "H100 80GB HBM3" */
    int metric;   /* an enum metric_id, or -1 for a figure of paths between nodes */
    size_t count; /* of values */
    double worst, median, best;
    double peak; /* what physics allows the worst value, or 0 */
    struct fact warn_limit, fail_limit;
    const char *limit_basis; /* "median", "peak" or "profile" */
    enum severity severity;  /* of the worst value */
    const struct node *worst_node;
    const struct gpu *worst_gpu; /* or NULL */
    LIST(double) values;
    LIST(struct reading) readings; /* of a GPU metric: the GPUs in the group */
};

struct tally {
    int passed, failed, not_applicable, not_run;
    int warned; /* of those that passed */
};

typedef LIST(struct finding *) finding_list;
typedef LIST(struct gap) gap_list;
typedef LIST(struct card) card_list;

struct verdict {
    const struct record *record;
    enum verdict_kind kind;
    finding_list findings; /* gravest first, then by cause, node and GPU */
    gap_list gaps;
    LIST(char *) not_tested; /* what this kind of run does not show */
    LIST(struct figure) figures;
    struct tally gpus, slices, ports, checks[CHECK_COUNT];
    struct node_findings *by_node;
    card_list cards; /* for the rules; empty once they have run */
};

/* A figure that is past a limit, whether or not a finding quotes it. */
struct slow_figure {
    const struct gpu *gpu;
    enum metric_id metric;
    enum severity severity;
};

/* What was found on one node and its GPUs. */
struct node_findings {
    finding_list all;
    gap_list gaps; /* their reasons are those of the verdict's list */
    LIST(struct slow_figure) slow;
};

struct verdict *diagnose(const struct record *record);
void verdict_destroy(struct verdict *verdict);

name_function verdict_kind_name;
int verdict_exit_status(const struct verdict *verdict);

/* With a NULL node, it holds only the gaps of the run as a whole. */
struct node_findings *verdict_on(const struct verdict *verdict, const struct node *node);

/* A finding of that cause on this GPU or on its whole node; with a NULL GPU, any on the node. */
struct finding *verdict_find(const struct verdict *verdict, enum cause_id cause,
                             const struct node *node, const struct gpu *gpu);

/* A failure, or a warning under --strict. */
bool severity_fails(enum severity severity, const struct node *node);

/* Whether the node belongs in the --exclude list. */
bool verdict_drains(const struct verdict *verdict, const struct node *node);

/*
 * The gravest finding that concerns this GPU: its own, or one about the whole node that is not
 * the launch's fault. With a NULL GPU, the gravest on the node.
 */
enum severity verdict_severity(const struct verdict *verdict, const struct node *node,
                               const struct gpu *gpu);

/* The status of a GPU; with a NULL GPU, of the node and all that is in it. */
enum verdict_kind verdict_status(const struct verdict *verdict, const struct node *node,
                                 const struct gpu *gpu);

/* The status of what concerns no granted GPU: drivers, the launch, NICs, a missing GPU. */
enum verdict_kind verdict_status_of_rest(const struct verdict *verdict, const struct node *node);

/* The GPU if it was granted to the run, else NULL: a finding on any other counts for the node. */
const struct gpu *if_granted(const struct node *node, const struct gpu *gpu);

/* The first finding that may drain the node, or NULL. */
const struct finding *reason_to_drain(const struct verdict *verdict, const struct node *node);

/*
 * A finding in one line for Slurm's Reason, of which sinfo shows the first 20 characters: "ecc-
 * errors GPU 0000:5d:00.0: 1 uncorrected ...". Cleaned, at most 200 bytes. The caller frees it.
 */
char *reason_line(const struct finding *finding);
