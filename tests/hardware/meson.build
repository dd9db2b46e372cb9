executable('pair-on-one-gpu', 'pair_on_one_gpu.c', dependencies: core)
executable('mpi-pair', 'mpi_pair.c', dependencies: core)
