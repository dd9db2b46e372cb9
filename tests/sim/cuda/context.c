/* Primary contexts: who may have one, and what breaks one. */
#include <unistd.h>

#include "cuda/driver.h"

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local CUcontext current;

static bool taken_exclusively(CUcontext device)
{
    if (device->gpu->compute_mode != SIM_MODE_EXCLUSIVE || sim_node_fault(sim_node(), "mps"))
        return false;
    struct sim_process others[SIM_MAX_PROCESSES];
    for (int i = sim_gpu_processes(device->gpu, others); i-- > 0;)
        if (!others[i].graphics && others[i].slice == device->slice)
            return true;
    return false;
}

static CUresult join_gpu(CUcontext device)
{
    struct sim_gpu *gpu = device->gpu;
    if (gpu->compute_mode == SIM_MODE_PROHIBITED || taken_exclusively(device) ||
        sim_gpu_fault(gpu, "context-refused"))
        return CUDA_ERROR_DEVICE_UNAVAILABLE;
    /* Not OUT_OF_MEMORY: this is what the real driver says on a full GPU. */
    if (gpu->live.lost || memory_free_bytes(device) < CONTEXT_BYTES)
        return CUDA_ERROR_UNKNOWN;
    for (int i = 0; i < SIM_MAX_PROCESSES; i++) {
        if (sim_process_alive(&gpu->live.processes[i]))
            continue;
        TRY(memory_attach(device));
        device->entry = &gpu->live.processes[i];
        *device->entry =
            (struct sim_process){.pid = getpid(), .slice = device->slice, .bytes = CONTEXT_BYTES};
        device->default_stream.context = device;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    CUcontext device;
    TRY(device_find(dev, &device));
    pthread_mutex_lock(&driver_lock);
    sim_lock(&device->gpu->live);
    CUresult result = device->users ? CUDA_SUCCESS : join_gpu(device);
    sim_unlock(&device->gpu->live);
    if (result == CUDA_SUCCESS) {
        device->users++;
        *pctx = device;
    }
    pthread_mutex_unlock(&driver_lock);
    return result;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    TRY(driver_ready());
    current = ctx;
    return CUDA_SUCCESS;
}

CUresult context_current(CUcontext *context)
{
    TRY(driver_ready());
    if (!current || !current->users)
        return CUDA_ERROR_INVALID_CONTEXT;
    *context = current;
    return current->sticky;
}

CUresult context_await(CUcontext context)
{
    if (context->hung)
        sim_hang();
    if (context->fault)
        context->sticky = context->fault;
    return context->sticky;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    CUcontext context;
    TRY(context_current(&context));
    *device = context->ordinal;
    return CUDA_SUCCESS;
}

struct sim_gpu *sim_cuda_gpu(void)
{
    return current && current->users ? current->gpu : NULL;
}

int sim_cuda_sms(void)
{
    return device_sms(current);
}
