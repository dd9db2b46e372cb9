"""In a merge, each part has one vote, however often it was run."""

from pathlib import Path

from harness import Run, mgpu_bench, simulate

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
