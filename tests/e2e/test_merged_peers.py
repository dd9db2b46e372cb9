"""In a merge, each part has one vote, however often it was run."""

from pathlib import Path

from harness import SIMULATE, Run, mgpu_bench, run, simulate

MEMORY = ("--only", "memory-bandwidth")


def report(*paths: Path) -> Run:
    return mgpu_bench("report", "--json", *paths)


def run_alone(host: str, folder: Path, *faults: str) -> None:
    planted = "".join(f" --fault {host}:{fault}" for fault in faults)
    simulate(f"--nodes 4 --gpus-per-node 1 --on {host}{planted}", *MEMORY, "--spool", folder)


def test_a_fast_pair_does_not_confirm_itself(tmp_path: Path) -> None:
    for _ in range(2):
        simulate("--nodes 4 --gpus-per-node 1 --fault sim1+sim2:network-speed=1.3",
                 "--only", "network", "--spool", tmp_path)
    merged = report(tmp_path)
    assert (merged.verdict, merged.findings("failed-earlier")) == ("pass", [])


def test_reruns_of_one_node_drain_no_other(tmp_path: Path) -> None:
    simulate("--nodes 3 --gpus-per-node 2 --fault sim2:compute-speed=0.92 "
             "--fault sim3:compute-speed=0.84", "--only", "gemm", "--spool", tmp_path)
    for _ in range(2):
        simulate("--nodes 3 --gpus-per-node 2 --on sim1", "--only", "gemm", "--spool", tmp_path)
    assert report(tmp_path).verdict == "pass"


def test_a_node_that_is_slow_beside_other_jobs_stays_so(tmp_path: Path) -> None:
    fleet, slow, merged = tmp_path / "fleet", tmp_path / "slow", tmp_path / "slow.json"
    for host in ("sim1", "sim2", "sim3"):
        run_alone(host, fleet)
    for _ in range(5):
        run_alone("sim4", slow, "memory-speed=0.87")
    run_alone("sim4", slow, "mps")
    mgpu_bench("report", slow, "-o", merged)
    assert report(fleet, slow).report["exclude"] == "sim4"
    assert report(fleet, merged).report["exclude"] == "sim4"


def test_a_smaller_rerun_that_is_as_slow_clears_nothing(tmp_path: Path) -> None:
    def merged(cluster: str, faults: str) -> Run:
        simulate(f"{cluster} --gpus-per-node 1 {faults}", "--only", "network", "--spool", tmp_path)
        return report(tmp_path)

    slow = "--fault sim2:network-speed=0.75"
    merged("--nodes 4", slow)
    for partner in ("sim1", "sim3", "sim4"):
        assert merged(f"--hosts {partner},sim2", slow).report["exclude"] == "sim2"
    assert merged("--hosts sim1,sim2", "").verdict == "pass"


def test_a_steady_fault_does_not_come_back(tmp_path: Path) -> None:
    job = "--nodes 4 --gpus-per-node 1"
    slow = f"{job} --fault sim2:memory-speed=0.85"
    for cluster in (slow, f"{slow} --on sim2", slow, f"{job} --on sim2"):
        assert "then passed" not in mgpu_bench("report", tmp_path).stdout
        simulate(cluster, *MEMORY, "--spool", tmp_path)
    assert report(tmp_path).verdict == "pass"


def test_a_figure_from_part_of_a_node_drains_nothing_in_a_merge(tmp_path: Path) -> None:
    job = "--nodes 4 --gpus-per-node 2"
    simulate(job, "--spool", tmp_path)
    grant = "SLURM_JOB_ID=7 SLURM_GPUS_ON_NODE=1 SLURM_JOB_GPUS=0 CUDA_VISIBLE_DEVICES=0"
    run([SIMULATE, *f"{job} --fault sim2.0:host-speed=0.75 --on sim2 --command --".split(),
         "env", *grant.split(), "mgpu-bench", "--spool", tmp_path])
    merged = report(tmp_path)
    assert (merged.verdict, merged.causes) == ("warn", {"host-copy-slow"})
