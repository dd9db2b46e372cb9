project('mgpu-bench', 'c', 'cpp',
        version: '0.1.0',
        meson_version: '>= 0.58',
        default_options: ['c_std=c11', 'cpp_std=c++17', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DMGPU_VERSION="@0@"'.format(meson.project_version()),
                      language: 'c')
add_project_arguments('-Wshadow', '-Wformat=2', '-Wno-format-nonliteral', '-Wstrict-prototypes',
                      '-Wmissing-prototypes', '-Wvla', language: 'c')

nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc')
cuda_headers = declare_dependency(compile_args: ['-isystem/usr/local/cuda/include', '-isystem/opt/nvml/targets/x86_64-linux/include']) # SKELETON
mpi = dependency('mpi', language: 'c', include_type: 'system')
hwloc = dependency('hwloc', version: '>= 2.1', include_type: 'system')
jansson = dependency('jansson', version: '>= 2.11', include_type: 'system')
system_libraries = [dependency('threads'), cc.find_library('m'), cc.find_library('dl')]
includes = include_directories('.', 'src')

subdir('kernels')
subdir('src')
mgpu_bench = executable('mgpu-bench', 'src/main.c', dependencies: core, install: true)
subdir('slurm')
subdir('tests')
