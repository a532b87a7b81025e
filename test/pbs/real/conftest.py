import os
import shutil

import pytest

from pbs_cluster import HOMES
from pbs_site import Site


@pytest.fixture(scope="session")
def cluster():
    if "CGP_TEST_OPENPBS" not in os.environ:
        pytest.skip("needs an OpenPBS installation: test/run --with openpbs=DIR")
    site = Site().start()
    site.qmgr("set hook pbs_cgroups freq=15")
    site.install()
    site.schedule_on("vmem", "ngpus", "hpmem")
    yield site
    for node in site.moms():
        shutil.copytree(HOMES[node] / "mom_logs", f"{os.environ['CGP_TEST_OUTPUT']}/{node}",
                        dirs_exist_ok=True, copy_function=shutil.copyfile)


@pytest.fixture
def site(cluster):
    yield cluster
    cluster.drain()
