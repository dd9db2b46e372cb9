# Each stand-in carries its own copy of the model's code, hidden, and maps the one model file.
sim_includes = include_directories('.')
sim_model = declare_dependency(
  link_with: static_library('sim-model', 'model/model.c', 'model/lookup.c', 'model/gpu.c',
                            pic: true, gnu_symbol_visibility: 'hidden'),
  include_directories: [sim_includes, includes],
  dependencies: system_libraries)

subdir('cuda')

sim_setup_sources = []
foreach part : ['driver', 'compute', 'network']
  if import('fs').exists(part / 'meson.build')
    subdir(part)
  endif
endforeach
