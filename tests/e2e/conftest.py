from contextlib import ExitStack
from typing import Any, Iterator

import pytest

from lab import Lab, StartLab


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "threads: runs several threads, so it is run under TSan too")
    config.addinivalue_line("markers", "unsanitized(reason): left out under ASan and UBSan")


@pytest.fixture(scope="module")
def lab() -> Iterator[Lab]:
    """Two nodes of four GPUs, shared by a module's tests, which must leave it as they found it."""
    shared = Lab()
    yield shared
    shared.stop()


@pytest.fixture
def start_lab() -> Iterator[StartLab]:
    """Takes the arguments of Lab, and gives a cluster that lasts for one test."""
    with ExitStack() as stack:

        def start(**settings: Any) -> Lab:
            own = Lab(**settings)
            stack.callback(own.stop)
            return own

        yield start
