/* Matrix products, and the gemm check: timed, and right bit for bit. */
#include "checks/gpu/gemm.h"

#include <limits.h>
#include <stdlib.h>

#include "checks/gpu/buffer.h"
#include "checks/gpu/cycles.h"
#include "checks/monitor/monitor.h"

enum {
    /* Of a matrix of doubles: 8192 square from 40 GB of memory up. */
    MATRIX_BYTES = 512 << 20,
    MATRIX_SHARE = 72,
    WORKSPACE_BYTES = 32 << 20,
    WORKSPACE_SHARE = 256,
    REPEATS = 5,
    REPEATS_AGAIN = 3,
};

struct precision_info {
    struct number_format factor, product;
    int first_capability, last_capability; /* on which it is worth testing: 80 for 8.0 */
    enum metric_id metric;
    const char *name;
    const char *known_answer, *repeats; /* the names of its mismatches */
};

#define NAMED(name) name, name ", known answer", name ", repeats"

static const struct precision_info precision_infos[PRECISION_COUNT] = {
    [PRECISION_FP64] = {{64, 11}, {64, 11}, 0, INT_MAX, METRIC_GEMM_FP64, NAMED("fp64")},
    [PRECISION_FP32] = {{32, 8}, {32, 8}, 0, 79, METRIC_GEMM_FP32, NAMED("fp32")},
    [PRECISION_TF32] = {{32, 8}, {32, 8}, 80, INT_MAX, METRIC_GEMM_TF32, NAMED("tf32")},
    [PRECISION_FP16] = {{16, 5}, {16, 5}, 70, INT_MAX, METRIC_GEMM_FP16, NAMED("fp16")},
    [PRECISION_BF16] = {{16, 8}, {16, 8}, 80, INT_MAX, METRIC_GEMM_BF16, NAMED("bf16")},
    [PRECISION_FP8] = {{8, 4}, {16, 8}, 89, INT_MAX, METRIC_GEMM_FP8, NAMED("fp8")},
};

static bool precision_suits(const struct check_context *context, enum precision precision)
{
    const struct precision_info *info = &precision_infos[precision];
    return context->capability >= info->first_capability &&
           context->capability <= info->last_capability;
}

enum precision precision_usual(const struct check_context *context)
{
    if (precision_suits(context, PRECISION_BF16))
        return PRECISION_BF16;
    return precision_suits(context, PRECISION_FP16) ? PRECISION_FP16 : PRECISION_FP32;
}

static unsigned choose_side_bits(const struct check_context *context, enum precision precision)
{
    size_t elements = context_size(context, MATRIX_BYTES, MATRIX_SHARE) / sizeof(double);
    unsigned bits = 0;
    while ((size_t)1 << 2 * (bits + 1) <= elements)
        bits++;
    /* Most GPUs have so few fp64 units that the full size would take them seconds. */
    return precision == PRECISION_FP64 ? bits - 1 : bits;
}

static size_t matrix_bytes(const struct products *products, struct number_format format)
{
    return ((size_t)format.bits / CHAR_BIT) << 2 * products->side_bits;
}

static int fill(struct products *products, device_address matrix, unsigned period, word seed)
{
    struct number_format format = products->info->factor;
    struct matrix_fill_arguments in = {matrix, matrix_bytes(products, format) / sizeof(word),
                                       format, products->side_bits,
                                       period, seed};
    return stream_launch(products->stream, KERNEL_MATRIX_FILL, in.count, &in);
}

static int multiply(struct products *products, device_address into)
{
    return gpu_ops.matmul->queue(products->matmul, products->a, products->b, into,
                                 products->stream->handle);
}

static int verify(struct products *products, struct matrix_verify_arguments *in, const char *what)
{
    size_t bytes = matrix_bytes(products, products->info->product);
    in->words = products->product;
    in->count = bytes / sizeof(word);
    in->tally = stream_tally(products->stream, what);
    in->format = products->info->product;
    in->side_bits = products->side_bits;
    return stream_launch(products->stream, KERNEL_MATRIX_VERIFY, bytes / BUFFER_ALIGNMENT, in);
}

static int queue_known_answer(struct products *products)
{
    struct matrix_verify_arguments in = {0};
    known_product(1U << products->side_bits, in.known);
    if (fill(products, products->a, KNOWN_PERIOD_A, 0) < 0 ||
        fill(products, products->b, KNOWN_PERIOD_B, 0) < 0)
        return -1;
    int status = multiply(products, products->product);
    return status ? status : verify(products, &in, products->info->known_answer);
}

static int queue_reference(struct products *products)
{
    if (fill(products, products->a, 0, 1) < 0 || fill(products, products->b, 0, 2) < 0)
        return -1;
    return multiply(products, products->reference);
}

int products_create(struct products *products, const struct check_context *context,
                    struct gpu_stream *stream, enum precision precision)
{
    *products = (struct products){.info = &precision_infos[precision],
                                  .stream = stream,
                                  .side_bits = choose_side_bits(context, precision)};
    size_t factor = matrix_bytes(products, products->info->factor);
    size_t product = matrix_bytes(products, products->info->product);
    size_t workspace = context_size(context, WORKSPACE_BYTES, WORKSPACE_SHARE);
    if (buffer_allocate(&products->a, 2 * factor + 2 * product + workspace) < 0)
        return -1;
    products->b = products->a + factor;
    products->product = products->b + factor;
    products->reference = products->product + product;
    products->matmul = gpu_ops.matmul->create(precision, (size_t)1 << products->side_bits,
                                              products->reference + product, workspace);
    if (!products->matmul || buffer_poison(stream, products->product, 2 * product) < 0)
        return -1;
    int status = queue_known_answer(products);
    return status ? status : queue_reference(products);
}

void products_release(struct products *products)
{
    gpu_ops.release(products->a);
    gpu_ops.matmul->destroy(products->matmul);
    *products = (struct products){0};
}

static int queue_timed_product(struct products *products)
{
    if (stream_start_timer(products->stream) < 0 || multiply(products, products->product) < 0)
        return -1;
    return stream_stop_timer(products->stream);
}

static int queue_comparison(struct products *products)
{
    return verify(products, &(struct matrix_verify_arguments){.reference = products->reference},
                  products->info->repeats);
}

int products_repeat(struct products *products)
{
    return queue_timed_product(products) < 0 ? -1 : queue_comparison(products);
}

static double operations(const struct products *products)
{
    return ldexp(2, 3 * (int)products->side_bits);
}

double products_tflop_s(const struct products *products, double seconds_each)
{
    return operations(products) / seconds_each / 1e12;
}

static int time_products(struct check_context *context, struct products *products,
                         struct cycle_counter *counter, int repeats)
{
    double seconds, cycles;
    for (int i = 0; i < repeats; i++)
        if (cycles_mark(counter) < 0 || queue_timed_product(products) < 0 ||
            cycles_mark(counter) < 0 || queue_comparison(products) < 0)
            return -1;
    if (stream_read_timers(&context->stream, &seconds) < 0 || cycles_read(counter, &cycles) < 0 ||
        stream_collect(&context->stream, &context->measured.result) < 0)
        return -1;
    context_record(context, products->info->metric, products_tflop_s(products, seconds));
    if (products->info == &precision_infos[precision_usual(context)]) {
        context_record(context, METRIC_GEMM_PER_CYCLE,
                       operations(products) / counter->sms / cycles);
        context_record(context, METRIC_GEMM_CLOCK, cycles / seconds / 1e6);
    }
    return 0;
}

static int measure(struct check_context *context, enum precision precision, int repeats)
{
    struct products products = {0};
    struct cycle_counter counter;
    int status = cycles_create(&counter, &context->stream,
                               (unsigned)context->measured.inventory.sms.value, repeats);
    if (status == 0)
        status = products_create(&products, context, &context->stream, precision);
    if (status == 0)
        status = time_products(context, &products, &counter, repeats);
    products_release(&products);
    cycles_release(&counter);
    return status;
}

static bool wanted(const struct check_context *context, enum precision precision)
{
    return context->setup.settings.level == LEVEL_DEEP ? precision_suits(context, precision)
                                                       : precision == precision_usual(context);
}

static int on_worker(struct check_context *context)
{
    struct result *result = &context->measured.result;
    const char *obstacle = gpu_ops.matmul->load();
    if (obstacle) {
        result_skip(result, OUTCOME_UNAVAILABLE, "no cuBLAS: %s", obstacle);
        return 0;
    }
    int status = 0, repeats = context->again ? REPEATS_AGAIN : REPEATS;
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

/* The products end between two of the monitor's samples, and with them a power cap's action. */
static void on_leader(struct node_run *run)
{
    run_on_all_gpus(run, CHECK_GEMM, NULL);
    monitor_sample_now(run);
}

static void measure_again(struct node_run *run, struct gpu_slot *slot, enum metric_id metric)
{
    (void)metric;
    slot_run_again(run, slot, CHECK_GEMM);
    monitor_sample_now(run);
}

const struct check check_gemm = {
    .on_worker = on_worker, .on_leader = on_leader, .measure_again = measure_again};
