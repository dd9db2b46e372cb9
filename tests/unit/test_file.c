#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "unit.h"

static int replace(const char *path, const char *text, struct error *error)
{
    return file_replace(path, text, strlen(text), error);
}

static void assert_holds(const char *path, const char *expected)
{
    char *text = file_read_text("%s", path);
    ck_assert_pstr_eq(text, expected);
    free(text);
}

/* Leaves a file "report" that holds "old". */
static void enter_scratch(char *folder)
{
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    ck_assert_int_eq(replace("report", "old\n", &(struct error){0}), 0);
}

/* The folder can go only if no draft was left behind. */
static void leave_scratch(const char *folder)
{
    ck_assert(unlink("report") == 0 && rmdir(folder) == 0);
}

START_TEST(a_failed_write_leaves_the_old_file)
{
    char folder[] = "/tmp/mgpu-test-XXXXXX";
    enter_scratch(folder);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
    struct error error;
    int status = replace("report", "longer than four bytes", &error);
    setrlimit(RLIMIT_FSIZE, &before);

    ck_assert_int_eq(status, -1);
    ck_assert_str_eq(error.text, "cannot write report: File too large");
    assert_holds("report", "old");
    leave_scratch(folder);
}
END_TEST

START_TEST(a_link_and_a_mode_are_kept)
{
    char folder[] = "/tmp/mgpu-test-XXXXXX";
    enter_scratch(folder);
    ck_assert(chmod("report", 0600) == 0 && symlink("report", "link") == 0);
    ck_assert_int_eq(replace("link", "new", &(struct error){0}), 0);

    struct stat status;
    ck_assert(stat("report", &status) == 0 && (status.st_mode & 0777) == 0600);
    assert_holds("report", "new");
    unlink("link");
    leave_scratch(folder);
}
END_TEST

START_TEST(a_full_device_is_an_error)
{
    struct error error;
    ck_assert_int_eq(replace("/dev/full", "text", &error), -1);
    ck_assert_contains(error.text, "No space left");
}
END_TEST

UNIT_SUITE(file, a_failed_write_leaves_the_old_file, a_link_and_a_mode_are_kept,
           a_full_device_is_an_error)
