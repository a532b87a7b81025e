"""The figures that Slurm shows, and our record of each step."""
import json

import pytest

from cluster import WORK, read, run, sbatch, wait_for
from site_files import ETC, LOGS, RECORDS, STRICT_OPTIONS

MIB = 1 << 20
# Each load, and the most memory of its own that it has, in MiB.
LOADS = {"thp 200M": 200, "spike 300M": 300, "write cache.$SLURM_JOB_ID 400M": 0}


def near(size, mib):
    return abs(int(size) - mib * MIB) <= max(mib / 10, 16) * MIB


def max_rss_after(*loads):
    jobs = [sbatch(f"exec load {load} ready pause", "--mem=600") for load in loads]
    for job in jobs:
        job.expect("ready")
    sizes = [int(job.sstat("batch", "MaxRSS")[0]) for job in jobs]
    for cache in WORK.glob("cache.*"):
        cache.unlink()
    return sizes


def test_max_rss_is_right_for_huge_pages_a_spike_and_file_cache(cluster):
    sizes = max_rss_after(*LOADS)
    right = [near(size, mib) for size, mib in zip(sizes, LOADS.values())]
    print("MaxRSS in KiB:", [size // 1024 for size in sizes])
    assert all(right) == cluster.ours


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.site(options={"max_rss": "charged"})
def test_max_rss_includes_file_cache_on_request(cluster):
    assert near(max_rss_after("write cache.1 200M")[0], 200)


@pytest.mark.ours_only
@pytest.mark.site(options=STRICT_OPTIONS)
def test_each_step_is_recorded_with_its_final_figures_and_verdict(cluster):
    job = sbatch("srun --mem=60 load anon 200M; exec load spike 100M", "--mem=200")

    def both_records():
        found = {record["step"]: record for record in map(json.loads, read(RECORDS).splitlines())
                 if record["job_id"] == job.id}
        return found if len(found) == 2 else None

    records = wait_for(both_records, "the records")
    assert records["0"]["verdict"] == "oom_limit" and records["0"]["stats"]["oom_kills"] >= 1
    batch = records["batch"]
    assert (batch["verdict"], batch["uid"], batch["node"]) == ("ok", 1000, "node1")
    assert near(batch["stats"]["memory_own_peak_bytes"], 100) and not batch["orphaned"]


@pytest.fixture
def database():
    if run("which", "slurmdbd", "mariadbd", check=False).returncode != 0:
        pytest.skip("this guest has no slurmdbd and MariaDB")
    run("systemctl", "start", "mariadb")
    run("mariadb", "-e", "create user if not exists slurm@localhost identified by 'test';"
        "grant all on slurm_acct_db.* to slurm@localhost")
    (ETC / "slurmdbd.conf").write_text(
        "DbdHost=localhost\nSlurmUser=slurm\nStorageType=accounting_storage/mysql\n"
        f"StorageUser=slurm\nStoragePass=test\nLogFile={LOGS}/slurmdbd.log\n")
    (ETC / "slurmdbd.conf").chmod(0o600)
    run("chown", "slurm", ETC / "slurmdbd.conf")
    run("systemctl", "start", "slurmdbd")
    wait_for(lambda: ":6819" in run("ss", "-ltn").stdout, "slurmdbd")


@pytest.mark.more
@pytest.mark.site(slurm={"AccountingStorageType": "accounting_storage/slurmdbd"})
def test_sacct_keeps_the_peak_of_a_step_that_ended_between_polls(daemons, database, cluster):
    job = sbatch("srun load spike 300M burn 1.2; srun --mem=60 load anon 200M; true", "--mem=600")
    job.wait()

    def steps():
        lines = run("sacct", "-nP", "--noconvert", f"-j{job.id}", "-oJobID,State,MaxRSS,UserCPU")
        rows = {row[0]: row[1:] for row in (line.split("|") for line in lines.stdout.splitlines())}
        return rows if rows.get(f"{job.id}.1", ["RUNNING"])[0] != "RUNNING" else None

    rows = wait_for(steps, "sacct")
    state, rss, cpu = rows[f"{job.id}.0"]
    assert state == "COMPLETED" and cpu >= "00:01" and rows[f"{job.id}.1"][0] == "OUT_OF_MEMORY"
    assert near(rss or 0, 300) == cluster.ours
