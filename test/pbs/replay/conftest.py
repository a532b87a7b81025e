import faulthandler

import pytest

import pbs_kernel
from mom import Mom


@pytest.fixture(scope="session")
def guest():
    faulthandler.disable()  # libraries crash on purpose here
    pbs_kernel.prepare_guest()


@pytest.fixture
def mom(guest, tmp_path):
    player = Mom(tmp_path / "pbs")
    yield player
    player.close()
