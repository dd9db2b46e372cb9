#include "checks/gpu/stream.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "checks/gpu/buffer.h"
#include "kernels/images.h"
#include "model/terms.h"

enum {
    BLOCK_THREADS = 256,
    READS_PER_THREAD = 4,
    TALLIES_BYTES = LANE_AUDITS * sizeof(struct error_tally),
};
static_assert(LANE_SCRATCH_BYTES + TALLIES_BYTES <= LANE_BYTES, "the tallies must fit");

static const char *const kernel_names[KERNEL_COUNT] = {
    [KERNEL_SWEEP_ANY] = "sweep_any",
    [KERNEL_SWEEP_LINEAR] = "sweep_linear",
    [KERNEL_IDLE] = "idle",
    [KERNEL_VECTOR_FILL] = "vector_fill",
    [KERNEL_VECTOR_ADD] = "vector_add",
    [KERNEL_VECTOR_VERIFY] = "vector_verify",
    [KERNEL_POINT_WRITE] = "point_write",
    [KERNEL_MATRIX_FILL] = "matrix_fill",
    [KERNEL_MATRIX_VERIFY] = "matrix_verify",
    [KERNEL_SM_TEST] = "sm_test",
};

/* Asking for each function loads it now, and not while memory is full or a timer runs. */
static int load_kernels(struct lane *lane)
{
    int status = CU(cuModuleLoadData, &lane->module, checks_image);
    for (int id = 0; id < KERNEL_COUNT && status == 0; id++)
        status = CU(cuModuleGetFunction, &lane->kernels[id], lane->module, kernel_names[id]);
    if (status < 0)
        return call_explain("this build has code for compute capability %s", kernel_architectures);
    return 0;
}

int lane_open(struct lane *lane)
{
    *lane = (struct lane){0};
    if (load_kernels(lane) < 0 || CU(cuStreamCreate, &lane->stream, CU_STREAM_NON_BLOCKING) < 0 ||
        CU(cuEventCreate, &lane->doze, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING) < 0 ||
        buffer_allocate(&lane->scratch, LANE_BYTES) < 0)
        return -1;
    for (int i = 0; i < 2 * LANE_TIMERS; i++)
        if (CU(cuEventCreate, &lane->timers[i / 2][i % 2], CU_EVENT_DEFAULT) < 0)
            return -1;
    lane->tallies = lane->scratch + LANE_SCRATCH_BYTES;
    return lane_forget(lane);
}

int lane_forget(struct lane *lane)
{
    lane->timer_count = lane->audit_count = 0;
    return CU(cuMemsetD8Async, lane->tallies, 0, TALLIES_BYTES, lane->stream);
}

void lane_close(struct lane *lane)
{
    for (int i = 0; i < 2 * LANE_TIMERS; i++)
        if (lane->timers[i / 2][i % 2])
            CU(cuEventDestroy, lane->timers[i / 2][i % 2]);
    if (lane->doze)
        CU(cuEventDestroy, lane->doze);
    buffer_free(lane->scratch);
    if (lane->stream)
        CU(cuStreamDestroy, lane->stream);
    if (lane->module)
        CU(cuModuleUnload, lane->module);
    *lane = (struct lane){0};
}

int lane_launch(struct lane *lane, enum kernel_id kernel, size_t items, void *arguments)
{
    unsigned threads = MIN(items, BLOCK_THREADS);
    size_t blocks = howmany(items, BLOCK_THREADS);
    return CU(cuLaunchKernel, lane->kernels[kernel], MIN(blocks, INT32_MAX), 1, 1, threads, 1, 1, 0,
              lane->stream, &arguments, NULL);
}

int lane_sweep(struct lane *lane, struct sweep_arguments *sweep)
{
    bool linear = sweep->expected.kind == PATTERN_LINEAR && sweep->next.kind == PATTERN_LINEAR;
    /* A block that only reads is done sooner than the GPU can start the next. */
    size_t threads = sweep->write ? sweep->pairs : howmany(sweep->pairs, READS_PER_THREAD);
    return lane_launch(lane, linear ? KERNEL_SWEEP_LINEAR : KERNEL_SWEEP_ANY, threads, sweep);
}

int lane_wait(struct lane *lane)
{
    return CU(cuStreamSynchronize, lane->stream);
}

int lane_doze(struct lane *lane)
{
    return CU(cuEventRecord, lane->doze, lane->stream) < 0 ? -1
                                                           : CU(cuEventSynchronize, lane->doze);
}

int lane_upload(struct lane *lane, CUdeviceptr to, const void *from, size_t bytes)
{
    return CU(cuMemcpyHtoDAsync, to, from, bytes, lane->stream) < 0 ? -1 : lane_wait(lane);
}

int lane_download(struct lane *lane, void *to, CUdeviceptr from, size_t bytes)
{
    return CU(cuMemcpyDtoHAsync, to, from, bytes, lane->stream) < 0 ? -1 : lane_wait(lane);
}

int lane_start_timer(struct lane *lane)
{
    return CU(cuEventRecord, lane->timers[lane->timer_count % LANE_TIMERS][0], lane->stream);
}

int lane_stop_timer(struct lane *lane)
{
    return CU(cuEventRecord, lane->timers[lane->timer_count++ % LANE_TIMERS][1], lane->stream);
}

static int compare_spans(const void *left, const void *right)
{
    float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

int lane_read_timers(struct lane *lane, double *seconds)
{
    size_t count = MIN(lane->timer_count, LANE_TIMERS);
    assert(count > 0);
    lane->timer_count = 0;
    if (lane_wait(lane) < 0)
        return -1;
    float spans[LANE_TIMERS];
    for (size_t i = 0; i < count; i++)
        if (cuda_check("cuEventElapsedTime",
                       cuda.elapsed_ms(&spans[i], lane->timers[i][0], lane->timers[i][1])) < 0)
            return -1;
    qsort(spans, count, sizeof *spans, compare_spans);
    *seconds = spans[(count - 1) / 2] / 1e3;
    return 0;
}

CUdeviceptr lane_audit(struct lane *lane, const char *what)
{
    size_t slot = 0;
    while (slot < lane->audit_count && strcmp(lane->audits[slot].what, what) != 0)
        slot++;
    assert(slot < LANE_AUDITS);
    if (slot == lane->audit_count)
        lane->audits[lane->audit_count++] = (struct audit){what, 0};
    lane->audits[slot].launches++;
    return lane->tallies + slot * sizeof(struct error_tally);
}

int lane_kernel_did_not_run(void)
{
    return call_failed("cuLaunchKernel", FAILURE_KERNEL_DID_NOT_RUN, 0);
}

int lane_collect(struct lane *lane, struct result *result)
{
    struct error_tally tallies[LANE_AUDITS] = {0};
    size_t count = lane->audit_count, bytes = count * sizeof *tallies;
    lane->audit_count = 0;
    if (lane_wait(lane) < 0)
        return -1;
    if (count && (lane_download(lane, tallies, lane->tallies, bytes) < 0 ||
                  CU(cuMemsetD8Async, lane->tallies, 0, bytes, lane->stream) < 0))
        return -1;
    for (size_t i = 0; i < count; i++) {
        const struct audit *audit = &lane->audits[i];
        if (tallies[i].launches != audit->launches) {
            lane_kernel_did_not_run();
            return call_explain("%llu of %llu launches to verify %s left their mark",
                                tallies[i].launches, audit->launches, audit->what);
        }
        tally_report(&tallies[i], audit->what, result);
    }
    return 0;
}

static int compare_offsets(const void *left, const void *right)
{
    const struct wrong_word *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

void tally_report(const struct error_tally *tally, const char *what, struct result *result)
{
    if (!tally->count)
        return;
    struct result part = {0};
    struct mismatch *mismatch = result_add_mismatch(&part, what);
    mismatch->count = (double)tally->count;
    mismatch->bits = tally->bits;
    for (word i = 0; i < tally->count && i < TALLY_SAMPLES; i++) {
        const struct tally_sample *sample = &tally->samples[i];
        *LIST_ADD(mismatch->samples) = (struct wrong_word){
            .offset = sample->offset, .expected = sample->expected, .got = sample->got};
    }
    qsort(mismatch->samples.at, mismatch->samples.count, sizeof(struct wrong_word),
          compare_offsets);
    result_combine(result, &part);
    layout_release(&result_layout, &part);
}

void tally_note(struct error_tally *tally, word offset, word expected, word got)
{
    if (got == expected)
        return;
    if (tally->count < TALLY_SAMPLES)
        tally->samples[tally->count] = (struct tally_sample){offset, expected, got};
    tally->count++;
    tally->bits |= expected ^ got;
}
