"""Each family of memory-patterns runs whole, as it does on a real GPU.

The check shortens its families on a GPU of under 1 GiB, which simulated ones are. This one has
1 GiB, nearly all of it reserved, and the stand-in lists every pass that it is given.
"""

from typing import NamedTuple, Optional, Union

import pytest

from harness import simulate

ONES = 2**64 - 1


class Pattern(NamedTuple):
    kind: str
    base: int
    step: int
    flip: int


class Sweep(NamedTuple):
    first_word: int
    words: int
    descending: bool
    verified: Optional[Pattern]
    written: Optional[Pattern]


# A number is a pause, in seconds.
Trace = list[Union[Sweep, float]]


def parse_pattern(text: str) -> Optional[Pattern]:
    kind, *numbers = text.split(",")
    return Pattern(kind, *(int(number, 16) for number in numbers)) if numbers else None


@pytest.fixture(scope="module")
def trace() -> Trace:
    run = simulate(
        "--nodes 1 --gpus-per-node 1 --memory 1024 --fault all:reserved=99.7 "
        "--fault all:trace-sweeps",
        "--only",
        "memory-patterns",
    )
    assert run.gpus[0]["checks"]["memory-patterns"]["outcome"] == "passed"
    events: Trace = []
    for name, *fields in (line.split(" ") for line in run.stderr.splitlines()):
        if name == "idle":
            events.append(float(fields[0]))
        elif name == "sweep":
            first, words, direction, verified, written = fields
            patterns = parse_pattern(verified), parse_pattern(written)
            events.append(Sweep(int(first), int(words), direction == "down", *patterns))
    return events


@pytest.fixture(scope="module")
def sweeps(trace: Trace) -> list[Sweep]:
    return [event for event in trace if isinstance(event, Sweep)]


@pytest.fixture(scope="module")
def whole(sweeps: list[Sweep]) -> list[Sweep]:
    """The passes over all of the memory."""
    return [sweep for sweep in sweeps if sweep.words == sweeps[0].words]


@pytest.fixture(scope="module")
def verified(whole: list[Sweep]) -> set[Pattern]:
    return {sweep.verified for sweep in whole if sweep.verified}


def test_whatever_is_written_is_verified(whole: list[Sweep]) -> None:
    assert [sweep.verified for sweep in whole[1:]] == [sweep.written for sweep in whole[:-1]]
    assert whole[-1].verified and not whole[-1].written


def test_a_one_and_a_zero_walk_through_every_bit(verified: set[Pattern]) -> None:
    walks = {
        Pattern("linear", 0x100000001 << bit, 0, flip) for bit in range(32) for flip in (0, ONES)
    }
    assert walks <= verified


def test_four_values_are_inverted_upward_and_restored_downward(whole: list[Sweep]) -> None:
    turns = [(up, down) for up, down in zip(whole, whole[1:]) if down.descending]
    assert len({down.written for _, down in turns}) == 4
    for up, down in turns:
        assert down.written and not up.descending
        assert (up.verified, up.written) == (down.written, down.written._replace(flip=ONES))


def test_modulo_takes_every_remainder(verified: set[Pattern]) -> None:
    assert {pattern.step for pattern in verified if pattern.kind == "modulo"} == set(range(20))


def test_four_random_patterns_come_with_their_inverses(verified: set[Pattern]) -> None:
    random = {pattern for pattern in verified if pattern.kind == "random"}
    assert len(random) == 8
    assert {pattern._replace(flip=pattern.flip ^ ONES) for pattern in random} == random


def test_blocks_are_moved_twice_each_way(sweeps: list[Sweep]) -> None:
    half = sweeps[0].words // 2
    moves = [sweep for sweep in sweeps if sweep.words == half and sweep.written]
    assert [move.first_word for move in moves] == [half, 0, half, 0]
    for move in moves:
        assert move.written and move.verified
        shift = (half - 2 * move.first_word) * move.written.step
        assert move.verified.base == (move.written.base + shift) & ONES != move.written.base


def test_zeros_and_ones_are_each_left_for_three_seconds(trace: Trace) -> None:
    held: dict[Optional[Pattern], float] = {}
    seconds = 0.0
    for event in trace:
        if not isinstance(event, Sweep):
            seconds += event
        elif seconds:
            held[event.verified], seconds = round(seconds, 3), 0
    assert held == {Pattern("linear", 0, 0, flip): 3 for flip in (0, ONES)}
