"""The marks that keep a test out of the default run. A conftest.py imports these two hooks."""
import os

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "more: left out of the default run, for time")
    config.addinivalue_line("markers", "more_on_v1: in the default run on cgroup v2 only")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("more_on_v1") and os.environ.get("CGP_GUEST_MODE") != "v2":
            item.add_marker(pytest.mark.more)
