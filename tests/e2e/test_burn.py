"""--burn loads every GPU, shows progress, keeps curves and finds what is wrong."""

import os
import pty
import re
import subprocess

from harness import SIMULATE, TIME_LIMIT, environment, simulate


def test_a_healthy_burn_passes_with_curves_and_sparse_progress() -> None:
    result = simulate("--gpus-per-node 2", "--level", "quick", "--burn", "3s")
    assert (result.status, result.alarms) == (0, [])
    assert 1 <= result.stderr.count("burn: ") <= 2 and "\r" not in result.stderr
    assert not any("--burn" in text for text in result.report["not_tested"])
    assert len(result.gpus) == 4
    for gpu in result.gpus:
        assert gpu["checks"]["burn"]["outcome"] == "passed" and gpu["metrics"]["burn_tflop_s"] > 0
        assert set(gpu["series"][-1]) == {"at_s", "power_w", "temperature_c", "sm_clock_mhz",
                                          "tflop_s"}


def test_the_burn_alone_finds_bad_memory_and_bad_arithmetic() -> None:
    faults = "--fault sim1.0:stuck-bit=0.5 --fault sim1.2:bad-tensor"
    result = simulate(f"--nodes 1 {faults}", "--only", "burn", "--burn", "2s")
    assert {(found["id"], found["gpu"]) for found in result.alarms} == {
        ("memory-corrupt", result.gpus[0]["bus_id"]), ("wrong-result", result.gpus[2]["bus_id"])}
    assert re.search(r"errors on (1 GPU|2 GPUs) here", result.stderr)


def test_the_progress_line_clears_no_gpu_that_the_rules_fail() -> None:
    result = simulate("--nodes 1 --gpus-per-node 1 --fault all:thermal", "--burn", "100ms")
    assert result.causes == {"throttled"}
    assert re.fullmatch(r"burn: .* of .*, \d+ TFLOP/s, \d+ W, 91 C\n", result.stderr)


def test_a_burn_with_no_gpu_left_ends_at_once() -> None:
    result = simulate("--nodes 1 --gpus-per-node 1 --fault all:crash", "--burn", "2d")
    assert result.causes == {"gpu-crash"}
    assert result.gpus[0]["checks"]["burn"]["outcome"] == "not-run"


def test_a_terminal_gets_a_bar() -> None:
    screen, terminal = pty.openpty()
    subprocess.run([SIMULATE, "--gpus-per-node", "1", "--on", "sim1", "--", "--only", "burn",
                    "--burn", "1s"], env=environment(), stdout=subprocess.DEVNULL, stderr=terminal,
                   timeout=TIME_LIMIT, check=True)
    assert b"\r\033[Kburn [" in os.read(screen, 4096)
