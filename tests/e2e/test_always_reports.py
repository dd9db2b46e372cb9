"""Whatever freezes, dies or cannot be written, there is a report, and no worker is left."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, ContextManager, Iterator

import pytest
from harness import SIMULATE, TIME_LIMIT, Json, Run, Word, environment, mgpu_bench, simulate

QUICK = ["--level", "quick", "--timeout", "4s"]
SMALL = "--nodes 1 --gpus-per-node 2"
Job = subprocess.Popen[str]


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
def test_a_frozen_leader_costs_only_its_own_node(nodes: int, host: str) -> None:
    result = simulate(f"--nodes {nodes} --gpus-per-node 3 --fault {host}.0:freeze", *QUICK)
    assert_only_silent(result, host)
    assert len(result.gpus) == 3 * (nodes - 1)


def test_each_node_is_named_when_every_leader_is_frozen() -> None:
    result = simulate("--gpus-per-node 2 --fault all.0:freeze", *QUICK)
    silent = [found["host"] for each in result.each for found in each.findings("node-silent")]
    assert result.status != 0 and sorted(silent) == ["sim1", "sim2"]


def test_the_job_ends_when_every_other_node_is_frozen() -> None:
    frozen = "--fault sim2:freeze --fault sim3:freeze"
    result = simulate(f"--nodes 3 --gpus-per-node 1 {frozen}", *QUICK)
    (own,) = result.each
    assert result.status != 0 and "sim[2-3]" in own.findings("mpi-failed")[0]["evidence"]


def test_another_frozen_rank_costs_only_its_own_gpu() -> None:
    result = simulate("--nodes 1 --fault sim1.2:freeze", *QUICK)
    assert_only_silent(result, "sim1")
    assert "Rank 2 " in result.alarms[0]["evidence"] and passed_gpus(result, "sim1") == 3


def test_a_frozen_node_does_not_hold_up_the_network_test() -> None:
    result = simulate("--nodes 4 --gpus-per-node 1 --fault sim3:freeze", "--timeout", "4s")
    assert_only_silent(result, "sim3")


def test_a_rank_that_freezes_at_the_end_leaves_the_verdict_standing() -> None:
    result = simulate(f"{SMALL} --fault sim1.1:freeze-at-end --fault all:no-nvml", *QUICK)
    assert (result.status, result.verdict) == (3, "incomplete")
    assert "MPI_Finalize did not return" in result.stderr


def test_a_tiny_timeout_gives_one_report_and_no_silent_rank() -> None:
    assert "node-silent" not in simulate(SMALL, "--level", "quick", "--timeout", "0.002s").causes


def test_faults_that_each_cost_a_deadline_are_all_named() -> None:
    faults = "--fault sim1.1:freeze --fault sim1.0:hang --fault sim2:nvml-hang"
    result = simulate(f"--gpus-per-node 2 {faults}", *QUICK)
    assert sorted((found["id"], found["host"]) for found in result.alarms) == [
        ("gpu-hang", "sim1"), ("gpu-hang", "sim2"), ("node-silent", "sim1")]


@pytest.mark.parametrize("cluster", [f"{SMALL} --on sim1", "--gpus-per-node 2"])
def test_a_file_that_never_answers_costs_only_that_file(tmp_path: Path, cluster: str) -> None:
    os.mkfifo(tmp_path / "out.json")
    result = simulate(cluster, *QUICK, "-o", tmp_path / "out.json")
    assert (result.status, result.verdict) == (2, "pass")
    assert result.stderr.count("no answer from the file system") == 1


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


def processes(name: str, mark: Path, *variables: bytes) -> list[int]:
    """The live processes of that name whose environment holds the mark, and a variable if given."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "comm").read_text().strip() != name:
                continue
            held = (folder / "environ").read_bytes()
            if bytes(mark) in held and (not variables or set(variables) & set(held.split(b"\0"))):
                found.append(int(folder.name))
        except OSError:
            continue
    return found


def rank_pid(rank: int, mark: Path) -> int:
    (pid,) = processes("mgpu-bench", mark, b"OMPI_COMM_WORLD_RANK=%d" % rank, b"PMI_RANK=%d" % rank)
    return pid


def saved(path: Path) -> Json:
    report: Json = json.loads(path.read_text())
    return report


@contextmanager
def running(report: Path, field: str, cluster: str, *arguments: Word) -> Iterator[Job]:
    """A run, from the moment that a GPU in its report has that field."""
    command = [SIMULATE, *cluster.split(), "--", "--level", "quick", "-o", report]
    with subprocess.Popen([str(word) for word in [*command, *arguments]], text=True,
                          env=environment({"TEST_MARK": str(report)}), stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE) as job:
        try:
            wait_until(lambda: report.exists() and
                       any(field in gpu for gpu in saved(report)["nodes"][0]["gpus"]))
            yield job
        finally:
            for pid in processes("mgpu-bench", report):
                os.kill(pid, signal.SIGKILL)


def burning(report: Path, *arguments: Word, cluster: str = SMALL) -> ContextManager[Job]:
    return running(report, "series", cluster, "--burn", "1h", *arguments)


def test_sigkill_leaves_a_whole_incomplete_report_and_no_worker(tmp_path: Path) -> None:
    report = tmp_path / "burn.json"
    with burning(report):
        workers = processes("mgpu-worker", report)
        assert len(workers) >= 2
        os.kill(workers[-1], signal.SIGSTOP)
    wait_until(lambda: not processes("mgpu-worker", report))
    assert saved(report)["verdict"] == "incomplete"


# The last two are what ulimit -t and ulimit -f send.
@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1, signal.SIGSTOP, signal.SIGKILL,
                                    signal.SIGXCPU, signal.SIGXFSZ])
def test_a_signal_to_the_workers_drains_nothing(tmp_path: Path, number: int) -> None:
    report = tmp_path / "burn.json"
    cluster = "--nodes 1 --gpus-per-node 1 --on sim1"
    with running(report, "series", cluster, "--burn", "5s", "--timeout", "3s") as job:
        for worker in processes("mgpu-worker", report):
            os.kill(worker, number)
        job.communicate(timeout=TIME_LIMIT)
    assert saved(report)["nodes"][0]["finished"] and saved(report)["exclude"] == ""
    if number in (signal.SIGSTOP, signal.SIGKILL, signal.SIGXCPU):
        assert "killed or stopped the worker" in saved(report)["findings"][0]["fix"]


def test_sigterm_ends_a_burn_with_a_report(tmp_path: Path) -> None:
    report = tmp_path / "burn.json"
    with burning(report) as job:
        for pid in processes("mgpu-worker", report):
            os.kill(pid, signal.SIGTERM)
        time.sleep(1.5)
        for pid in processes("mgpu-bench", report):
            os.kill(pid, signal.SIGTERM)
        text, _ = job.communicate(timeout=TIME_LIMIT)
    assert job.returncode == 3 and "INCOMPLETE" in text and "signal" in text


def test_a_leader_that_freezes_in_a_burn_leaves_its_findings(tmp_path: Path) -> None:
    report = tmp_path / "burn.json"
    with burning(report, "--timeout", "4s", cluster=f"{SMALL} --fault sim1.1:bad-tensor") as job:
        os.kill(rank_pid(0, report), signal.SIGSTOP)
        job.communicate(timeout=TIME_LIMIT)
    assert job.returncode == 1
    assert Run(0, report.read_text(), "").causes == {"node-silent", "wrong-result"}


def test_a_successor_keeps_the_findings_of_a_frozen_collector(tmp_path: Path) -> None:
    report = tmp_path / "burn.json"
    cluster = "--nodes 3 --gpus-per-node 1 --fault sim1.0:bad-tensor"
    with burning(report, "--timeout", "4s", "--burn", "12s", cluster=cluster) as job:
        os.kill(rank_pid(0, report), signal.SIGSTOP)
        job.communicate(timeout=TIME_LIMIT)
    assert Run(0, report.read_text(), "").causes == {"node-silent", "wrong-result"}


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_to_every_process_ends_a_burn_with_one_report(tmp_path: Path, number: int) -> None:
    report = tmp_path / "burn.json"
    with burning(report, "--json", cluster="--gpus-per-node 2") as job:
        for name in "mgpu-worker", "mgpu-bench-mpi", "mgpu-bench":
            for pid in processes(name, report):
                os.kill(pid, number)
        text, _ = job.communicate(timeout=TIME_LIMIT)
    result = Run(job.returncode, text, "")
    assert (result.status, result.verdict, result.causes) == (3, "incomplete", set())
    reasons = [node["interruption"] for node in result.report["nodes"]]
    assert [signal.strsignal(number) in reason for reason in reasons] == [True, True]


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_sigterm_to_a_rank_that_does_not_collect_gives_one_report(
        tmp_path: Path, rank: int) -> None:
    report = tmp_path / "burn.json"
    with burning(report, cluster="--gpus-per-node 2") as job:
        os.kill(rank_pid(rank, report), signal.SIGTERM)
        text, _ = job.communicate(timeout=TIME_LIMIT)
    assert (job.returncode, text.count("INCOMPLETE")) == (3, 1) and "signal" in text


@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_that_comes_back_too_late_blames_nobody(tmp_path: Path, rank: int) -> None:
    report = tmp_path / "burn.json"
    with burning(report, "--json", "--timeout", "3s", "--burn", "16s",
                 cluster="--gpus-per-node 2") as job:
        pid = rank_pid(rank, report)
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: Run(0, report.read_text(), "").verdict == "fail")
        os.kill(pid, signal.SIGCONT)
        text, _ = job.communicate(timeout=TIME_LIMIT)
    result = Run(job.returncode, text, "")
    assert_only_silent(result, "sim1")
    assert f"Rank {rank} " in result.alarms[0]["evidence"]
    assert {gpu["checks"]["burn"]["outcome"] for gpu in result.node("sim2")["gpus"]} == {"passed"}


def test_a_leader_that_waits_for_a_slow_file_is_not_silent(tmp_path: Path) -> None:
    report, slow = tmp_path / "burn.json", tmp_path / "slow.csv"
    with burning(report, "--timeout", "3s", "--burn", "8s", "-o", slow) as job:
        os.mkfifo(tmp_path / "pipe")
        while not slow.is_fifo():
            os.link(tmp_path / "pipe", tmp_path / "link")
            os.replace(tmp_path / "link", slow)
            time.sleep(0.5)
        time.sleep(7)
        reader = os.open(slow, os.O_RDONLY | os.O_NONBLOCK)
        job.communicate(timeout=TIME_LIMIT)
        os.close(reader)
    assert (job.returncode, saved(report)["verdict"]) == (0, "pass")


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
    # The pause is not taken for load: the burn ends that much later.
    assert saved(report)["nodes"][0]["gpus"][0]["series"][-1]["at_s"] > 13


def test_mpi_can_neither_print_into_the_report_nor_find_a_message_left_over() -> None:
    result = simulate("--fault all:fussy-mpi", *QUICK)
    assert (result.status, result.verdict) == (0, "pass")
    assert result.stderr.count("MPI is ending") == 8
