"""Small machines as hwloc XML."""

from typing import Iterable, Sequence


def mask(numbers: Iterable[int]) -> str:
    bits = sum(1 << number for number in numbers)
    assert bits < 1 << 32, "hwloc writes longer masks in several words"
    return f"0x{bits:08x}"


def element(kind: str, index: int, cpus: Iterable[int], nodes: Iterable[int],
            inner: str = "") -> str:
    cpuset, nodeset = mask(cpus), mask(nodes)
    return (f'<object type="{kind}" os_index="{index}" cpuset="{cpuset}" '
            f'complete_cpuset="{cpuset}" nodeset="{nodeset}" complete_nodeset="{nodeset}">\n'
            f"{inner}</object>\n")


def gpu_element(bus: int) -> str:
    return (f'<object type="Bridge" bridge_type="0-1" depth="0" '
            f'bridge_pci="0000:[{bus:02x}-{bus:02x}]">\n'
            f'<object type="PCIDev" pci_busid="0000:{bus:02x}:00.0" '
            f'pci_type="0302 [10de:2330] [10de:16c1] a1"/>\n</object>\n')


def machine_xml(cores: int, threads: int, gpus: Sequence[int]) -> str:
    """Two sockets of `cores` each, numbered as Linux does. `gpus` has each GPU's socket."""
    def cpus_of(core_numbers: Iterable[int]) -> list[int]:
        return [core + 2 * cores * thread for core in core_numbers for thread in range(threads)]

    sockets = ""
    for socket in range(2):
        own = range(socket * cores, (socket + 1) * cores)
        inner = element("NUMANode", socket, cpus_of(own), [socket])
        for core in own:
            units = "".join(element("PU", cpu, [cpu], [socket]) for cpu in cpus_of([core]))
            inner += element("Core", core, cpus_of([core]), [socket], units)
        inner += "".join(gpu_element(1 + gpu) for gpu, at in enumerate(gpus) if at == socket)
        sockets += element("Package", socket, cpus_of(own), [socket], inner)
    machine = element("Machine", 0, cpus_of(range(2 * cores)), [0, 1], sockets)
    return ('<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
            f'<topology version="2.0">\n{machine}</topology>\n')


def cpu_set(listed: str) -> set[int]:
    ranges = [[int(end) for end in part.split("-")] for part in listed.split(",") if part]
    return {cpu for ends in ranges for cpu in range(ends[0], ends[-1] + 1)}
