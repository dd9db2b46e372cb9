# A library of its own, so that no other folder of src/ can find the vendor's headers.
device_library = static_library(
  'device',
  'library.c',
  'nvidia/cublas.c',
  'nvidia/cuda.c',
  'nvidia/nccl.c',
  'nvidia/nvlink.c',
  'nvidia/nvml.c',
  'nvidia/occupancy.c',
  'nvidia/ops.c',
  'nvidia/probe.c',
  'nvidia/readings.c',
  'nvidia/sampler.c',
  'nvidia/state.c',
  include_directories: includes,
  dependencies: [cuda_headers, jansson],
)
