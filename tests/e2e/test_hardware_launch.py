"""Launch findings, exec and plan on a real GPU. It must be idle."""

import os

import pytest

from harness import BINARY, mgpu_bench, run
from machines import cpu_set
from test_hardware_gpu import GPU, ONE_GPU, bench, the_failure

pytestmark = pytest.mark.skipif(not GPU, reason="needs an NVIDIA GPU")
QUICK = ("--level", "quick")


def test_one_rank_raises_no_launch_warning() -> None:
    result = run(["mpirun", "-np", 1, BINARY, "exec", "--", BINARY, "--json", *QUICK], ONE_GPU)
    assert (result.verdict, [gpu["uuid"] for gpu in result.gpus]) == ("pass", [GPU])


def test_four_ranks_on_one_gpu() -> None:
    result = bench(*QUICK, under=["mpirun", "--bind-to", "none", "-np", 4])
    idle_gpus = result.report["nodes"][0].get("other_gpus")
    assert result.causes == {"gpu-shared" if idle_gpus else "gpu-oversubscribed"}
    assert result.report["counts"]["gpus"]["passed"] == 1


@pytest.mark.parametrize("visible, code", [("", 100), ("0,0", 101), ("99", 100)])
def test_a_list_that_hides_every_gpu(visible: str, code: int) -> None:
    finding = the_failure(bench(*QUICK, CUDA_VISIBLE_DEVICES=visible), "gpu-hidden")
    assert f"({code})" in finding["evidence"]


def test_a_list_with_a_bad_entry() -> None:
    result = bench(*QUICK, CUDA_VISIBLE_DEVICES="0,99")
    assert (result.verdict, result.causes, len(result.gpus)) == ("warn", {"gpu-hidden"}, 1)


def test_exec_gives_the_uuid_and_disjoint_cores() -> None:
    show = "import os; print(os.environ['CUDA_VISIBLE_DEVICES'], *os.sched_getaffinity(0))"
    result = run(["mpirun", "-np", 2, BINARY, "exec", "--", "python3", "-c", show], ONE_GPU)
    first, second = (line.split() for line in result.stdout.splitlines())
    assert first[0] == second[0] == GPU
    assert not set(first[1:]) & set(second[1:])


def test_plan_describes_this_node() -> None:
    (rank,) = mgpu_bench("plan", "--json", env=ONE_GPU).report["ranks"]
    assert rank["uuid"] == GPU
    assert cpu_set(rank["cpus"]) and cpu_set(rank["cpus"]) <= os.sched_getaffinity(0)
