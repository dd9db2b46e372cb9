"""The network check on real sockets, between hosts that are network namespaces."""

import shutil
from pathlib import Path

import pytest

from harness import SIMULATE, run

PRIVATE = ["unshare", "--map-root-user", "--net", "--mount"]
LIMIT_MBIT = 250


def can_make_hosts() -> bool:
    if not all(shutil.which(tool) for tool in ("unshare", "ip", "tc", "mpirun")):
        return False
    if "Open MPI) 4." not in run(["mpirun", "--version"]).stdout:
        return False
    probe = (
        "mount -t tmpfs tmpfs /run && ip netns add h && ip link add b0 type bridge && "
        "ip link add v0 type veth && tc qdisc add dev v0 root tbf rate 1mbit burst 9kb latency 1ms"
    )
    return run([*PRIVATE, "sh", "-c", probe]).status == 0


@pytest.mark.skipif(not can_make_hosts(), reason="needs Open MPI 4, iproute2 and namespaces")
def test_the_limited_host_is_named_with_its_rate(tmp_path: Path) -> None:
    cluster = "--hosts h1,h2,h3,h4 --gpus-per-node 1 --fault all:real-network"
    assert run([SIMULATE, "--prepare", tmp_path, *cluster.split()]).status == 0
    hosts = [*PRIVATE, str(Path(__file__).with_name("four-hosts")), str(tmp_path)]
    program = tmp_path / "bin" / "mgpu-bench"
    done = run([*hosts, f"{LIMIT_MBIT}mbit", program, "--json", "--only", "network"])

    failures = [found for found in done.alarms if found["severity"] == "fail"]
    assert [(found["id"], found["host"], found.get("peer")) for found in failures] == [
        ("network-slow", "h3", None)
    ]
    paths = done.node("h3")["links"]["paths"]
    assert {path["transport"] for path in paths} == {"tcp"}
    assert max(path["gb_s"] for path in paths) * 8000 == pytest.approx(LIMIT_MBIT, rel=0.1)
