"""What the checks record, whatever the rules make of it."""

from collections import Counter

import pytest

from harness import Json, Run, simulate

POWER_CAP, SET_BY_SITE = 0x4, 0x2


def one_node(setup: str, checks: str, *arguments: str) -> Run:
    return simulate(f"--nodes 1 {setup}", "--only", checks, *arguments)


def clock_reasons(gpu: Json) -> int:
    return int(gpu["state"]["clocks"]["reasons"], 16)


@pytest.mark.parametrize(
    "setup, peak",
    [("--gpu h100", 4096), ("--gpu a100", 2048), ("--gpu v100", 1024), ("--memory 4", 4096),
     ("--fault all:mig=2", 4096), ("--fault all:sms-unreached=2", 4096)],
)
def test_gemm_counts_the_work_of_each_sm_and_cycle(setup: str, peak: int) -> None:
    for gpu in one_node(f"--gpus-per-node 1 {setup}", "gemm").gpus:
        assert gpu["metrics"]["gemm_op_cycle"] == pytest.approx(0.95 * peak, rel=0.01)


@pytest.mark.parametrize(
    "fault, work, clock, reasons",
    [
        ("compute-speed=0.3", 0.3, 1, 0),
        ("clock-speed=0.3", 1, 0.3, 0),
        ("clock-locked=770", 1, 0.5, SET_BY_SITE),
        ("power-cap", 1, 0.95, POWER_CAP),
        ("power-limit=175", 1, 0.5, POWER_CAP),
        ("thermal", 1, 0.6, 0),
        ("power-brake", 1, 0.25, 0),
    ],
)
def test_gemm_tells_less_work_from_a_low_clock(
    fault: str, work: float, clock: float, reasons: int
) -> None:
    """Other checks follow, so a power cap is seen only if it is read right after the products."""
    run = one_node(f"--gpus-per-node 2 --fault sim1.1:{fault}", "gemm,memory-bandwidth")
    sound, slow = (gpu["metrics"] for gpu in run.gpus)
    shares = {"gemm_op_cycle": work, "gemm_clock_mhz": clock, "gemm_bf16_tflop_s": work * clock}
    assert {name: slow[name] / sound[name] for name in shares} == pytest.approx(shares, rel=0.01)
    assert sound["gemm_clock_mhz"] == pytest.approx(1540, rel=0.01)
    assert clock_reasons(run.gpus[1]) & (POWER_CAP | SET_BY_SITE) == reasons


def test_ecc_that_is_off_keeps_its_default() -> None:
    state = one_node("--gpus-per-node 1 --fault all:ecc-off", "state").gpus[0]["state"]
    assert (state["ecc_enabled"], state["default_ecc_enabled"]) == (0, 1)


def test_grace_hopper_gives_the_rate_of_its_host_links() -> None:
    run = one_node("--gpus-per-node 1 --gpu gh200 --fault all:host-speed=0.05", "host-bandwidth")
    assert run.gpus[0]["state"]["coherent_link_gb_s"] == pytest.approx(447.12, rel=0.001)
    assert run.gpus[0]["metrics"]["h2d_gb_s"] < 0.05 * 447.12


@pytest.mark.parametrize(
    "setup, links, gb_s",
    [
        ("", [0, 0, 0], [373, 373, 373]),
        ("--gpu gh200", [6, 6, 6], [124, 124, 124]),
        ("--gpu gh200 --fault sim1.3:nvlinks-down=3", [6, 6, 5], [124, 124, 104]),
        ("--gpu gh200 --gpus-per-node 5", [9, 9, 0, 0], [187, 187, 2, 2]),
        ("--gpu a100 --fault all:bridged", [12, 0, 0], [249, 26, 26]),
        ("--gpu a100 --fault all:bridged --fault sim1.1:nvlinks-down=4", [8, 0, 0], [166, 26, 26]),
        ("--fault all:pcie-peers --fault sim1.2:peer-speed=0.5", [0, 0, 0], [52, 26, 52]),
    ],
)
def test_nvlink_peers_are_those_that_carry_the_copies(
    setup: str, links: list[int], gb_s: list[int]
) -> None:
    run = one_node(setup, "peer")
    first, *others = run.gpus
    peers = Counter(first["state"].get("nvlink_peers", []))
    paths = {(path["from"], path["to"]): path for path in run.node("sim1")["links"]["peers"]}
    assert [peers[gpu["bus_id"]] for gpu in others] == links
    rates = [paths[first["uuid"], gpu["uuid"]]["gb_s"] for gpu in others]
    assert rates == pytest.approx(gb_s, abs=1)
    assert first["state"].get("on_nvswitch", False) == (not setup)


@pytest.mark.parametrize(
    "check, timings", [("memory-bandwidth", 9), ("gemm", 11), ("host-bandwidth", 25), ("peer", 14)]
)
def test_a_disturbance_that_outlasts_two_measurements_names_nothing(
    check: str, timings: int
) -> None:
    run = one_node(f"--gpus-per-node 3 --fault sim1.1:slow-spell={timings}", check)
    assert (run.verdict, run.alarms) == ("pass", [])
    assert run.gpus[1]["metrics"] == pytest.approx(run.gpus[0]["metrics"], rel=0.02)


def test_measurements_that_disagree_cost_another_though_the_best_is_sound() -> None:
    """The spell slows the first measurement of copies to the host. Each sample leaves a trace."""
    runs = [one_node(f"--gpus-per-node 1 --fault all:trace-sweeps {fault}", "host-bandwidth")
            for fault in ("", "--fault all:slow-spell=3")]
    steady, unsteady = (run.stderr.count("sweep ") for run in runs)
    assert unsteady > steady
    assert runs[1].gpus[0]["metrics"] == pytest.approx(runs[0].gpus[0]["metrics"], rel=0.01)


def test_a_disturbance_that_never_ends_is_named() -> None:
    run = one_node("--gpus-per-node 3 --fault sim1.1:slow-spell=1e9", "memory-bandwidth")
    assert [(f["id"], f["gpu"]) for f in run.alarms] == [("memory-slow", run.gpus[1]["bus_id"])]


def test_where_every_pair_is_slow_each_node_is_measured_alone() -> None:
    cluster = "--nodes 4 --gpus-per-node 1 --fault all:network-speed=0.02"
    run = simulate(cluster, "--only", "network")
    for node in run.report["nodes"]:
        assert any(path.get("alone") for path in node["links"]["paths"])


def test_without_nvml_a_gpu_whose_memory_is_held_gets_no_load() -> None:
    faults = "--fault all:no-nvml --fault sim1.0:held=50 --fault sim1.1:display"
    run = simulate(f"--nodes 1 --gpus-per-node 2 {faults}", "--burn", "100ms")
    held, free = run.gpus
    assert [found["gpu"] for found in run.findings("gpu-in-use")] == [held["bus_id"]]
    passed = {name for name, result in held["checks"].items() if result["outcome"] == "passed"}
    assert passed == {"context"}
    assert free["checks"]["burn"]["outcome"] == "passed"
