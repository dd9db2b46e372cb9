#include "stub_worker.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "checks/gpu/context.h"
#include "runtime/job_messages.h"
#include "runtime/worker_server.h"

const struct schema stub_order_schema = MESSAGE_SCHEMA(
    stub_order, MESSAGE_FIELD(struct stub_order, action), MESSAGE_FIELD(struct stub_order, text));
const struct schema stub_answer_schema =
    MESSAGE_SCHEMA(stub_answer, MESSAGE_FIELD(struct stub_answer, text),
                   MESSAGE_FIELD(struct stub_answer, parent_pid));
const struct schema stub_notice_schema =
    MESSAGE_SCHEMA(stub_notice, MESSAGE_FIELD(struct stub_notice, text));
const struct schema stub_receipt_schema =
    MESSAGE_SCHEMA(stub_receipt, MESSAGE_FIELD(struct stub_receipt, message));

static void take_order(void *notices, const void *stub_order, void *stub_answer)
{
    const struct stub_order *order = stub_order;
    const char *text = order->text;
    switch ((enum stub_action)order->action) {
    case STUB_ECHO:
        break;
    case STUB_RECALL:
        text = *(char **)notices;
        break;
    case STUB_READ_VARIABLE:
        text = getenv(text);
        break;
    case STUB_CALL:
        call_begin(text);
        break;
    case STUB_HANG:
        for (;;)
            pause();
    case STUB_ABORT:
        call_begin(text);
        abort();
    case STUB_EXIT:
        call_begin(text);
        _exit(EXIT_SUCCESS);
    }
    *(struct stub_answer *)stub_answer = (struct stub_answer){xstrdup(text), getppid()};
}

static void take_notice(void *notices, const void *stub_notice, void *no_answer)
{
    (void)no_answer;
    const struct stub_notice *notice = stub_notice;
    text_append(notices, " ", "%s", notice->text);
}

static void return_post(void *unused, const void *job_message, void *answer)
{
    (void)unused;
    const struct job_message *post = job_message;
    json_t *receipt = message_pack(&stub_receipt_schema, &(struct stub_receipt){post->message});
    *(struct job_message *)answer = (struct job_message){post->rank, post->rank, receipt};
}

_Noreturn void stub_worker_main(int argc, char **argv)
{
    char *notices = NULL;
    struct check_context context = {0};
    const struct message_handler handlers[] = {
        {&stub_order_schema, &stub_answer_schema, take_order, &notices},
        {&stub_notice_schema, NULL, take_notice, &notices},
        {&job_message_schema, &job_message_schema, return_post, NULL},
        {&check_order_schema, &measured_schema, context_run_check, &context},
    };
    struct worker_server server = worker_server_open(argc, argv, handlers, COUNT_OF(handlers));
    for (;;)
        worker_server_serve(&server, INFINITY);
}
