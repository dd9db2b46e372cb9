#include "device/nvidia/nccl.h"

struct nccl_api nccl;

#define NCCL_SYMBOL(name) LIBRARY_SYMBOL(nccl, name)
static const struct library_symbol symbols[] = {NCCL_FUNCTIONS(NCCL_SYMBOL)};

static const unsigned CONFIG_MAGIC = 0xcafebeef;

int nccl_check(const char *call, int result)
{
    if (result == NCCL_SUCCESS || result == NCCL_IN_PROGRESS)
        return 0;
    call_failed(call, nccl.ncclGetErrorString(result), result);
    const char *warning = nccl.ncclGetLastError(NULL);
    return warning && *warning ? call_explain("%s", warning) : -1;
}

char *nccl_start(struct error *error)
{
    call_begin("dlopen");
    if (!library_open("libnccl.so.2", symbols, COUNT_OF(symbols), error)) {
        error_set(error, "no libnccl.so.2");
        return NULL;
    }
    int version = 0;
    if (nccl.ncclGetVersion)
        nccl.ncclGetVersion(&version);
    if (version < NCCL_OLDEST_VERSION) {
        error_set(error, "NCCL is older than 2.14");
        return NULL;
    }
    return xasprintf("%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
}

int nccl_join(struct nccl_comm **comm, struct nccl_id id, int rank, int ranks)
{
    struct nccl_config config = {sizeof config, CONFIG_MAGIC, NCCL_OLDEST_VERSION, 0};
    return NCCL(ncclCommInitRankConfig, comm, ranks, id, rank, &config);
}
