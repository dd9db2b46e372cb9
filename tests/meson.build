subdir('sim')
subdir('support')
subdir('hardware')

check = dependency('check', version: '>= 0.12', required: get_option('tests'), include_type: 'system')
if check.found()
  subdir('unit')
endif
