"""Nothing is lost: no input, no output beside one that fails, and nothing a run was held to."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path
from threading import Thread

import pytest

from harness import BINARY, SIMULATE, TIME_LIMIT, Run, Word, environment, mgpu_bench, run, simulate
from test_always_reports import QUICK, wait_until

ALONE = "--nodes 1 --gpus-per-node 1 --on sim1"
THREE = "--nodes 3 --gpus-per-node 1"
HOSTS = ["sim1", "sim2", "sim3"]


def contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def health(*arguments: Word) -> Run:
    return run([SIMULATE, *ALONE.split(), "--", "health", *arguments])


@pytest.fixture(scope="module")
def originals(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("originals")
    assert simulate(THREE, "-o", folder / "base.json", "--spool", folder / "spool").status == 0
    drafted = mgpu_bench("report", folder / "base.json", "--write-profile", folder / "profile")
    assert drafted.status == 0
    return folder


@pytest.fixture
def here(originals: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """The working folder, with a healthy job's base.json, spool/ and profile."""
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def held_to(report: Run) -> list[object]:
    return [(node["host"], node["settings"], node["contract"], node["history"],
             [gpu["baseline"] for gpu in node["gpus"]]) for node in report.report["nodes"]]


def unreached(report: Run) -> set[str]:
    return {gap["host"] for gap in report.report["gaps"] if "never reached it" in gap["reason"]}


def simulate_with_pipes(cluster: str, *arguments: Word) -> Run:
    """With the profile and the baseline in pipes, which can be read only once."""
    for name in "profile", "base.json":
        os.mkfifo(f"{name}.pipe")
        pipe = Path(f"{name}.pipe").resolve()
        Thread(target=pipe.write_bytes, args=[Path(name).read_bytes()], daemon=True).start()
    files = ("--profile", "profile.pipe", "--baseline", "base.json.pipe")
    return simulate(cluster, *files, *arguments)


@pytest.mark.parametrize("options, fault, cause", [
    ("--profile wrong", "", "profile-mismatch"),
    ("--baseline base.json --strict", "--fault all:memory-speed=0.9", "regressed"),
    ("--expect-gpus 2", "", "gpu-missing"),
])
def test_a_spool_fails_as_its_run_did(here: Path, options: str, fault: str, cause: str) -> None:
    Path("wrong").write_text("[any]\ndriver = 1.0\n")
    live = simulate(f"{THREE} {fault}", *options.split(), "--spool", "new")
    assert live.status == 1
    for host in HOSTS:
        saved = mgpu_bench("report", "--json", *Path("new").glob(f"{host}-*"))
        assert saved.status == 1 and cause in saved.causes


def test_each_node_gets_its_share_of_files_that_only_rank_0_can_read(here: Path) -> None:
    live = simulate_with_pipes(THREE, "--spool", "new")
    saved = [mgpu_bench("report", "--json", path) for path in sorted(Path("new").iterdir())]
    assert live.verdict == "pass"
    assert [node for report in saved for node in held_to(report)] == held_to(live)


@pytest.mark.threads
@pytest.mark.parametrize("fault", ["sim2.0:freeze-at-start", "all:mpi-crash", "sim1:freeze"])
def test_without_rank_0_a_node_reads_the_files_itself(here: Path, fault: str) -> None:
    simulate(f"{THREE} --fault {fault}", *QUICK, "--profile", "profile", "--baseline", "base.json",
             "--spool", "new")
    saved = mgpu_bench("report", "--json", *Path("new").glob("sim3-*"))
    assert saved.node("sim3")["contract"]["name"] and saved.gpus[0]["baseline"]["found"]
    assert not unreached(saved)


def test_a_node_that_never_learned_them_says_so(here: Path) -> None:
    simulate_with_pipes(f"{THREE} --fault sim2.0:freeze-at-start", *QUICK, "--spool", "new")
    assert unreached(mgpu_bench("report", "--json", "new")) == {"sim2", "sim3"}
    files = ("--profile", "profile", "--baseline", "base.json")
    for given, left in (files[:2], {"sim2", "sim3"}), (files[2:], {"sim2", "sim3"}), (files, set()):
        assert unreached(mgpu_bench("report", "--json", "new", *given)) == left


def test_the_first_save_of_each_node_has_the_profile_or_says_so(here: Path) -> None:
    command = [SIMULATE, *THREE.split(), "--fault", "sim3.0:freeze-at-start", "--", "--timeout",
               "1h", "--profile", "profile", "--spool", "new"]
    with subprocess.Popen([str(word) for word in command], env=environment(),
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as job:
        try:
            wait_until(lambda: len(list(Path("new").glob("*.json"))) == 3)
            saved = mgpu_bench("report", "--json", "new")
        finally:
            job.terminate()
            job.wait(TIME_LIMIT)
    assert saved.node("sim1")["contract"]["name"] and unreached(saved) == {"sim2", "sim3"}


def test_a_job_without_mpi_does_not_read_a_large_baseline_on_each_node(here: Path) -> None:
    shutil.copytree("spool", "large")
    with open("large/padded.json", "wb") as padded:
        padded.write(Path("base.json").read_bytes() + b" " * (70 << 20))
    done = simulate("--nodes 16 --gpus-per-node 1 --fault sim2.0:freeze-at-start", *QUICK,
                    "--baseline", "large", "--spool", "new")
    assert "too large for each of 16 nodes" in done.stderr
    assert len(unreached(mgpu_bench("report", "--json", "new"))) == 15


@pytest.mark.parametrize("line, cause", [
    ("run --baseline base.json -o base.json", "which --baseline reads"),
    ("job --baseline base.json -o base.json", "which --baseline reads"),
    ("run --baseline base.json -o soft.html", "which --baseline reads"),
    ("run --baseline soft.html -o spool/../hard.json", "which --baseline reads"),
    ("run --baseline old -o old/%h.json", "which --baseline reads"),
    ("run --baseline old -o old/new.json", "which --baseline reads"),
    ("run --baseline old --spool old", "which --baseline reads"),
    ("job --baseline old --spool spool/../old/new/er", "which --baseline reads"),
    ("run --profile profile -o profile.csv", "which --profile reads"),
    ("run -o new.json -o ./new.json", "are the same file"),
    ("run -o sim1.csv -o %h.csv", "are the same file"),
    ("health --baseline base.json -o base.json", "which --baseline reads"),
    ("health --baseline base.json --state base.json", "which --baseline reads"),
    ("health --profile profile --state profile", "which --profile reads"),
    ("health --state new.json -o new.json", "are the same file"),
    ("health --state new.json -o dangling.csv", "are the same file"),
    ("report spool --baseline base.json -o base.json", "which --baseline reads"),
    ("report base.json -o base.json", "a saved run"),
    ("report base.json spool -o base.json", "a saved run"),
    ("report base.json -o soft.html --list passed", "a saved run"),
    ("report old -o old/%h.json", "a saved run"),
    ("report spool broken.json -o broken.json", "could not be read"),
    ("report spool --write-profile new.json -o new.json", "are the same file"),
])
def test_no_output_replaces_an_input_or_another_output(here: Path, line: str, cause: str) -> None:
    Path("soft.html").symlink_to("base.json")
    Path("profile.csv").symlink_to("profile")
    Path("dangling.csv").symlink_to("new.json")
    Path("broken.json").write_text('{"schema": 1, "nodes": [')
    os.link("base.json", "hard.json")
    os.mkdir("old")
    shutil.copy("base.json", "old/sim1.json")
    before = contents(here)

    command, *options = line.split()
    if command in ("run", "job"):
        done = simulate(ALONE if command == "run" else THREE, *QUICK, *options)
    else:
        done = health(*options) if command == "health" else mgpu_bench(command, *options)
    assert (done.status, done.stderr.count(cause)) == (2, 1), done
    assert "sim1" not in done.stdout and contents(here) == before


def test_a_cut_off_node_replaces_no_baseline(here: Path) -> None:
    before = Path(shutil.copy("base.json", "out.sim2.json")).read_bytes()
    done = simulate(f"{THREE} --fault all:mpi-crash", "--timeout", "3s", "--baseline",
                    "out.sim2.json", "-o", "out.json", "-o", "out.csv")
    assert "which --baseline reads" in done.stderr and Path("out.sim2.json").read_bytes() == before
    assert Path("out.sim2.csv").exists() and Path("out.sim3.json").exists()


@pytest.mark.parametrize("kept", ["sim1", "sim"])
def test_a_merge_into_its_own_folder_repeats_while_it_loses_nothing(here: Path, kept: str) -> None:
    os.mkdir("runs")
    sources = [Path(shutil.copy(path, "runs")) for path in Path("spool").glob(f"{kept}*")]
    merge = ("report", "runs", "--expect-nodes", "sim[1-4]", "-o", "runs/all.json")
    assert [mgpu_bench(*merge).status for _ in range(2)] == [1, 1]
    simulate(ALONE, *QUICK, "--spool", "runs")
    assert [mgpu_bench(*merge).status for _ in range(2)] == [1, 1]

    sources[0].unlink()
    before = contents(here)
    refused = mgpu_bench(*merge)
    assert refused.status == 2 and "in no other input" in refused.stderr
    assert contents(here) == before


@pytest.mark.threads
@pytest.mark.parametrize("command", ["run", "health", "report"])
def test_a_file_that_stalls_costs_no_other_output(here: Path, command: str) -> None:
    os.mkfifo("stalled.csv")
    files = ("-o", "first.json", "-o", "stalled.csv", "-o", "last.json")
    if command == "run":
        done = simulate(ALONE, *QUICK, *files)
    elif command == "health":
        done = health("--json", "--timeout", "4s", *files)
    else:
        done = mgpu_bench("report", "--json", "base.json", *files)
    assert (done.status, done.verdict) == (2, "pass")
    assert done.stderr.count("stalled.csv: no answer from the file system") == 1
    assert Path("first.json").read_text() == Path("last.json").read_text() == done.stdout


@pytest.mark.parametrize("command", ["--spool new", "health --state state", "report base.json"])
def test_a_limit_on_file_size_leaves_the_printed_report(here: Path, command: str) -> None:
    line = f"ulimit -f 4; exec {shlex.quote(str(BINARY))} {command} --json -o out.json"
    done = run([SIMULATE, "--on", "sim1", "--command", "--", "bash", "-c", line])
    # A simulated GPU's memory is a file too, so a run cannot pass.
    assert (done.status, done.verdict) == ((1, "fail") if "--spool" in command else (2, "pass"))
    assert "cannot write out.json: File too large" in done.stderr
    assert not list(here.rglob("*.tmp"))


def test_a_spool_folder_that_is_removed_is_made_again(tmp_path: Path) -> None:
    spool = tmp_path / "runs" / "today"
    command = [SIMULATE, *ALONE.split(), "--", *QUICK, "--burn", "3s", "--spool", spool]
    with subprocess.Popen([str(word) for word in command], env=environment(),
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as job:
        wait_until(lambda: any(spool.glob("*.json")))
        spool.parent.rename(tmp_path / "removed")
        assert job.wait(TIME_LIMIT) == 0
    assert mgpu_bench("report", "--json", spool).verdict == "pass"


def saved_with_hosts(*hosts: str) -> Path:
    """A run in which each of three nodes has a fault that drains it."""
    report = simulate(f"{THREE} --fault all:kernel-noop", *QUICK).report
    for node, host in zip(report["nodes"], hosts):
        node["host"] = host
    path = Path("renamed.json")
    path.write_text(json.dumps({**report, "version": "0.0.1"}))
    return path


def test_no_list_of_hosts_has_a_name_that_slurm_would_misread(here: Path) -> None:
    saved = saved_with_hosts("All", "-a", "all1")
    assert mgpu_bench("report", "--json", saved, "-o", "%h.csv").report["exclude"] == "all1"
    assert "--exclude=all1\n" in mgpu_bench("report", saved).stdout
    assert mgpu_bench("report", saved, "--list", "suspect").stdout == "all1\n"
    assert Path("All.csv").exists()


def test_no_format_passes_on_an_invisible_character(here: Path) -> None:
    hidden = [chr(code) for code in range(0x80, sys.maxunicode)
              if unicodedata.category(chr(code)) in ("Cc", "Cf", "Zl", "Zp")]
    saved = saved_with_hosts("n" + "".join(hidden), "n\u0153ud")
    names = [f"out.{extension}" for extension in ("json", "html", "xml", "csv", "prom")]
    done = mgpu_bench("report", "-v", saved, *(word for name in names for word in ("-o", name)))
    for text in done.stdout, *(Path(name).read_text(encoding="utf-8") for name in names):
        assert "n\u0153ud" in text and not set(text) & set(hidden)
