import ctypes
import faulthandler
import gc

import pytest

import pbs_kernel as kernel
from mom import Mom


def pytest_configure(config):
    config.addinivalue_line("markers", "more: left out of the default run, for time")
    config.addinivalue_line("markers", "more_on_v1: in the default run on cgroup v2 only")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("more_on_v1") and not kernel.V2:
            item.add_marker(pytest.mark.more)


@pytest.fixture(scope="session")
def guest():
    faulthandler.disable()  # libraries crash on purpose here
    kernel.prepare_guest()
    # Each event is a fork of this process, and would otherwise load the library anew, and copy the
    # pages that the collector visits.
    ctypes.CDLL(kernel.LIBRARY)
    gc.freeze()


@pytest.fixture
def mom(guest, tmp_path):
    player = Mom(tmp_path / "pbs")
    yield player
    player.close()
