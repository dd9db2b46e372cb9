"""A bad command line gets one clear message and status 2."""

import pytest
from harness import BINARY, mgpu_bench, run, simulate


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--levle quick", "unknown or ambiguous option --levle"),
        ("-x", "unknown option -x"),
        ("--level", "--level needs a value"),
        ("--level full", "expected quick, standard or deep"),
        ("--json=yes", "takes no value"),
        ("--only sm,gem", "there is no check 'gem'"),
        ("--only ,", "expected names of checks"),
        ("--only sm --skip sm", "sm is in both --only and --skip"),
        ("--skip context", "cannot be skipped"),
        ("--only burn", "needs --burn DURATION"),
        ("--burn soon", "expected a duration"),
        ("--timeout 0", "above 0"),
        ("--expect-gpus -1", "expected a whole number"),
        ("helth", "unknown command 'helth'"),
        ("--json health", "a command comes first"),
    ],
)
def test_bad_usage(arguments: str, message: str) -> None:
    result = mgpu_bench(*arguments.split())
    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("arguments", ["--level full", "--profile /nonexistent/profile"])
def test_one_message_for_all_ranks(arguments: str) -> None:
    result = run(["mpirun", "-np", "3", BINARY, *arguments.split()])
    assert result.status == 2
    assert result.stderr.count("mgpu-bench: ") == 1


def test_help_is_printed_once() -> None:
    result = run(["mpirun", "-np", "2", BINARY, "--help"])
    assert result.status == 0 and result.stdout.count("Usage:") == 1


def test_only_and_skip_choose_checks() -> None:
    only = simulate("--nodes 1 --gpus-per-node 1", "--only", "sm,latency")
    assert set(only.gpus[0]["checks"]) == {"state", "context", "sm", "latency"}
    skip = simulate("--nodes 1 --gpus-per-node 1", "--level", "quick", "--skip", "identity")
    assert "identity" not in skip.gpus[0]["checks"] and "vector-add" in skip.gpus[0]["checks"]
    assert any("identity" in text for text in skip.report["not_tested"])
