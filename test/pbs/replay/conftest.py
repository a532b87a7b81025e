import ctypes
import faulthandler
import gc

import pytest
from default_run import pytest_collection_modifyitems, pytest_configure  # noqa: F401

import pbs_kernel as kernel
from mom import Mom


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
