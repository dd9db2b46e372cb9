sim_fabric = declare_dependency(
  link_with: static_library('sim-fabric', 'fabric.c', dependencies: sim_model, pic: true,
                            gnu_symbol_visibility: 'hidden'),
  dependencies: sim_model)

# Preloaded into every process of the cluster, so it must not bring MPI with it.
shared_module('sim-mpi', 'mpi.c', gnu_symbol_visibility: 'hidden',
              dependencies: [sim_fabric, mpi.partial_dependency(compile_args: true, includes: true)])

shared_library('nccl', 'nccl.c', soversion: '2', dependencies: [sim_fabric, sim_cuda],
               override_options: ['optimization=3'], gnu_symbol_visibility: 'hidden')

sim_setup_sources += files('setup.c', 'fabric.c')
