import os
import stat
from pathlib import Path

import logins
import pbs_hardware
import pytest
from default_run import pytest_collection_modifyitems, pytest_configure  # noqa: F401

pytest.register_assert_rewrite("gridengine_cell")
from gridengine_cell import Cell, run  # noqa: E402


@pytest.fixture(scope="session")
def running_cell():
    return Cell()


@pytest.fixture
def cell(running_cell):
    """Every test also proves that its jobs leave nothing."""
    running_cell.configure()
    try:
        yield running_cell
        running_cell.await_nothing_left()
    finally:
        running_cell.tidy()


@pytest.fixture
def gpus(cell, tmp_path):
    """Two of AMD's, whose device nodes have no driver behind them."""
    pbs_hardware.amd(tmp_path, [0, 0])
    Path("/dev/dri").mkdir(exist_ok=True)
    nodes = {"/dev/kfd": (241, 0), "/dev/dri/renderD128": (226, 128),
             "/dev/dri/renderD129": (226, 129)}
    for path, numbers in nodes.items():
        os.mknod(path, stat.S_IFCHR, os.makedev(*numbers))
        os.chmod(path, 0o666)
    run("mount", "--bind", tmp_path / "sys/class", "/sys/class")
    run("qconf", "-mattr", "exechost", "complex_values", "gpu=2", "node1")
    yield
    run("umount", "--lazy", "/sys/class")
    for path in nodes:
        os.unlink(path)


@pytest.fixture
def sshd():
    server = logins.Sshd()
    server.stack(before=[logins.ACCOUNT], after=[logins.SESSION])
    yield server
    server.close()


@pytest.fixture(scope="session")
def second_host(running_cell):
    """One with one slot and the stock shepherd, in namespaces."""
    with open("/etc/hosts", "a") as hosts:
        hosts.write("198.51.100.2 node2\n")
    run("sh", "-ec", """
        modprobe veth; ip netns add node2; ip link add to-node2 type veth peer name eth0 netns node2
        ip address add 198.51.100.1/24 dev to-node2; ip link set to-node2 up
        ip route add 198.51.100.2 dev to-node2 src 192.0.2.1
        ip -n node2 address add 198.51.100.2/24 dev eth0
        ip -n node2 link set lo up; ip -n node2 link set eth0 up
        ip -n node2 route add 192.0.2.1 via 198.51.100.1""")
    run("qconf", "-ah", "node2")
    # The two hosts share their processes and files.
    running_cell.load("-Aconf", "node2", "gid_range 65300-65399\n")
    for key, value in ("slots", "1"), ("tmpdir", "/var/tmp"):
        run("qconf", "-mattr", "queue", key, value, "all.q@node2")
    run("qconf", "-aattr", "queue", "hostlist", "node2", "all.q")


@pytest.fixture
def node2(cell, second_host):
    """Its queue, which takes no jobs of other tests."""
    run("qmod", "-e", "all.q@node2")
    cell.start("execd", "ip", "netns", "exec", "node2", "unshare", "--uts", "sh", "-c",
               "hostname node2; exec $0", unit="execd2")
    yield "all.q@node2"
    cell.await_nothing_left()
    run("qmod", "-d", "all.q@node2")
    run("systemctl", "stop", "execd2")
