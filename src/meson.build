subdir('report')

# SKELETON: becomes a list once the modules stand.
sources = run_command('find', '.', '-mindepth', '2', '-name', '*.c', check: true).stdout().split()

core_dependencies = [cuda_headers, mpi, hwloc, jansson, system_libraries]
core_library = static_library('mgpu', sources, kernel_images, include_directories: includes,
                              dependencies: core_dependencies)
core = declare_dependency(link_with: core_library, include_directories: includes,
                          dependencies: core_dependencies)
