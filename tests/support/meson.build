support_includes = include_directories('..')
support_library = static_library('support', 'judged.c', 'synthetic.c',
                                 include_directories: support_includes,
                                 dependencies: core)
support = declare_dependency(link_with: support_library, include_directories: support_includes,
                             dependencies: core)

make_fleet = executable('make-fleet', 'make_fleet.c', dependencies: support)
