# SKELETON: becomes a list once the modules stand.
unit_sources = run_command('find', '.', '-name', '*.c', check: true).stdout().split()

unit_tests = executable('unit-tests', unit_sources, dependencies: [support, check])
test('unit', unit_tests, timeout: 300)
