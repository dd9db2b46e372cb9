"""Random machines with up to three faults: the report names exactly what was planted."""

import os
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

import pytest

from harness import simulate

# MGPU_SEEDS=500 searches further.
SEEDS = range(int(os.environ.get("MGPU_SEEDS", "16")))
NODES = 2
# Speed is judged against the median, which the healthy GPUs must therefore hold.
LEAST_GPUS = 4

# The cause that each must give; None for what must raise no alarm.
GPU_FAULTS = {
    "off-bus": "gpu-missing",
    "unbound": "gpu-missing",
    "lost": "gpu-lost",
    "crash": "gpu-crash",
    "context-refused": "gpu-crash",
    "held=90": "gpu-in-use",
    "compute-mode=prohibited": "gpu-prohibited",
    "alloc-fails": "allocation-failed",
    "reset-required": "reset-required",
    "wrong-device": "wrong-device",
    "kernel-noop": "wrong-result",
    "bad-sm=17": "wrong-result",
    "bad-tensor": "wrong-result",
    "stuck-bit=0.97": "memory-corrupt",
    "address-alias": "memory-corrupt",
    "ecc-uncorrected=1": "ecc-errors",
    "ecc-storm": "ecc-errors",
    "ecc-off": "config-drift",
    "xid=48": "xid",
    "pcie-width=8": "pcie-degraded",
    "pcie-gen=2": "pcie-degraded",
    "host-speed=0.6": "host-copy-slow",
    "memory-speed=0.85": "memory-slow",
    "compute-speed=0.7": "compute-slow",
    "thermal": "throttled",
    "power-brake": "throttled",
    "power-limit=200": "power-limit-low",
    "nvlinks-down=2": "nvlink-down",
    "peer-corrupt": "peer-corrupt",
    "peer-speed=0.5": "peer-slow",
    "idle-link": None,
    "power-cap": None,
    "ecc-history": None,
    "xid=31": None,
    "slow-once": None,
}
NODE_FAULTS = {
    "no-driver": "driver-missing",
    "stub-libcuda": "driver-stub",
    "driver-mismatch": "driver-mismatch",
    "no-uvm": "uvm-missing",
    "device-denied": "device-denied",
    "address-limit": "address-space-limit",
}


@dataclass(frozen=True)
class Fault:
    host: str
    gpu: Optional[int]
    what: str
    cause: Optional[str]

    @property
    def option(self) -> str:
        return f"--fault {self.host}{'' if self.gpu is None else f'.{self.gpu}'}:{self.what}"


class Machine:
    """One, two or four sockets, with the GPUs dealt out anyhow, in one PCI domain or in many."""

    def __init__(self, dice: random.Random) -> None:
        self.sockets = dice.choice([1, 2, 4])
        self.cores = dice.choice([4, 6, 8])
        self.interleaved = dice.random() < 0.3
        count = dice.randint(LEAST_GPUS, 6)
        own_domains = dice.random() < 0.3
        self.places = [
            (index + 1, 0) if own_domains else (0, 0x10 * (index + 1)) for index in range(count)
        ]
        self.gpu_sockets = [dice.randrange(self.sockets) for _ in self.places]

    def bus_id(self, gpu: int) -> str:
        domain, bus = self.places[gpu]
        return f"{domain:04x}:{bus + 1:02x}:00.0"

    def cpus(self, socket: int) -> list[int]:
        every = range(self.sockets * self.cores)
        if self.interleaved:
            return [cpu for cpu in every if cpu % self.sockets == socket]
        return [cpu for cpu in every if cpu // self.cores == socket]

    def gpu_xml(self, gpu: int) -> str:
        domain, bus = self.places[gpu]
        below = f'bridge_pci="{domain:04x}:[{bus + 1:02x}-{bus + 1:02x}]"'
        return (
            f'<object type="Bridge" bridge_type="0-1" depth="0" {below}>\n'
            f'<object type="Bridge" bridge_type="1-1" depth="1" {below} '
            f'pci_busid="{domain:04x}:{bus:02x}:01.0" pci_type="0604 [8086:352a] [0000:0000] 00">\n'
            f'<object type="PCIDev" pci_busid="{self.bus_id(gpu)}" '
            'pci_type="0302 [10de:2330] [0000:0000] a1"/>\n</object>\n</object>\n'
        )

    def socket_xml(self, socket: int) -> str:
        cpus, nodes = self.cpus(socket), [socket]
        inside = cpu_object("NUMANode", socket, cpus, nodes, "")
        for cpu in cpus:
            inside += cpu_object("Core", cpu, [cpu], nodes, cpu_object("PU", cpu, [cpu], nodes, ""))
        for gpu, home in enumerate(self.gpu_sockets):
            inside += self.gpu_xml(gpu) if home == socket else ""
        return cpu_object("Package", socket, cpus, nodes, inside)

    def xml(self) -> str:
        sockets = list(range(self.sockets))
        inside = "".join(map(self.socket_xml, sockets))
        machine = cpu_object("Machine", 0, list(range(self.sockets * self.cores)), sockets, inside)
        return f'<?xml version="1.0"?>\n<topology version="2.0">\n{machine}</topology>\n'


def cpu_object(kind: str, index: int, cpus: list[int], nodes: list[int], inside: str) -> str:
    sets = ""
    for name, members in (("cpuset", cpus), ("nodeset", nodes)):
        mask = sum(1 << member for member in members)
        sets += f' {name}="{mask:#010x}" complete_{name}="{mask:#010x}"'
    return f'<object type="{kind}" os_index="{index}"{sets}>\n{inside}</object>\n'


def choose_faults(dice: random.Random, gpus: int) -> list[Fault]:
    """Each on a part of its own, and none where a broken node would hide it."""
    hosts = [f"sim{number + 1}" for number in range(NODES)]
    faults = []
    if dice.random() < 0.2:
        host = hosts.pop(dice.randrange(NODES))
        faults.append(Fault(host, None, *dice.choice(list(NODE_FAULTS.items()))))
    count = dice.randint(0, 1) if faults else dice.choice([0, 1, 2, 2, 3, 3, 3])
    parts = dice.sample([(host, gpu) for host in hosts for gpu in range(gpus)], count)
    for (host, gpu), (what, cause) in zip(parts, dice.sample(list(GPU_FAULTS.items()), count)):
        faults.append(Fault(host, gpu, what, cause))
    return faults


@pytest.mark.parametrize("seed", SEEDS)
def test_exactly_the_planted_causes(seed: int, tmp_path: Path) -> None:
    dice = random.Random(seed)
    machine = Machine(dice)
    gpus = len(machine.places)
    faults = choose_faults(dice, gpus)
    topology = tmp_path / "machine.xml"
    topology.write_text(machine.xml())
    cluster = (
        f"--nodes {NODES} --topology {topology} --gpu {dice.choice(['h100', 'a100', 'v100'])} "
        f"--memory 8 --ranks-per-node {dice.choice([1, 2, gpus])} "
    ) + " ".join(fault.option for fault in faults)

    result = simulate(cluster, "--expect-gpus", gpus)

    planted = [fault for fault in faults if fault.cause]
    broken_hosts = {fault.host for fault in planted if fault.gpu is None}
    expected = {
        (fault.cause, fault.host, None if fault.gpu is None else machine.bus_id(fault.gpu))
        for fault in planted
    }
    found = {
        (alarm["id"], alarm["host"], None if alarm["host"] in broken_hosts else alarm["gpu"])
        for alarm in result.alarms
    }
    assert found == expected, cluster
    assert (result.verdict == "pass") == (not planted), cluster
