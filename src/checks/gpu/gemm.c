/* Matrix products through cuBLAS: timed, and right bit for bit. */
#include <stdlib.h>

#include "checks/gpu/products.h"

enum {
    REPEATS = 5,
    REPEATS_AGAIN = 3,
};

static int time_products(struct bench *bench, struct products *products, int repeats)
{
    double seconds;
    for (int i = 0; i < repeats; i++)
        if (products_repeat(products) < 0)
            return -1;
    if (lane_read_timers(&bench->lane, &seconds) < 0 ||
        lane_collect(&bench->lane, &bench->measured.result) < 0)
        return -1;
    bench_record(bench, products->info->metric, products_tflop_s(products, seconds));
    return 0;
}

static int measure(struct bench *bench, enum precision precision, int repeats)
{
    struct products products;
    int status = products_create(&products, bench, &bench->lane, precision);
    if (status == 0)
        status = time_products(bench, &products, repeats);
    products_release(&products);
    return status;
}

static bool wanted(const struct bench *bench, enum precision precision)
{
    return bench->settings.level == LEVEL_DEEP ? precision_suits(bench, precision)
                                               : precision == precision_usual(bench);
}

static int run(struct bench *bench, const json_t *order, json_t *answer)
{
    (void)answer;
    struct result *result = &bench->measured.result;
    const char *obstacle = cublas_open();
    if (obstacle) {
        result_skip(result, OUTCOME_UNAVAILABLE, "no cuBLAS: %s", obstacle);
        return 0;
    }
    int status = 0, repeats = json_object_get(order, "again") ? REPEATS_AGAIN : REPEATS;
    char *declined = NULL;
    for (int precision = 0; precision < PRECISION_COUNT && status >= 0; precision++) {
        status = wanted(bench, precision) ? measure(bench, precision, repeats) : 0;
        if (status == CUBLAS_DECLINED)
            text_append(&declined, ", ", "%s", precision_infos[precision].name);
    }
    if (declined && result->outcome == OUTCOME_PASSED)
        result_skip(result, OUTCOME_UNAVAILABLE, "this cuBLAS has no %s for this GPU", declined);
    free(declined);
    return status;
}

const struct check check_gemm = {.run = run, .heavy = true, .timed = true};
