/* What unit-tests does when a test starts it as a worker. */
#pragma once

#include "runtime/message.h"

enum stub_action {
    STUB_ECHO,          /* answers with `text` */
    STUB_RECALL,        /* answers with the texts of all notices so far */
    STUB_READ_VARIABLE, /* answers with the value of the variable `text` */
    STUB_CALL,          /* begins the call `text`, and answers */
    STUB_HANG,
    STUB_ABORT, /* in the call `text` */
    STUB_EXIT,  /* likewise, with status 0 */
};

struct stub_order {
    int action;
    char *text;
};

struct stub_answer {
    char *text;
    int parent_pid;
};

struct stub_notice {
    char *text;
};

/* As an MPI worker, it returns each struct job_message in one of these, from its addressee. */
struct stub_receipt {
    json_t *message;
};

extern const struct schema stub_order_schema, stub_answer_schema, stub_notice_schema,
    stub_receipt_schema;

/* It also takes a struct check_order, as a real worker does. */
_Noreturn void stub_worker_main(int argc, char **argv);
