#include <stdlib.h>

#include "base/hostlist.h"
#include "unit.h"

/* The hosts with spaces between them, or the error. */
static char *expanded(const char *text)
{
    host_list hosts = {0};
    struct error error;
    char *joined = hostlist_expand(text, &hosts, &error) < 0 ? xstrdup(error.text) : NULL;
    LIST_EACH(char *, host, hosts)
        text_append(&joined, " ", "%s", *host);
    hostlist_release(&hosts);
    return joined;
}

static void check_expansion(const char *text, const char *expected)
{
    char *got = expanded(text);
    ck_assert_str_eq(got, expected);
    free(got);
}

START_TEST(expands_in_the_order_written)
{
    check_expansion("lx[15,18,32-33]", "lx15 lx18 lx32 lx33");
    check_expansion("n[9-10],n[09-10],login1", "n9 n10 n09 n10 login1");
    check_expansion("n[098-100]", "n098 n099 n100");
    check_expansion("r[0-1]_b[2-3]", "r0_b2 r0_b3 r1_b2 r1_b3");
    check_expansion("n[1-2].ib", "n1.ib n2.ib");
    check_expansion(" b,,a\r\nc\t", "b a c");
}
END_TEST

START_TEST(says_what_is_wrong)
{
    check_expansion("", "the list names no host");
    check_expansion("a,n[1-2", "a '[' is not closed at '[1-2'");
    check_expansion("n[3-1]", "a range runs backwards at '3-1]'");
    check_expansion("n[]", "expected a number at ']'");
    check_expansion("n[1,]", "expected a number at ']'");
    check_expansion("n[1-2-3]", "expected ',' or ']' at '-3]'");
    check_expansion("n[1[2]]", "expected ',' or ']' at '[2]]'");
    check_expansion("n1;ls", "a character that no host name has at ';ls'");
    check_expansion("n[1234567890123456789]", "too many digits at '1234567890123456789]'");
}
END_TEST

START_TEST(stops_at_its_limits)
{
    host_list hosts = {0};
    struct error error;
    ck_assert_int_eq(hostlist_expand("n[1-262144]", &hosts, &error), 0);
    ck_assert_uint_eq(hosts.count, HOSTLIST_HOST_LIMIT);
    hostlist_release(&hosts);

    check_expansion("n[0-262144]", "too many hosts: the limit is 262144");
    check_expansion("[0-9999][0-9999][0-999999999999999999]",
                    "too many hosts: the limit is 262144");
    char *nested = NULL;
    for (int i = 0; i <= HOSTLIST_NAME_LIMIT; i++)
        text_append(&nested, "", "[1]");
    check_expansion(nested, "a name is longer than 255 characters");
    free(nested);
}
END_TEST

START_TEST(compresses_as_slurm_does)
{
    const char *const hosts[] = {"n058", "n017", "login", "n057", "n017", "g10", "g9", "x1"};
    char *text = hostlist_compress(hosts, COUNT_OF(hosts));
    ck_assert_str_eq(text, "g[9-10],login,n[017,057-058],x1");
    free(text);
    text = hostlist_compress(NULL, 0);
    ck_assert_str_eq(text, "");
    free(text);
}
END_TEST

static int compare_hosts(const void *left, const void *right)
{
    return hostlist_compare(*(char *const *)left, *(char *const *)right);
}

START_TEST(expands_what_it_compressed)
{
    static const char *const stems[] = {"n", "n1-", "gpu", "c301-", "", "n0"};
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        host_list hosts = {0}, back = {0};
        *LIST_ADD(hosts) = xstrdup("n1");
        for (int count = unit_random_below(&seed, 200); count--;)
            *LIST_ADD(hosts) =
                xasprintf("%s%0*d%s", stems[unit_random_below(&seed, 1 + round % 6)],
                          unit_random_below(&seed, 4), unit_random_below(&seed, 12 + round % 100),
                          unit_random_below(&seed, 20) ? "" : "a");
        char *text = hostlist_compress((const char *const *)hosts.at, hosts.count);
        ck_assert_int_eq(hostlist_expand(text, &back, &(struct error){0}), 0);

        qsort(hosts.at, hosts.count, sizeof *hosts.at, compare_hosts);
        size_t matched = 0;
        for (size_t i = 0; i < hosts.count; i++)
            if (!i || strcmp(hosts.at[i], hosts.at[i - 1]) != 0)
                if (matched >= back.count || strcmp(back.at[matched++], hosts.at[i]) != 0)
                    ck_abort_msg("%s is not in its place in %s", hosts.at[i], text);
        ck_assert_uint_eq(matched, back.count);
        free(text);
        hostlist_release(&hosts);
        hostlist_release(&back);
    }
}
END_TEST

START_TEST(knows_a_plain_name)
{
    static const char *const others[] = {NULL, "", "..", "a b", "a,b", "n[1]", "a/b", "$(x)", "a'"};
    ck_assert(hostlist_is_plain("c301-001.ls6_x"));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        ck_assert(!hostlist_is_plain(others[i]));
}
END_TEST

UNIT_SUITE(hostlist, expands_in_the_order_written, says_what_is_wrong, stops_at_its_limits,
           compresses_as_slurm_does, expands_what_it_compressed, knows_a_plain_name)
