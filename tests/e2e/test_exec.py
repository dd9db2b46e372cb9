"""mgpu-bench exec."""

import signal
from pathlib import Path
from typing import Mapping, Optional

import pytest

import harness
from harness import BINARY, mgpu_bench
from machines import machine_xml


def prepare(folder: Path, *faults: str) -> Path:
    options = [word for fault in faults for word in ("--fault", fault)]
    assert harness.run([harness.SIMULATE, "--prepare", folder, "--nodes", 1, *options]).status == 0
    return folder / "bin" / "on-node"


def bound(on_node: Path, env: Optional[Mapping[str, str]] = None, options: str = "",
          before: str = "") -> dict[str, str]:
    """The program's environment. The simulator keeps its binding there too."""
    arguments = ["exec", *options.split(), "--", "env", "-0"]
    run = harness.run([on_node, *before.split(), BINARY, *arguments],
                      {"MGPU_SIM_HOST": "sim1", **(env or {})})
    assert run.status == 0, run
    return dict(line.split("=", 1) for line in run.stdout.split("\0") if line)


def rank_of(size: int, rank: int) -> dict[str, str]:
    return {"OMPI_COMM_WORLD_LOCAL_RANK": str(rank), "OMPI_COMM_WORLD_LOCAL_SIZE": str(size)}


@pytest.fixture(scope="module")
def node(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return prepare(tmp_path_factory.mktemp("exec") / "cluster")


def uuids(on_node: Path) -> list[str]:
    """In PCI order."""
    plan = harness.run([on_node, BINARY, "plan", "--json"], {"MGPU_SIM_HOST": "sim1"}).report
    return [rank["uuid"] for rank in plan["ranks"]]


def gpus(on_node: Path, environment: Mapping[str, str]) -> list[int]:
    known = uuids(on_node)
    return [known.index(uuid) for uuid in environment["CUDA_VISIBLE_DEVICES"].split(",")]


def test_a_rank_gets_its_gpu_cores_memory_and_nic(node: Path) -> None:
    seen = bound(node, rank_of(4, 2), before="taskset -c 0")
    assert gpus(node, seen) == [2]
    assert seen["MGPU_SIM_CPUS"] == "16-23"
    assert seen["MGPU_SIM_MEMORY_POLICY"] == "1:1"  # MPOL_PREFERRED, node 1
    assert (seen["UCX_NET_DEVICES"], seen["NCCL_IB_HCA"]) == ("mlx5_2:1", "=mlx5_2:1")
    assert "HWLOC_PLUGINS_PATH" not in seen


def test_fewer_ranks_get_several_gpus(node: Path) -> None:
    seen = bound(node, rank_of(2, 1))
    assert (gpus(node, seen), seen["UCX_NET_DEVICES"]) == ([2, 3], "mlx5_2:1,mlx5_3:1")
    alone = bound(node, rank_of(1, 0), before="taskset -c 0")
    assert (gpus(node, alone), alone["MGPU_SIM_CPUS"]) == ([0, 1, 2, 3], "0-31")


def test_threads_get_idle_cores_where_the_near_ones_are_too_few(node: Path) -> None:
    job = {"CUDA_VISIBLE_DEVICES": "0,1", "OMP_NUM_THREADS": "12"}
    cpus = [bound(node, {**job, **rank_of(2, rank)})["MGPU_SIM_CPUS"] for rank in range(2)]
    assert cpus == ["0-7,16-19", "8-15,20-23"]


@pytest.mark.parametrize("lists", ["AAAA", "AABB", "ABAB"])
def test_lists_are_divided_evenly_however_they_were_dealt(node: Path, lists: str) -> None:
    listed = {"A": "0,1", "B": "2,3"}
    seen = [bound(node, {"CUDA_VISIBLE_DEVICES": listed[name], **rank_of(4, rank)})
            for rank, name in enumerate(lists)]
    taken = sorted(gpu for each in seen for gpu in gpus(node, each))
    assert taken == ([0, 0, 1, 1] if lists == "AAAA" else [0, 1, 2, 3])
    assert len({each["MGPU_SIM_CPUS"] for each in seen}) == 4


def test_all_visible_lists_the_nearest_first(node: Path) -> None:
    seen = bound(node, rank_of(4, 3), "--all-visible")
    assert (gpus(node, seen), seen["UCX_NET_DEVICES"]) == ([3, 2, 0, 1], "mlx5_3:1")


@pytest.mark.parametrize("variable", [
    "OMPI_COMM_WORLD_LOCAL_RANK", "MVP_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "PMI_LOCAL_RANK", "SLURM_LOCALID",
])
def test_each_launchers_local_rank_counts_and_slurms_last(node: Path, variable: str) -> None:
    seen = bound(node, {"SLURM_STEP_ID": "0", "SLURM_LOCALID": "0", variable: "3"})
    assert gpus(node, seen) == [3]


def test_what_the_user_set_is_kept(node: Path) -> None:
    own = {"UCX_NET_DEVICES": "eth0", "NCCL_IB_HCA": "mlx5_3", "OMP_NUM_THREADS": "3"}
    seen = bound(node, {**own, **rank_of(2, 0), "CUDA_VISIBLE_DEVICES": "3,1"})
    assert own.items() <= seen.items()
    assert (gpus(node, seen), seen["MGPU_SIM_CPUS"]) == ([3], "16-31")
    assert bound(node, before="taskset -c 18-19")["MGPU_SIM_CPUS"] == "18-19"
    assert bound(node, rank_of(4, 0), "--keep-cpus", "taskset -c 30")["MGPU_SIM_CPUS"] == "30"
    assert bound(node, {"CUDA_VISIBLE_DEVICES": ""})["CUDA_VISIBLE_DEVICES"] == ""


def test_it_stays_inside_the_cgroup(tmp_path: Path) -> None:
    fenced = prepare(tmp_path / "cluster", "all:cpuset=0-7")
    cpus = [bound(fenced, rank_of(4, rank))["MGPU_SIM_CPUS"] for rank in range(4)]
    assert cpus == ["0-1", "2-3", "4-5", "6-7"]


def test_it_stays_inside_a_grant_that_no_cgroup_enforces(node: Path) -> None:
    job = {"SLURM_JOB_ID": "1", "SLURMD_NODENAME": "sim1", "SLURM_STEP_ID": "0",
           "SLURM_NODEID": "0", "SLURM_LOCALID": "1", "SLURM_STEP_TASKS_PER_NODE": "2",
           "SLURM_JOB_CPUS_PER_NODE": "4", "SLURM_GPUS_ON_NODE": "2", "SLURM_STEP_GPUS": "1,2"}
    seen = bound(node, {**job, "SLURM_CPU_BIND_LIST": "0x30000,0xC"}, before="taskset -c 2-3")
    assert (gpus(node, seen), seen["MGPU_SIM_CPUS"]) == ([2], "16-17")
    assert bound(node, job, before="taskset -c 2-3")["MGPU_SIM_CPUS"] == "2-3"


def test_half_of_a_nodes_threads_are_not_taken_for_all_its_cores(tmp_path: Path) -> None:
    machine = tmp_path / "machine.xml"
    machine.write_text(machine_xml(cores=4, threads=2, gpus=[0, 1]))
    job = {"SLURM_JOB_ID": "1", "SLURMD_NODENAME": "sim1", "SLURM_STEP_ID": "0",
           "SLURM_NODEID": "0", "SLURM_LOCALID": "0", "SLURM_STEP_TASKS_PER_NODE": "1",
           "SLURM_JOB_CPUS_PER_NODE": "8", "SLURM_CPU_BIND_LIST": "0xF0F0"}
    seen = harness.run([harness.SIMULATE, "--topology", machine, "--on", "sim1", "--command", "--",
                        "env", *(f"{name}={value}" for name, value in job.items()),
                        "taskset", "-c", "4-7,12-15", BINARY, "exec", "printenv", "MGPU_SIM_CPUS"])
    assert seen.stdout == "4-7,12-15\n"


def test_a_port_that_is_down_is_passed_over(tmp_path: Path) -> None:
    degraded = prepare(tmp_path / "cluster", "sim1.0:nic-down")
    assert bound(degraded, rank_of(4, 0))["UCX_NET_DEVICES"] == "mlx5_1:1"


def test_a_number_means_what_it_means_to_cuda(tmp_path: Path) -> None:
    reversed_order = prepare(tmp_path / "cluster", "all:order-reversed")
    seen = bound(reversed_order, {"CUDA_VISIBLE_DEVICES": "0"})
    assert (gpus(reversed_order, seen), seen["MGPU_SIM_CPUS"]) == ([3], "16-31")


def test_each_rank_gets_a_mig_slice(tmp_path: Path) -> None:
    sliced = prepare(tmp_path / "cluster", "all:mig=2")
    slices = {bound(sliced, rank_of(8, rank))["CUDA_VISIBLE_DEVICES"] for rank in range(8)}
    assert len(slices) == 8 and all(uuid.startswith("MIG-") for uuid in slices)


def test_arguments_status_and_signals_pass_through() -> None:
    words = ["-v", "two words", "", "--", "*"]
    assert mgpu_bench("exec", "printf", "%s\\n", *words).stdout.splitlines() == words
    assert mgpu_bench("exec", "--", "sh", "-c", "exit 42").status == 42
    assert mgpu_bench("exec", "--", "sh", "-c", "kill -TERM $$").status == -signal.SIGTERM
    masks = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert mgpu_bench("exec", *masks).stdout == harness.run(masks).stdout


def test_a_program_that_cannot_run(tmp_path: Path) -> None:
    assert mgpu_bench("exec").status == 2
    missing = mgpu_bench("exec", tmp_path / "none")
    assert missing.status == 127 and "No such file" in missing.stderr
    assert mgpu_bench("exec", tmp_path).status == 126
