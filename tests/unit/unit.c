#include "unit.h"

#include <stdbool.h>
#include <stdlib.h>

#include "runtime/worker_server.h"
#include "stub_worker.h"

enum {
    TIMEOUT_SECONDS = 120
};

static SRunner *runner;

void unit_register(const char *name, const TTest *const *tests, size_t count)
{
    TCase *all = tcase_create(name);
    tcase_set_timeout(all, TIMEOUT_SECONDS);
    for (size_t i = 0; i < count; i++)
        tcase_add_test(all, tests[i]);
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, all);
    if (!runner)
        runner = srunner_create(NULL);
    srunner_add_suite(runner, suite);
}

uint64_t unit_random(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

int unit_random_below(uint64_t *state, int limit)
{
    return (int)(unit_random(state) % (uint64_t)limit);
}

int main(int argc, char **argv)
{
    if (worker_server_wanted(argc, argv))
        stub_worker_main(argc, argv);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
