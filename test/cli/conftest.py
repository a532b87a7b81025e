import os
import subprocess

import pytest
from tool import LOAD, MODE, cgplugin, data, proceed, uproot


@pytest.fixture
def guest():
    if MODE is None:
        pytest.skip("it changes cgroups, so it runs only in a guest: use test/run cli")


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
    for found in data("ls", "--depth", "0")["jobs"]:
        if found["scheduler"] == "manual":
            cgplugin("destroy", found["cgroup"])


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
