"""Slow GPUs are named, and GPUs that are only different are not."""

from pathlib import Path

import pytest

from harness import BUILD, Run, mgpu_bench, run, simulate

SPEED_CHECKS = ("--only", "memory-bandwidth,host-bandwidth,latency,gemm")


def measure(cluster: str) -> Run:
    return simulate(cluster, *SPEED_CHECKS)


@pytest.mark.parametrize(
    "fault, cause, severity",
    [
        ("memory-speed=0.85", "memory-slow", "fail"),
        ("memory-speed=0.93", "memory-slow", "warn"),
        ("host-speed=0.6", "host-copy-slow", "fail"),
        ("compute-speed=0.7", "compute-slow", "fail"),
        ("pcie-width=8", "pcie-degraded", "fail"),
    ],
)
def test_one_slow_gpu_gives_one_finding(fault: str, cause: str, severity: str) -> None:
    result = measure(f"--nodes 1 --fault sim1.2:{fault}")
    assert [(f["id"], f["severity"], f["gpu"]) for f in result.alarms] == [
        (cause, severity, result.gpus[2]["bus_id"])
    ]
    assert result.status == (1 if severity == "fail" else 0)


def test_one_slow_node_of_two_is_named() -> None:
    result = measure("--fault sim2:memory-speed=0.85")
    assert [(f["id"], f["host"]) for f in result.alarms] == [("memory-slow", "sim2")] * 4


@pytest.mark.parametrize(
    "fault, cause", [("memory-speed=0.3", "memory-slow"), ("host-speed=0.3", "host-copy-slow")]
)
def test_physics_catches_what_hits_every_gpu(fault: str, cause: str) -> None:
    result = measure(f"--nodes 1 --fault all:{fault}")
    assert [(f["id"], f["severity"]) for f in result.alarms] == [(cause, "fail")] * 4


@pytest.mark.parametrize("sharing", ["--fault all:vm", "--ranks-per-node 2 --visible 2,3:2,3"])
def test_a_path_that_others_may_use_only_warns(sharing: str) -> None:
    result = measure(f"--nodes 1 {sharing} --fault sim1.2:host-speed=0.3")
    assert (result.verdict, result.causes) == ("warn", {"host-copy-slow"})


@pytest.mark.parametrize(
    "cluster",
    [
        "--fault sim1.1:slow-once",
        "--fault all:slot-width=8",
        "--fault all:idle-link",
        "--fault all:cpuset=0-15",
        "--fault all:power-cap",
        "--gpu h100,h100,a100",
        "--gpu gh200",
        "--gpus-per-node 1 --fault all:mig=7",
        "--fault all:mps --fault sim1.0:memory-speed=0.3",
    ],
)
def test_healthy_set_ups_raise_nothing(cluster: str) -> None:
    result = measure(f"--nodes 1 {cluster}")
    assert (result.verdict, result.alarms) == ("pass", [])


def test_a_noisy_fleet_gives_exactly_its_slow_gpus(tmp_path: Path) -> None:
    options = "--nodes 128 --noise 0.015 --slow 20 --folder".split()
    planted = run([BUILD / "tests/support/make-fleet", *options, tmp_path]).stdout.splitlines()
    result = mgpu_bench("report", "--json", tmp_path)
    assert len(planted) == 20
    assert sorted(f"{f['host']} {f['gpu']}" for f in result.alarms) == planted
