"""Holds the include graph of src/ to the layers that docs/architecture.md describes."""

import posixpath
import re
from pathlib import Path
from typing import Iterator, Mapping

import pytest

from harness import ROOT

# A folder includes itself and the folders of earlier rows. The files directly in src/ come last.
ROWS = [
    ["base"],
    ["model"],
    ["host", "runtime", "analysis"],
    ["device", "report"],
    ["placement"],
    ["checks"],
    ["app"],
    [""],
]
ROW_OF = {folder: number for number, row in enumerate(ROWS) for folder in row}

# Judging and rendering depend on the record alone, so a saved run gives what the live one gave.
RECORD_ONLY = {"analysis", "report"}
MEASURING = {"host", "runtime", "device"}

# Headers that only one folder may include.
CONFINED = {
    r"(cuda|cublas|nccl|nvml)[^/]*\.h|device/nvidia/.*": "device",
    r"mpi(-ext)?\.h": "runtime/mpi",
}

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"]+)', re.MULTILINE)

# The text of each file, by its path under src/.
Tree = Mapping[str, str]


def layer_of(path: str) -> str:
    return path.partition("/")[0] if "/" in path else ""


def sub_folder_of(path: str) -> str:
    """Gives checks/gpu for a file anywhere under it, and nothing for one directly in checks."""
    parts = path.split("/")
    return "/".join(parts[:2]) if len(parts) > 2 else ""


def includes(tree: Tree) -> Iterator[tuple[str, str]]:
    """Each file with each header, which is looked for beside the file first, as a compiler does."""
    for path, text in sorted(tree.items()):
        for bracket, name in INCLUDE.findall(text):
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            found_beside = bracket == '"' and beside in tree
            yield path, beside if found_beside else posixpath.normpath(name).removeprefix("src/")


def may_include(layer: str, other: str) -> bool:
    if layer in RECORD_ONLY and other in MEASURING:
        return False
    return other == layer or ROW_OF[other] < ROW_OF[layer]


def cycles(tree: Tree) -> Iterator[str]:
    """Each include that is part of a cycle between the sub-folders of one layer."""
    crossings = [
        (path, header, sub_folder_of(path), sub_folder_of(header))
        for path, header in includes(tree)
        if header in tree and layer_of(path) == layer_of(header)
    ]
    edges = {(start, end) for _, _, start, end in crossings if start and end and start != end}
    reachable = set(edges)
    while longer := {(a, d) for a, b in reachable for c, d in edges if b == c} - reachable:
        reachable |= longer
    for path, header, start, end in crossings:
        if (start, end) in edges and (end, start) in reachable:
            yield f"{path} includes {header}: a cycle, as {end} depends on {start}"


def violations(tree: Tree) -> Iterator[str]:
    for folder in sorted({layer_of(path) for path in tree} - ROW_OF.keys()):
        yield f"{folder}/ is in no layer"
    for path, header in includes(tree):
        layer, other = layer_of(path), layer_of(header)
        if header in tree and {layer, other} <= ROW_OF.keys() and not may_include(layer, other):
            yield f"{path} includes {header}: {layer} may not depend on {other or 'src'}"
        for pattern, home in CONFINED.items():
            if re.fullmatch(pattern, header) and not path.startswith(f"{home}/"):
                yield f"{path} includes {header}: only {home} may"
    yield from cycles(tree)


def read_tree(folder: Path) -> Tree:
    return {
        path.relative_to(folder).as_posix(): path.read_text()
        for path in folder.rglob("*")
        if path.suffix in (".c", ".h")
    }


def test_the_sources_keep_to_their_layers() -> None:
    tree = read_tree(ROOT / "src")
    assert {layer_of(path) for path in tree} >= ROW_OF.keys()
    found = list(violations(tree))
    assert not found, "\n".join(["", *found])


def made_up(*lines: str) -> Tree:
    """Each line is a file and what it includes. A "quoted" header with a folder is made too."""
    tree: dict[str, str] = {}
    for path, *headers in map(str.split, lines):
        tree[path] = "".join(f"#include {header}\n" for header in headers)
        for header in headers:
            if re.fullmatch(r'"\w+/.*"', header):
                tree.setdefault(header.strip('"'), "")
    return tree


def test_a_sound_tree_passes() -> None:
    tree = made_up(
        'main.c "app/run.h"',
        'app/run.c "report/text.h" "checks/table.h" <stdio.h>',
        'report/text.c "analysis/engine/verdict.h" "base/text.h"',
        'checks/table.c "checks/gpu/sm.h" "checks/link/nccl.h"',
        'checks/gpu/sm.c "checks/table.h" "device/ops.h"',
        'checks/link/nccl.c "checks/gpu/sm.h" "nccl.h"',
        'device/ops.c "device/nvidia/cuda.h" <cuda.h>',
        "runtime/mpi/world.c <mpi.h>",
    )
    assert list(violations(tree)) == []


@pytest.mark.parametrize(
    "line, complaint",
    [
        ('base/a.c "model/b.h"', "base may not depend on model"),
        ('host/a.c "runtime/b.h"', "host may not depend on runtime"),
        ('report/a.c "host/b.h"', "report may not depend on host"),
        ('report/html/a.c "runtime/b.h"', "report may not depend on runtime"),
        ('util/a.c "base/b.h"', "util/ is in no layer"),
        ("checks/a.c <cuda.h>", "only device may"),
        ('host/a.c "nvml.h"', "only device may"),
        ("checks/a.c <cublasLt.h>", "only device may"),
        ('checks/a.c "device/nvidia/b.h"', "only device may"),
        ("runtime/a.c <mpi.h>", "only runtime/mpi may"),
    ],
)
def test_each_rule_can_fail(line: str, complaint: str) -> None:
    (found,) = violations(made_up(line))
    assert found.endswith(complaint)


def test_a_relative_path_hides_nothing() -> None:
    (found,) = violations(made_up('base/a.c "../app/b.h"', "app/b.h"))
    assert found.endswith("base may not depend on app")


def test_a_cycle_of_sub_folders_is_named_by_its_includes() -> None:
    tree = made_up(
        'checks/gpu/a.c "checks/link/b.h"',
        'checks/link/b.c "checks/monitor/c.h"',
        'checks/monitor/c.c "checks/gpu/a.h"',
        'checks/host/d.c "checks/gpu/a.h"',
    )
    culprits = [found.split()[0] for found in violations(tree)]
    assert culprits == ["checks/gpu/a.c", "checks/link/b.c", "checks/monitor/c.c"]
