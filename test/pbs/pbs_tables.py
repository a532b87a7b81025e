"""Configurations, and what OpenPBS's own hook was seen to do with them on cgroup v1.

The host had 2 sockets x 2 cores x 2 threads. Rows that differ from the stock hook say so.
"""
import copy
from collections import namedtuple

MB = 1 << 20

# The settings of the file that OpenPBS installs.
SHIPPED = {
    "cgroup_prefix": "pbs_jobs", "exclude_vntypes": ["no_cgroups"], "periodic_resc_update": True,
    "online_offlined_nodes": True,
    "cgroup": {
        "cpuacct": {"enabled": True},
        "cpuset": {"enabled": True, "exclude_cpus": [], "mem_fences": False},
        "devices": {"enabled": False, "allow": ["b *:* rwm", "c *:* rwm"]},
        "memory": {"enabled": True, "default": "256MB", "reserve_amount": "1GB"},
        "memsw": {"enabled": False, "default": "0B", "reserve_amount": "64MB",
                  "enforce_default": True, "manage_cgswap": False},
    },
}
# The style of files from before memsw.default meant swap.
OLDER = {
    "cgroup_prefix": "pbspro", "exclude_hosts": ["node001"], "periodic_resc_update": True,
    "cgroup": {
        "cpuacct": {"enabled": True},
        "cpuset": {"enabled": True, "exclude_vntypes": ["green_node"]},
        "devices": {"enabled": False, "allow": [
            "b *:* rwm", "c *:* rwm", ["mic/scif", "rwm"], ["nvidiactl", "rwm", "*"]]},
        "memory": {"enabled": True, "default": "256MB", "reserve_percent": "0",
                   "reserve_amount": "1GB"},
        "memsw": {"enabled": True, "default": "256MB", "reserve_percent": "0",
                  "reserve_amount": "1GB"},
    },
}


def changed(config=SHIPPED, **changes):
    """A copy. A dictionary among the changes updates that section of "cgroup"."""
    result = copy.deepcopy(config)
    for key, value in changes.items():
        if isinstance(value, dict):
            result["cgroup"].setdefault(key, {}).update(value)
        else:
            result[key] = value
    return result


ON = {"enabled": True}
MEMSW = changed(memsw=ON)
RESERVES = changed(MEMSW, memory={"reserve_percent": 10, "reserve_amount": "512MB"},
                   memsw={"reserve_percent": 25})
NUMA = changed(MEMSW, vnode_per_numa_node=True, cpuset={"mem_fences": True})
THREADS = changed(use_hyperthreads=True, cpu=ON)
CORES = changed(THREADS, use_hyperthreads="host in: node*", ncpus_are_cores="vntype not in: x",
                cpu={"enforce_per_period_quota": True})

# `memsw` is memory and swap together. None is no limit, and ALL is the host's memory for jobs.
Row = namedtuple("Row", "select cpus mems memory memsw soft shares quota exec_vnode",
                 defaults=(None,) * 5)
ALL = "all"

# The rows of one entry run together, and start in this order.
JOBS = {
    "shipped": (SHIPPED, [
        Row("ncpus=1", "0", "0-1", 256 * MB),
        Row("ncpus=2:mem=300mb", "4,6", "0-1", 300 * MB),
        Row("ncpus=1:mem=200mb:vmem=400mb", "2", "0-1", 200 * MB)]),
    "over both nodes": (SHIPPED, [
        Row("ncpus=3:mem=50mb", "0,2,4", "0-1", 50 * MB),
        Row("ncpus=0:mem=100mb", "0-7", "0-1", 100 * MB)]),
    "memsw": (MEMSW, [
        Row("ncpus=1:mem=50mb", "0", "0-1", 50 * MB, 50 * MB),
        Row("ncpus=1:mem=200mb:vmem=400mb", "4", "0-1", 200 * MB, 400 * MB),
        Row("ncpus=1:vmem=500mb", "2", "0-1", 256 * MB, 500 * MB)]),
    # The stock hook keeps the first two to 200 MB.
    "soft limit": (changed(MEMSW, memory={"soft_limit": True}, memsw={"default": "100MB"}), [
        Row("ncpus=1:mem=200mb", "0", "0-1", 300 * MB, 300 * MB, 200 * MB),
        Row("ncpus=1:mem=200mb:vmem=400mb", "4", "0-1", 400 * MB, 400 * MB, 200 * MB),
        Row("ncpus=1", "2", "0-1", 356 * MB, 356 * MB, 256 * MB)]),
    "no default": (changed(RESERVES, memory={"enforce_default": False},
                           cpuset={"mem_fences": True}), [
        Row("ncpus=1", "0", "0-1", ALL, ALL),
        Row("ncpus=1:mem=1000000000b", "4", "1", 999997440, 999997440)]),
    "threads": (THREADS, [
        Row("ncpus=1", "0", "0-1", 256 * MB, shares=1000),
        Row("ncpus=3", "4-6", "0-1", 256 * MB, shares=3000),
        Row("ncpus=0:mem=100mb", "0-7", "0-1", 100 * MB, shares=2, quota=20600)]),
    "cores": (CORES, [
        Row("ncpus=1", "0-1", "0-1", 256 * MB, shares=2000, quota=206000),
        Row("ncpus=2", "4-7", "0-1", 256 * MB, shares=4000, quota=412000)]),
    # At its first start-up the stock hook gives these swap that is reserved.
    "older file": (OLDER, [
        Row("ncpus=1:mem=300mb", "0", "0", 300 * MB, 300 * MB),
        Row("ncpus=1", "4", "1", 256 * MB, 256 * MB)]),
}
NUMA_JOBS = {
    "a split chunk": (NUMA, [
        Row("ncpus=3:mem=300mb", "0,2,4", "0-1", 300 * MB, 300 * MB,
            exec_vnode="(node1[0]:mem=307200kb:ncpus=2+node1[1]:ncpus=1)"),
        Row("ncpus=1:mem=200mb", "6", "1", 200 * MB, 200 * MB,
            exec_vnode="(node1[1]:ncpus=1:mem=204800kb)")]),
    "a chunk on each vnode": (NUMA, [
        Row("ncpus=1:mem=100mb:vnode=node1[0]+ncpus=1:mem=100mb:vnode=node1[1]", "0,4", "0-1",
            200 * MB, 200 * MB,
            exec_vnode="(node1[0]:ncpus=1:mem=102400kb)+(node1[1]:ncpus=1:mem=102400kb)")]),
}


def exec_vnode(row):
    return row.exec_vnode or f"(node1:{row.select})"
