import os
import subprocess

import pytest
from default_run import pytest_collection_modifyitems, pytest_configure  # noqa: F401
from tool import LOAD, MODE, cgplugin, data, proceed, uproot


@pytest.fixture(scope="session")
def guest():
    if MODE is None:
        pytest.skip("it changes cgroups, so it runs only in a guest: use test/run cli")
    # While a group uses the memory probe, other commands need not load it, which is slow.
    cgplugin("create", "--root", "/probe", "user")
    yield
    cgplugin("destroy", "--root", "/probe", "user")


@pytest.fixture
def start(guest):
    """Starts processes that end with the test."""
    started = []

    def start_one(*words, **options):
        process = subprocess.Popen([*map(str, words)], stdin=subprocess.PIPE,
                                   stdout=subprocess.PIPE, text=True, **options)
        started.append(process)
        return process

    yield start_one
    for process in started:
        process.terminate()
        process.stdin.close()
        process.wait(120)
        process.stdout.close()


@pytest.fixture
def job(start):
    """Makes a group with `create`, and starts a load in it that has said "ready"."""
    def make(name, *limits, load="", **options):
        cgplugin("create", name, *limits)
        process = start(LOAD, "input", *load.split(), "ready", "pause", **options)
        cgplugin("attach", name, process.pid)
        proceed(process)
        return process

    yield make
    swept = data("sweep", "--keep-none", "--grace", "0")["orphans"]
    assert [group for group in swept if group["result"] != "removed"] == []


@pytest.fixture
def roots(guest):
    """Takes the cgroups that are to be removed after the test. Name it before `start`."""
    paths = []
    yield paths
    for path in paths:
        uproot(path)


@pytest.fixture
def swap(guest):
    subprocess.run("fallocate -l 128M /scratch/swap && "
                   "chmod 600 /scratch/swap && mkswap -q /scratch/swap && swapon /scratch/swap",
                   shell=True, check=True)
    yield
    subprocess.run(["swapoff", "/scratch/swap"], check=True)
    os.unlink("/scratch/swap")
