#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/channel.h"
#include "runtime/worker_host.h"
#include "stub_worker.h"
#include "unit.h"

static json_t *parse(const char *text)
{
    json_t *json = json_loads(text, 0, NULL);
    ck_assert_ptr_nonnull(json);
    return json;
}

/* Takes `message`, which must not unpack as a struct stub_answer. */
static void expect_refusal(json_t *message, const char *detail)
{
    struct stub_answer answer = {0};
    struct failure failure = {0};
    ck_assert_int_eq(message_unpack(message, &stub_answer_schema, &answer, &failure), -1);
    ck_assert_ptr_null(answer.text);
    ck_assert_int_eq(failure.kind, FAILURE_ERROR);
    ck_assert_str_eq(failure.call, "reading a message");
    ck_assert_str_eq(failure.detail, detail);
    schema_release(&failure_schema, &failure);
    json_decref(message);
}

static struct channel sender, receiver;

static void open_channels(void)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    sender = channel_open(ends[0]);
    receiver = channel_open(ends[1]);
}

static void write_raw(const char *text)
{
    ck_assert_int_eq(write(sender.fd, text, strlen(text)), strlen(text));
}

static void send_notice(char *text)
{
    channel_send(&sender, message_pack(&stub_notice_schema, &(struct stub_notice){text}));
}

/* Takes `message`. */
static void expect_notice(json_t *message, const char *text)
{
    struct stub_notice notice = {0};
    ck_assert_int_eq(message_unpack(message, &stub_notice_schema, &notice, &(struct failure){0}),
                     0);
    ck_assert(strcmp(notice.text, text) == 0);
    free(notice.text);
    json_decref(message);
}

START_TEST(a_message_arrives_as_it_was_sent)
{
    struct worker_news got = {0},
                       sent = {
                           .local_rank = 3,
                           .id = -7,
                           .answer = message_pack(&stub_notice_schema,
                                                  &(struct stub_notice){"a \"quoted\" \\n"}),
                           .failure = {.kind = FAILURE_HANG, .call = "cuInit"},
                           .exited = true,
                       };
    open_channels();
    channel_send(&sender, message_pack(&worker_news_schema, &sent));
    json_t *message = channel_receive(&receiver);
    ck_assert(message_is(message, &worker_news_schema));
    ck_assert(!message_is(message, &stub_notice_schema));
    ck_assert_int_eq(message_unpack(message, &worker_news_schema, &got, &(struct failure){0}), 0);
    json_decref(message);

    ck_assert(got.local_rank == 3 && got.id == -7 && got.pid == 0 && got.exited);
    ck_assert_int_eq(got.failure.kind, FAILURE_HANG);
    ck_assert_str_eq(got.failure.call, "cuInit");
    expect_notice(json_incref(got.answer), "a \"quoted\" \\n");
    schema_release(&worker_news_schema, &got);
    json_decref(sent.answer);
}
END_TEST

START_TEST(another_type_is_a_failure)
{
    expect_refusal(parse("{\"stub_notice\": {\"text\": \"a\"}}"),
                   "expected stub_answer, got stub_notice");
    expect_refusal(parse("[]"), "expected stub_answer, got no message");
    expect_refusal(NULL, "expected stub_answer, got no message");
}
END_TEST

START_TEST(a_bad_member_is_a_failure_and_leaves_nothing)
{
    expect_refusal(parse("{\"stub_answer\": {\"text\": \"a\", \"parent_pid\": \"b\"}}"),
                   "stub_answer.parent_pid: expected a 32-bit integer");
    expect_refusal(parse("{\"stub_answer\": 1}"), "stub_answer: expected an object");
}
END_TEST

START_TEST(a_garbled_line_is_a_failure_and_spares_the_next)
{
    open_channels();
    write_raw("{\"stub_answer\": {\"te\n");
    send_notice("next");
    json_t *garbled = channel_receive(&receiver);
    ck_assert_ptr_nonnull(garbled);
    expect_refusal(garbled, "expected stub_answer, got no message");
    expect_notice(channel_receive(&receiver), "next");
}
END_TEST

START_TEST(the_first_failure_is_kept)
{
    struct failure failure = {.kind = FAILURE_HANG, .call = "cuInit"};
    json_t *reply = message_pack(&failure_schema, &(struct failure){.kind = FAILURE_ERROR});
    ck_assert_int_eq(message_unpack(reply, &stub_answer_schema, &(struct stub_answer){0}, &failure),
                     -1);
    ck_assert_int_eq(failure.kind, FAILURE_HANG);
    ck_assert_str_eq(failure.call, "cuInit");
    json_decref(reply);
}
END_TEST

static int handled;

static void count_call(void *unused, const void *order, void *answer)
{
    (void)unused, (void)order, (void)answer;
    handled++;
}

static json_t *handle(const char *text)
{
    const struct message_handler handlers[] = {
        {&stub_order_schema, &stub_answer_schema, count_call, NULL},
        {&stub_notice_schema, NULL, count_call, NULL},
    };
    json_t *message = parse(text), *answer = message_handle(handlers, COUNT_OF(handlers), message);
    json_decref(message);
    return answer;
}

START_TEST(an_order_is_answered_and_a_notice_is_not)
{
    json_t *answer = handle("{\"stub_order\": {}}");
    ck_assert(message_is(answer, &stub_answer_schema));
    ck_assert_ptr_null(handle("{\"stub_notice\": {}}"));
    ck_assert_int_eq(handled, 2);
    json_decref(answer);
}
END_TEST

START_TEST(a_peer_that_cannot_take_a_message_says_why)
{
    expect_refusal(handle("{\"other\": {}}"), "did not expect other");
    expect_refusal(handle("{\"stub_order\": {\"text\": 1}}"), "stub_order.text: expected text");
    expect_refusal(handle("{\"stub_notice\": {\"text\": 1}}"), "stub_notice.text: expected text");
    ck_assert_int_eq(handled, 0);
}
END_TEST

START_TEST(bytes_travel_as_text_of_the_exact_length)
{
    unsigned char sent[] = {0x00, 0xff, 0x0a}, got[sizeof sent] = {1};
    char *text = message_text_of_bytes(sent, sizeof sent);
    ck_assert(message_bytes_of_text(text, got, sizeof got));
    ck_assert_mem_eq(got, sent, sizeof sent);
    free(text);
    const char *const bad[] = {NULL, "00ff0", "00ff0a0", "00fg0a"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert(!message_bytes_of_text(bad[i], got, sizeof got));
}
END_TEST

START_TEST(a_channel_ends_after_its_last_whole_message)
{
    open_channels();
    send_notice("last");
    write_raw("{\"stub_notice\": {}}");
    channel_close(&sender);
    expect_notice(channel_receive(&receiver), "last");
    ck_assert_ptr_null(channel_receive(&receiver));
    ck_assert(!channel_live(&receiver));
}
END_TEST

START_TEST(sending_to_a_closed_end_neither_kills_nor_blocks)
{
    open_channels();
    channel_close(&receiver);
    send_notice("unread");
    ck_assert(channel_flush(&sender));
}
END_TEST

/* From 1 byte to 4 MiB, with every order of magnitude as likely as the next. */
static char *random_text(uint64_t *state)
{
    int length = 1 + unit_random_below(state, 1 << unit_random_below(state, 23));
    char *text = xcalloc(length + 1, 1);
    for (int i = 0; i < length; i++)
        text[i] = (char)('a' + unit_random(state) % 26);
    return text;
}

/* Gives how often the socket had no room for all that was queued. */
static int exchange_at_random(uint64_t seed)
{
    char *texts[24];
    size_t sent = 0, received = 0;
    int stalls = 0, buffer_bytes = 4096 << unit_random_below(&seed, 6);
    open_channels();
    setsockopt(sender.fd, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
    while (received < COUNT_OF(texts)) {
        int step = unit_random_below(&seed, 8);
        if (step == 0 && sent < COUNT_OF(texts)) {
            send_notice(texts[sent++] = random_text(&seed));
        } else if (step < 4) {
            stalls += !channel_flush(&sender);
        } else {
            bool all_written = channel_flush(&sender);
            json_t *message = channel_receive(&receiver);
            if (message ? received == sent : all_written && received < sent)
                ck_abort_msg("message %zu was lost or invented", received);
            if (message) {
                expect_notice(message, texts[received]);
                free(texts[received++]);
            }
        }
    }
    ck_assert_ptr_null(channel_receive(&receiver));
    channel_close(&sender);
    channel_close(&receiver);
    return stalls;
}

START_TEST(messages_of_any_size_arrive_whole_and_in_order)
{
    int stalls = 0;
    for (uint64_t seed = 0; seed < 6; seed++)
        stalls += exchange_at_random(seed);
    ck_assert_int_gt(stalls, 0);
}
END_TEST

UNIT_SUITE(messages, a_message_arrives_as_it_was_sent, another_type_is_a_failure,
           a_bad_member_is_a_failure_and_leaves_nothing,
           a_garbled_line_is_a_failure_and_spares_the_next, the_first_failure_is_kept,
           an_order_is_answered_and_a_notice_is_not, a_peer_that_cannot_take_a_message_says_why,
           bytes_travel_as_text_of_the_exact_length, a_channel_ends_after_its_last_whole_message,
           sending_to_a_closed_end_neither_kills_nor_blocks,
           messages_of_any_size_arrive_whole_and_in_order)
