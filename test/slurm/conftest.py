"""Every scenario runs under our plugin, and unless it is marked otherwise under the stock one.

The runs under the stock plugin show what to expect, and are left out of the default run.
"""
import pytest

from cluster import Cluster, run
from site_files import RELEASE, V2, Site


def pytest_generate_tests(metafunc):
    if "plugin" in metafunc.fixturenames:
        marked = metafunc.definition.get_closest_marker
        ours = pytest.param("ours", marks=[pytest.mark.more] if marked("more_on_v1") and not V2
                            else [])
        stock = pytest.param("stock", marks=pytest.mark.more)
        metafunc.parametrize("plugin", [ours] if marked("ours_only") else [ours, stock])


def site_of(item):
    marker = item.get_closest_marker("site")
    ours = item.callspec.params["plugin"] == "ours"
    return Site(**{"ours": ours, **(marker.kwargs if marker else {})})


def pytest_collection_modifyitems(items):
    # Each change of configuration restarts daemons.
    items.sort(key=lambda item: (site_of(item).controller_conf(), repr(site_of(item))))
    for item in items:
        for marker in item.iter_markers("needs"):
            if reason := unmet(**marker.kwargs):
                item.add_marker(pytest.mark.skip(reason=reason))


def unmet(v1=False, v2=False, since=(0, 0), before=(99, 0)):
    if v1 and V2 or v2 and not V2:
        return f"needs cgroup {'v1' if v1 else 'v2'}"
    if RELEASE < since:
        return "needs Slurm {}.{:02} or later".format(*since)
    if RELEASE >= before:
        return "needs a Slurm before {}.{:02}".format(*before)
    return None


@pytest.fixture(scope="session")
def daemons():
    cluster = Cluster()
    yield cluster
    cluster.stop()
    run("systemctl", "stop", "slurmctld")


@pytest.fixture
def cluster(request, daemons, plugin):
    """A cluster with the scenario's site. Under our plugin no scenario may leave a cgroup."""
    try:
        daemons.use(site_of(request.node))
        yield daemons
        left = daemons.settle()
    finally:
        print(daemons.log())
    assert not site_of(request.node).ours or left == []
