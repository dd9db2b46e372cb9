"""Runs the built program, alone or in the simulated cluster, and reads its report."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MGPU_BUILD", ROOT / "build")).resolve()
BINARY = BUILD / "mgpu-bench"
MPI_WORKER = BUILD / "mgpu-bench-mpi"
SIMULATE = ROOT / "scripts" / "simulate"
TOPOLOGIES = Path(os.environ["MGPU_TOPOLOGIES"]) if "MGPU_TOPOLOGIES" in os.environ else None
MACHINES = Path(os.environ["MGPU_MACHINES"]) if "MGPU_MACHINES" in os.environ else None

# Far above any test's needs: it only keeps a hang from stopping the suite.
TIME_LIMIT = 300
MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_btl_tcp_if_include": "lo",
}

Json = dict[str, Any]
Word = Union[str, Path, int]


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str

    @cached_property
    def report(self) -> Json:
        assert self.stdout.lstrip().startswith("{"), f"no JSON report: {self}"
        report: Json = json.loads(self.stdout)
        return report

    @cached_property
    def each(self) -> list["Run"]:
        """The reports of nodes that each printed their own, in the order of their hosts."""
        texts = re.findall(r"^\{$.*?^\}$", self.stdout, re.MULTILINE | re.DOTALL)
        runs = [Run(self.status, text, self.stderr) for text in texts]
        return sorted(runs, key=lambda run: str(run.report["nodes"][0]["host"]))

    @property
    def verdict(self) -> str:
        return str(self.report["verdict"])

    @property
    def alarms(self) -> list[Json]:
        """The findings that warn or fail."""
        return [found for found in self.report["findings"] if found["severity"] != "note"]

    @property
    def causes(self) -> set[str]:
        return {found["id"] for found in self.alarms}

    @property
    def gpus(self) -> list[Json]:
        return [gpu for node in self.report["nodes"] for gpu in node["gpus"]]

    def findings(self, cause: str) -> list[Json]:
        return [found for found in self.report["findings"] if found["id"] == cause]

    def node(self, host: str) -> Json:
        (node,) = (node for node in self.report["nodes"] if node["host"] == host)
        return dict(node)


def environment(changes: Optional[Mapping[str, str]] = None) -> dict[str, str]:
    return {**os.environ, **MPI_ENVIRONMENT, "MGPU_BUILD": str(BUILD), **(changes or {})}


def run(command: Sequence[Word], env: Optional[Mapping[str, str]] = None) -> Run:
    done = subprocess.run(
        [str(word) for word in command],
        env=environment(env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=TIME_LIMIT,
    )
    return Run(done.returncode, done.stdout, done.stderr)


def under_hydra() -> bool:
    """MPICH's launcher lets a job outlive a rank, and prints on stdout when one ends badly."""
    return "HYDRA" in run(["mpiexec", "--version"]).stdout


def mgpu_bench(*arguments: Word, env: Optional[Mapping[str, str]] = None) -> Run:
    return run([BINARY, *arguments], env)


def simulate(cluster: str = "", *arguments: Word, env: Optional[Mapping[str, str]] = None) -> Run:
    """simulate("--nodes 1 --fault sim1.2:hang", "--timeout", "3s"), with a JSON report."""
    return run([SIMULATE, *cluster.split(), "--", "--json", *arguments], env)
