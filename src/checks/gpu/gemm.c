/* Matrix products through cuBLAS: timed, and right bit for bit. */
#include <stdlib.h>

#include "checks/gpu/products.h"

enum {
    REPEATS = 5,
    REPEATS_AGAIN = 3,
};

static int time_products(struct check_context *context, struct products *products, int repeats)
{
    double seconds;
    for (int i = 0; i < repeats; i++)
        if (products_repeat(products) < 0)
            return -1;
    if (stream_read_timers(&context->stream, &seconds) < 0 ||
        stream_collect(&context->stream, &context->measured.result) < 0)
        return -1;
    context_record(context, products->info->metric, products_tflop_s(products, seconds));
    return 0;
}

static int measure(struct check_context *context, enum precision precision, int repeats)
{
    struct products products;
    int status = products_create(&products, context, &context->stream, precision);
    if (status == 0)
        status = time_products(context, &products, repeats);
    products_release(&products);
    return status;
}

static bool wanted(const struct check_context *context, enum precision precision)
{
    return context->settings.level == LEVEL_DEEP ? precision_suits(context, precision)
                                                 : precision == precision_usual(context);
}

static int on_worker(struct check_context *context, const json_t *order, json_t *answer)
{
    (void)answer;
    struct result *result = &context->measured.result;
    const char *obstacle = gpu_ops.matmul->load();
    if (obstacle) {
        result_skip(result, OUTCOME_UNAVAILABLE, "no cuBLAS: %s", obstacle);
        return 0;
    }
    int status = 0, repeats = json_object_get(order, "again") ? REPEATS_AGAIN : REPEATS;
    char *declined = NULL;
    for (int precision = 0; precision < PRECISION_COUNT && status >= 0; precision++) {
        status = wanted(context, precision) ? measure(context, precision, repeats) : 0;
        if (status == GPU_DECLINED)
            text_append(&declined, ", ", "%s", precision_infos[precision].name);
    }
    if (declined && result->outcome == OUTCOME_PASSED)
        result_skip(result, OUTCOME_UNAVAILABLE, "this cuBLAS has no %s for this GPU", declined);
    free(declined);
    return status;
}

const struct check check_gemm = {.on_worker = on_worker, .heavy = true, .timed = true};
