sim_cuda = declare_dependency(dependencies: [sim_model, cuda_headers])
