/* The product's own kernels, compiled for the CPU. */
#include "kernels/checks.cu"   /* NOLINT(bugprone-suspicious-include) */
#include "kernels/identity.cu" /* NOLINT(bugprone-suspicious-include) */

static void begin(const struct sim_launch *launch)
{
    running.launch = launch;
    running.bytes = 0;
    running.seconds = 0;
}

static struct sim_cost cost(void)
{
    return (struct sim_cost){(double)running.bytes, running.seconds};
}

#define TWIN(kernel, arguments)                                           \
    static struct sim_cost run_##kernel(const struct sim_launch *launch)  \
    {                                                                     \
        begin(launch);                                                    \
        kernel(*(const struct arguments *)launch->argument); /* NOLINT */ \
        return cost();                                                    \
    }

TWIN(sweep_any, sweep_arguments)
TWIN(sweep_linear, sweep_arguments)
TWIN(idle, idle_arguments)
TWIN(vector_fill, vector_arguments)
TWIN(vector_add, vector_arguments)
TWIN(vector_verify, vector_arguments)
TWIN(point_write, point_arguments)
TWIN(matrix_fill, matrix_fill_arguments)
TWIN(matrix_verify, matrix_verify_arguments)
TWIN(identify, identity_arguments)

/* Blocks go round the SMs, but for the last N with sms-unreached=N. */
static struct sim_cost run_sm_test(const struct sim_launch *launch)
{
    begin(launch);
    const struct sim_gpu *gpu = launch->gpu;
    double bad_sm = sim_number_or(sim_gpu_fault(gpu, "bad-sm"), -1);
    int sms = launch->sms - (int)sim_number_or(sim_gpu_fault(gpu, "sms-unreached"), 0);
    bool bad_tensor = sim_gpu_fault(gpu, "bad-tensor");
    for (unsigned block = 0; sms > 0 && block < launch->grid[0]; block++) {
        running.sm = block % sms;
        running.broken[UNIT_FP32] = running.sm == bad_sm;
        running.broken[UNIT_TENSOR] = bad_tensor && running.sm == 0;
        sm_test(*(const struct sm_arguments *)launch->argument);
    }
    return cost();
}

const struct sim_kernel sim_kernels[] = {
    {"sweep_any", run_sweep_any},
    {"sweep_linear", run_sweep_linear},
    {"idle", run_idle},
    {"vector_fill", run_vector_fill},
    {"vector_add", run_vector_add},
    {"vector_verify", run_vector_verify},
    {"point_write", run_point_write},
    {"matrix_fill", run_matrix_fill},
    {"matrix_verify", run_matrix_verify},
    {"identify", run_identify},
    {"sm_test", run_sm_test},
    {0},
};
