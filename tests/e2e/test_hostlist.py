"""Host lists mean what they mean to Slurm."""

import json
from pathlib import Path

import pytest

from harness import BUILD, mgpu_bench, run
from lab import Lab

LISTS = [
    "lx[15,18,32-33]",
    "n[8-11],n[08-11],n[098-101]",
    "rack[0-2]_blade[9-10]",
    "c301-[001-003],login,gpu7,gpu007",
    "[1-3],a1b[2,4]",
]


def fleet(path: Path, count: int, *options: str) -> None:
    maker = BUILD / "tests/support/make-fleet"
    assert run([maker, "--nodes", count, "--file", path, *options]).status == 0


@pytest.mark.parametrize("hosts", LISTS)
def test_lists_are_read_and_written_as_slurm_does(lab: Lab, tmp_path: Path, hosts: str) -> None:
    names = sorted(set(lab.ask("scontrol", "show", "hostnames", hosts).split()))
    saved = tmp_path / "fleet.json"

    fleet(saved, 1)
    silent = mgpu_bench("report", "--json", saved, "--expect-nodes", hosts).findings("node-silent")
    assert sorted(finding["host"] for finding in silent) == names

    fleet(saved, len(names), f"--slow={len(names)}", "--factor=0.3")
    report = json.loads(saved.read_text())
    for node, name in zip(report["nodes"], names):
        node["host"] = name
    saved.write_text(json.dumps(report))
    exclude = mgpu_bench("report", "--json", saved).report["exclude"]
    assert sorted(lab.ask("scontrol", "show", "hostnames", exclude).split()) == names
