executable('pair-on-one-gpu', 'pair_on_one_gpu.c', dependencies: core)
