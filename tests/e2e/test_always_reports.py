"""Whatever freezes, dies or cannot be written, there is a report, and no worker is left."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

import pytest
from harness import SIMULATE, TIME_LIMIT, Json, Run, Word, environment, mgpu_bench, simulate

QUICK = ["--level", "quick", "--timeout", "4s"]
SMALL = "--nodes 1 --gpus-per-node 2"


def passed_gpus(result: Run, host: str) -> int:
    outcomes = [gpu["checks"]["struct-write"]["outcome"] for gpu in result.node(host)["gpus"]]
    return outcomes.count("passed")


def assert_only_silent(result: Run, host: str) -> None:
    assert result.status == 1
    assert [(found["id"], found["host"]) for found in result.alarms] == [("node-silent", host)]
    assert not result.alarms[0]["drains"]


@pytest.mark.parametrize("frozen", ["sim1", "sim2"])
def test_a_frozen_node_is_named_and_the_others_report(frozen: str) -> None:
    result = simulate(f"--nodes 3 --gpus-per-node 2 --fault {frozen}:freeze", *QUICK)
    assert_only_silent(result, frozen)
    for host in {"sim1", "sim2", "sim3"} - {frozen}:
        assert passed_gpus(result, host) == 2


@pytest.mark.parametrize("nodes, host", [(1, "sim1"), (2, "sim1"), (2, "sim2")])
def test_the_next_rank_takes_over_from_a_frozen_leader(nodes: int, host: str) -> None:
    result = simulate(f"--nodes {nodes} --gpus-per-node 2 --fault {host}.0:freeze", *QUICK)
    assert_only_silent(result, host)
    assert f"Rank {result.node(host)['ranks'][0]['rank']} " in result.alarms[0]["evidence"]
    assert all(passed_gpus(result, f"sim{node + 1}") == 2 for node in range(nodes))


def test_another_frozen_rank_costs_only_its_own_gpu() -> None:
    result = simulate("--nodes 1 --fault sim1.2:freeze", *QUICK)
    assert_only_silent(result, "sim1")
    assert "Rank 2 " in result.alarms[0]["evidence"] and passed_gpus(result, "sim1") == 3


def test_a_frozen_node_does_not_hold_up_the_network_test() -> None:
    result = simulate("--nodes 4 --gpus-per-node 1 --fault sim3:freeze", "--timeout", "4s")
    assert_only_silent(result, "sim3")


def test_each_node_spools_one_whole_record(tmp_path: Path) -> None:
    spool = tmp_path / "not" / "there"
    live = simulate("--gpus-per-node 1 --fault sim2.0:kernel-noop", *QUICK, "--spool", spool)
    assert sorted(path.name[:4] for path in spool.iterdir()) == ["sim1", "sim2"]
    assert mgpu_bench("report", "--json", spool).alarms == live.alarms != []


@pytest.mark.parametrize("option, path, cause", [("-o", "missing/out.json", "No such file"),
                                                 ("-o", "full.json", "No space left"),
                                                 ("--spool", "full.json/spool", "Not a directory")])
def test_an_unwritable_file_is_an_error_and_the_report_still_prints(
        tmp_path: Path, option: str, path: str, cause: str) -> None:
    (tmp_path / "full.json").symlink_to("/dev/full")
    result = simulate(SMALL, *QUICK, option, tmp_path / path)
    assert (result.status, result.verdict) == (2, "pass")
    assert result.stderr.count(cause) == 1


def test_a_burn_that_could_not_be_saved_does_not_start(tmp_path: Path) -> None:
    result = simulate("--gpus-per-node 1", "--burn", "2d", "-o", tmp_path / "missing" / "out.json")
    assert (result.status, result.verdict, result.gpus) == (2, "incomplete", [])


def wait_until(condition: Callable[[], bool]) -> None:
    give_up_at = time.monotonic() + TIME_LIMIT / 5
    while not condition():
        assert time.monotonic() < give_up_at
        time.sleep(0.05)


def processes(name: str, mark: Path) -> list[int]:
    """The live processes of that name whose environment holds the mark."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "comm").read_text().strip() == name and \
                    bytes(mark) in (folder / "environ").read_bytes():
                found.append(int(folder.name))
        except OSError:
            continue
    return found


def saved(path: Path) -> Json:
    report: Json = json.loads(path.read_text())
    return report


@contextmanager
def burning(report: Path, *arguments: Word) -> Iterator["subprocess.Popen[str]"]:
    """A long burn, from the moment that its report shows load."""
    command = [SIMULATE, *SMALL.split(), "--", "--level", "quick", "--burn", "1h", "-o", report]
    with subprocess.Popen([str(word) for word in [*command, *arguments]], text=True,
                          env=environment({"TEST_MARK": str(report)}), stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE) as job:
        try:
            wait_until(lambda: report.exists() and
                       any("series" in gpu for gpu in saved(report)["nodes"][0]["gpus"]))
            yield job
        finally:
            for pid in processes("mgpu-bench", report):
                os.kill(pid, signal.SIGKILL)


def test_sigkill_leaves_a_whole_incomplete_report_and_no_worker(tmp_path: Path) -> None:
    report = tmp_path / "burn.json"
    with burning(report):
        workers = processes("mgpu-worker", report)
        assert len(workers) >= 2
        os.kill(workers[-1], signal.SIGSTOP)
    wait_until(lambda: not processes("mgpu-worker", report))
    assert saved(report)["verdict"] == "incomplete"


def test_sigterm_ends_a_burn_with_a_report(tmp_path: Path) -> None:
    report = tmp_path / "burn.json"
    with burning(report) as job:
        for pid in processes("mgpu-bench", report):
            os.kill(pid, signal.SIGTERM)
        text, _ = job.communicate(timeout=TIME_LIMIT)
    assert job.returncode == 3 and "INCOMPLETE" in text and "signal" in text


def test_a_suspended_job_blames_nobody(tmp_path: Path) -> None:
    report = tmp_path / "burn.json"
    with burning(report, "--timeout", "4s", "--burn", "10s") as job:
        everyone = processes("mgpu-bench", report) + processes("mgpu-worker", report)
        for number, pause in ((signal.SIGSTOP, 5), (signal.SIGCONT, 0)):
            for pid in everyone:
                os.kill(pid, number)
            time.sleep(pause)
        job.communicate(timeout=TIME_LIMIT)
    assert (job.returncode, saved(report)["verdict"]) == (0, "pass")
