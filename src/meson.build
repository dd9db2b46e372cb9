subdir('report')

sources = files(
  'checks/allocation.c', 'checks/arena.c', 'checks/bench.c', 'checks/buffer.c', 'checks/burn.c',
  'checks/context.c', 'checks/gemm.c', 'checks/host_bandwidth.c', 'checks/identity.c',
  'checks/lane.c', 'checks/latency.c', 'checks/load.c', 'checks/measured.c',
  'checks/memory_bandwidth.c', 'checks/memory_patterns.c', 'checks/memory_sweep.c',
  'checks/products.c', 'checks/scout.c', 'checks/sizes.c', 'checks/sm.c', 'checks/struct_write.c',
  'checks/table.c', 'checks/threads.c', 'checks/threads_leader.c', 'checks/vector_add.c',
  'checks/vectors.c',

  'cli/commands.c', 'cli/exec.c', 'cli/explain.c', 'cli/health.c', 'cli/options.c', 'cli/plan.c',
  'cli/report.c', 'cli/run.c',

  'diagnose/binding.c', 'diagnose/blame.c', 'diagnose/cards.c', 'diagnose/causes.c',
  'diagnose/census.c', 'diagnose/collectives.c', 'diagnose/coverage.c', 'diagnose/drift.c',
  'diagnose/driver.c', 'diagnose/errors.c', 'diagnose/expectations.c', 'diagnose/gauge.c',
  'diagnose/groups.c', 'diagnose/history.c', 'diagnose/launch.c', 'diagnose/likeness.c',
  'diagnose/links.c', 'diagnose/mesh.c', 'diagnose/network.c', 'diagnose/network_gauge.c',
  'diagnose/nvlinks.c', 'diagnose/pace.c', 'diagnose/pcie.c', 'diagnose/peers.c',
  'diagnose/ports.c', 'diagnose/presence.c', 'diagnose/reason.c', 'diagnose/regressed.c',
  'diagnose/results.c', 'diagnose/speed.c', 'diagnose/standing.c', 'diagnose/state.c',
  'diagnose/transports.c', 'diagnose/usage.c', 'diagnose/verdict.c', 'diagnose/visibility.c',
  'diagnose/web.c', 'diagnose/wrong_data.c',

  'fleet/archive.c', 'fleet/attempts.c', 'fleet/baseline.c', 'fleet/belongings.c', 'fleet/claims.c',
  'fleet/contents.c', 'fleet/departure.c', 'fleet/draft.c', 'fleet/expectations.c',
  'fleet/hindsight.c', 'fleet/merge.c', 'fleet/merge_gpus.c', 'fleet/merge_links.c',
  'fleet/profile.c', 'fleet/reader.c', 'fleet/roll.c', 'fleet/runs.c', 'fleet/scratch.c',
  'fleet/split.c',

  'gpu/cublas.c', 'gpu/cuda.c', 'gpu/nccl.c', 'gpu/nvml.c',

  'launch/assign.c', 'launch/claim.c', 'launch/devices.c', 'launch/far.c', 'launch/flags.c',
  'launch/grant.c', 'launch/launcher.c', 'launch/mapping.c', 'launch/slurm.c',
  'launch/slurm_conf.c', 'launch/variables.c', 'launch/visible.c',

  'links/exchange.c', 'links/guard.c', 'links/links.c', 'links/meeting.c', 'links/meter.c',
  'links/mpi_gpu.c', 'links/mpi_rank.c', 'links/nccl.c', 'links/nccl_rank.c', 'links/network.c',
  'links/nic.c', 'links/note.c', 'links/operation.c', 'links/pairing.c', 'links/peer.c',
  'links/peer_copy.c', 'links/peer_round.c', 'links/ports.c', 'links/rail.c', 'links/safeguard.c',
  'links/squad.c', 'links/suspects.c', 'links/tournament.c',

  'mpi/doorbell.c', 'mpi/job.c', 'mpi/wire.c',

  'record/checks.c', 'record/contract.c', 'record/decode.c', 'record/encode.c',
  'record/inventory.c', 'record/launch.c', 'record/layout.c', 'record/links.c', 'record/record.c',
  'record/result.c', 'record/settings.c', 'record/state.c', 'record/system.c',

  'report/catalogue.c', 'report/csv.c', 'report/facts.c', 'report/figures.c', 'report/json.c',
  'report/junit.c', 'report/ledger.c', 'report/markup.c', 'report/overview.c', 'report/places.c',
  'report/prometheus.c', 'report/publish.c', 'report/ranks.c', 'report/schema.c',
  'report/summary.c', 'report/table.c', 'report/text.c', 'report/topics.c', 'report/words.c',
  'report/wrap.c',

  'report/html/curves.c', 'report/html/distributions.c', 'report/html/findings.c',
  'report/html/grid.c', 'report/html/heat.c', 'report/html/mapping.c', 'report/html/matrices.c',
  'report/html/page.c',

  'run/collect.c', 'run/crew.c', 'run/deputy.c', 'run/errand.c', 'run/muster.c', 'run/progress.c',
  'run/relay.c', 'run/rig.c', 'run/roster.c', 'run/run.c', 'run/save.c', 'run/schedule.c',
  'run/series.c', 'run/team.c', 'run/watchdog.c',

  'state/kernel_log.c', 'state/list.c', 'state/memo.c', 'state/merge.c', 'state/neighbours.c',
  'state/nvlink.c', 'state/observers.c', 'state/occupancy.c', 'state/passive.c', 'state/pcie.c',
  'state/probe.c', 'state/process.c', 'state/readings.c', 'state/sampler.c', 'state/system.c',
  'state/task.c', 'state/watch.c',

  'topo/affinity.c', 'topo/bitset.c', 'topo/discover.c', 'topo/distance.c', 'topo/machine.c',
  'topo/matching.c', 'topo/shares.c',

  'util/alloc.c', 'util/clock.c', 'util/duration.c', 'util/error.c', 'util/file.c',
  'util/hostlist.c', 'util/library.c', 'util/parallel.c', 'util/pci.c', 'util/text.c',
  'util/words.c',

  'worker/call.c', 'worker/serve.c', 'worker/worker.c',
)

core_dependencies = [cuda_headers, mpi, hwloc, jansson, system_libraries]
core_library = static_library('mgpu', sources, kernel_images, include_directories: includes,
                              dependencies: core_dependencies)
core = declare_dependency(link_with: core_library, include_directories: includes,
                          dependencies: core_dependencies)
