unit_sources = files(
  'stub_context.c', 'stub_worker.c', 'test_assign.c', 'test_bitset.c', 'test_collector.c',
  'test_coverage.c', 'test_duration.c', 'test_file.c', 'test_fuzz.c', 'test_groups.c',
  'test_hostlist.c', 'test_kernels.c', 'test_launcher.c', 'test_layout.c', 'test_link_rules.c',
  'test_liveness.c', 'test_matching.c', 'test_merge.c', 'test_messages.c', 'test_monotonic.c',
  'test_node_ranks.c',
  'test_operation.c', 'test_pairing.c', 'test_profile.c', 'test_reader.c', 'test_render.c',
  'test_results.c', 'test_series.c', 'test_speed.c', 'test_state.c', 'test_string_map.c',
  'saved_runs.c', 'test_history.c', 'test_merge_orders.c',
  'test_workers.c', 'unit.c',
)

unit_tests = executable('unit-tests', unit_sources, dependencies: [support, check])
test('unit', unit_tests, timeout: 300)
