#include "device/nvidia/cublas.h"

#include <cublasLt.h>
#include <pthread.h>
#include <stdlib.h>

/* clang-format off */
#define CUBLAS_FUNCTIONS(X)                                                                        \
    X(cublasLtCreate) X(cublasLtDestroy) X(cublasLtGetStatusName) X(cublasLtMatmul)                \
    X(cublasLtMatmulDescCreate) X(cublasLtMatmulDescSetAttribute) X(cublasLtMatmulDescDestroy)     \
    X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixLayoutDestroy)
/* clang-format on */

#define CUBLAS_SYMBOL(name) LIBRARY_SYMBOL(cublas, name)
#define CUBLAS_FILE(major) "libcublasLt.so." LIBRARY_QUOTE(major)
#define LT(function, ...) (call_begin(#function), check(#function, cublas.function(__VA_ARGS__)))

static struct {
    CUBLAS_FUNCTIONS(LIBRARY_MEMBER)
} cublas;

static const struct library_symbol symbols[] = {CUBLAS_FUNCTIONS(CUBLAS_SYMBOL)};

static const struct types {
    cudaDataType factor, product, scale;
    cublasComputeType_t compute;
} precision_types[PRECISION_COUNT] = {
    [PRECISION_FP64] = {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F},
    [PRECISION_FP32] = {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    [PRECISION_TF32] = {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32},
    [PRECISION_FP16] = {CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    [PRECISION_BF16] = {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    [PRECISION_FP8] = {CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F},
};

struct multiplier {
    const struct types *types;
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t factor, product;
    CUdeviceptr workspace;
    size_t workspace_bytes;
    bool has_run;
};

static int check(const char *call, cublasStatus_t status)
{
    if (status == CUBLAS_STATUS_SUCCESS)
        return 0;
    return call_failed(call, cublas.cublasLtGetStatusName(status), (int)status);
}

static struct error obstacle;

static void load(void)
{
    const char *path =
        library_open(CUBLAS_FILE(CUBLAS_VER_MAJOR), symbols, COUNT_OF(symbols), &obstacle);
    for (size_t i = 0; path && i < COUNT_OF(symbols); i++)
        if (!*(void **)symbols[i].slot)
            error_set(&obstacle, "%s has no %s", path, symbols[i].name);
}

static void *load_once(void *unused)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return unused;
}

void cublas_open_ahead(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, load_once, NULL) == 0)
        pthread_detach(thread);
}

const char *cublas_open(void)
{
    call_begin("dlopen");
    load_once(NULL);
    return *obstacle.text ? obstacle.text : NULL;
}

struct multiplier *multiplier_create(enum precision precision, size_t side, CUdeviceptr workspace,
                                     size_t workspace_bytes)
{
    const struct types *types = &precision_types[precision];
    struct multiplier *self = xcalloc(1, sizeof *self);
    *self = (struct multiplier){
        .types = types, .workspace = workspace, .workspace_bytes = workspace_bytes};
    cublasOperation_t transposed = CUBLAS_OP_T;
    int64_t stride = (int64_t)side;
    if (LT(cublasLtCreate, &self->handle) < 0 ||
        LT(cublasLtMatmulDescCreate, &self->operation, types->compute, types->scale) < 0 ||
        LT(cublasLtMatmulDescSetAttribute, self->operation, CUBLASLT_MATMUL_DESC_TRANSA,
           &transposed, sizeof transposed) < 0 ||
        LT(cublasLtMatrixLayoutCreate, &self->factor, types->factor, side, side, stride) < 0 ||
        LT(cublasLtMatrixLayoutCreate, &self->product, types->product, side, side, stride) < 0) {
        multiplier_destroy(self);
        return NULL;
    }
    return self;
}

void multiplier_destroy(struct multiplier *multiplier)
{
    if (!multiplier)
        return;
    if (multiplier->product)
        LT(cublasLtMatrixLayoutDestroy, multiplier->product);
    if (multiplier->factor)
        LT(cublasLtMatrixLayoutDestroy, multiplier->factor);
    if (multiplier->operation)
        LT(cublasLtMatmulDescDestroy, multiplier->operation);
    if (multiplier->handle)
        LT(cublasLtDestroy, multiplier->handle);
    free(multiplier);
}

static void *pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

int multiplier_run(struct multiplier *multiplier, CUdeviceptr a, CUdeviceptr b, CUdeviceptr product,
                   CUstream stream)
{
    static const double doubles[] = {0, 1};
    static const float floats[] = {0, 1};
    bool wide = multiplier->types->scale == CUDA_R_64F;
    const void *zero = wide ? (const void *)&doubles[0] : &floats[0];
    const void *one = wide ? (const void *)&doubles[1] : &floats[1];
    call_begin("cublasLtMatmul");
    cublasStatus_t status = cublas.cublasLtMatmul(
        multiplier->handle, multiplier->operation, one, pointer(a), multiplier->factor, pointer(b),
        multiplier->factor, zero, pointer(product), multiplier->product, pointer(product),
        multiplier->product, NULL, pointer(multiplier->workspace), multiplier->workspace_bytes,
        stream);
    if (!multiplier->has_run &&
        (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH))
        return CUBLAS_DECLINED;
    multiplier->has_run = true;
    return check("cublasLtMatmul", status);
}
