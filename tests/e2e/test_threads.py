"""Each place where the program runs several threads. scripts/test runs these under TSan too."""

import json
from pathlib import Path

import pytest

from harness import mgpu_bench, simulate

pytestmark = pytest.mark.threads


def test_threads_share_gpus_while_cublas_loads() -> None:
    run = simulate("--nodes 1 --gpus-per-node 4 --ranks-per-node 1", "--only", "gemm,threads")
    for check in "gemm", "threads":
        assert [gpu["checks"][check]["outcome"] for gpu in run.gpus] == ["passed"] * 4


def test_a_burn_is_saved_while_it_runs(tmp_path: Path) -> None:
    saved, spool = tmp_path / "run.json", tmp_path / "spool"
    options = ["--level", "quick", "--burn", "2s", "-o", str(saved), "--spool", str(spool)]
    run = simulate("--gpus-per-node 2", *options)
    assert [gpu["checks"]["burn"]["outcome"] for gpu in run.gpus] == ["passed"] * 4
    assert json.loads(saved.read_text())["verdict"] == "pass"
    assert len(list(spool.iterdir())) == 2


@pytest.mark.parametrize("source", ["run.json", "spool"])
def test_nodes_are_read_and_written_in_parallel(source: str, tmp_path: Path) -> None:
    options = ["--level", "quick", "-o", f"{tmp_path}/run.json", "--spool", f"{tmp_path}/spool"]
    live = simulate("--nodes 4 --gpus-per-node 1", *options)
    again = mgpu_bench("report", "--json", tmp_path / source)
    assert (again.verdict, len(again.gpus)) == ("pass", 4)
    assert [gpu["uuid"] for gpu in again.gpus] == [gpu["uuid"] for gpu in live.gpus]
