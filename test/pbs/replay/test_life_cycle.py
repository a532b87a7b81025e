"""Jobs from begin to end, and all that can go wrong in between."""
import copy
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import pbs_kernel as kernel
from frozen_disk import frozen_disk
from mom import RECORDED, UID, marked
from pbs_tables import MB, MEMSW, NUMA, SHIPPED, changed
from waiting import until

NOTE = "Hook pbs_cgroups: Unable to clean up one or more cgroups"
IMPATIENT = changed(kill_timeout=0.5, job_setup_timeout=0, online_nodes_min_delay=0)


def cpus(task):
    return kernel.status(task.pid, "Cpus_allowed_list")


def left_behind(mom, job):
    return kernel.groups_named(job) + [path for path in mom.home.rglob("*")
                                       if path.name in (job, f"{job}.env")]


@pytest.mark.parametrize("host", [*marked("more_on_v1", "node1"), "node2"])
def test_the_recording_plays_as_it_was_made(mom, host):
    mom.configure(NUMA)
    mom.server = {host: {"state": 0, "comment": None}}
    for record in copy.deepcopy([event for event in RECORDED if event["host"] == host]):
        job = record.get("job", {})
        job.update(stderr_file="", stdout_file="")
        if record["name"] == "EXECJOB_LAUNCH":
            task = mom.must(mom.play_launch(record, ""))
            assert kernel.group_of(task.pid) == f"/pbs_jobs.service/jobid/{job['id']}"
        elif record["name"] == "EXECJOB_ATTACH":
            mom.must(mom.play({**record, "pid": task.pid}))
        else:
            mom.must(mom.play(record))
        if record["name"] == "EXECJOB_END":
            assert not left_behind(mom, job["id"])
    assert [line for line in mom.log if "publishing" not in line] == []


@pytest.mark.more_on_v1
def test_the_recording_has_all_eleven_events():
    assert len({event["name"] for event in RECORDED}) == 11


@pytest.mark.more
def test_a_subjob_has_the_stock_files_and_its_daemon_dies_with_it(mom):
    mom.configure(SHIPPED)
    job = mom.begin("ncpus=2:mem=100mb", "7[3].srv.example.org")
    daemon = int(mom.launch(job, "load daemon pid ready pause; load pause").output.split()[1])
    record = json.loads((mom.data / job).read_text())
    assert (record["cpuset.cpus"], record["cpuset.mems"], record["mem"]) == (
        [0, 2], [0, 1], 100 * MB)
    mom.finish(job)
    assert not kernel.is_alive(daemon) and not left_behind(mom, job)


def test_attach_takes_the_users_processes_of_the_session(mom):
    mom.configure(SHIPPED)
    job = mom.begin("ncpus=1")
    start = f"setpriv --reuid {UID} load pid pause &"
    with subprocess.Popen(["sh", "-c", f"{start} {start} wait"], stdout=subprocess.PIPE,
                          start_new_session=True) as root_shell:
        pids = [int(root_shell.stdout.readline().split()[1]) for _ in range(2)]
        try:
            assert not mom.play({**mom.event("attach", job), "pid": root_shell.pid}).accepted
            mom.must(mom.play({**mom.event("attach", job), "pid": pids[0]}))
            inside = [kernel.group_of(pid).endswith(job) for pid in (*pids, root_shell.pid)]
            assert inside == [True, True, False]
        finally:
            os.killpg(root_shell.pid, 9)


@pytest.mark.more_on_v1
def test_a_resumed_job_shares_no_cpu_with_a_newer_one(mom):
    mom.configure(SHIPPED)
    first = mom.run("ncpus=2")
    mom.must(mom.fire("postsuspend", first.job))
    second, third = mom.run("ncpus=2"), mom.begin("ncpus=1")
    assert cpus(second) == cpus(first) == "0,2"
    assert not mom.fire("preresume", first.job).accepted
    mom.end(third)
    mom.must(mom.fire("preresume", first.job))
    assert cpus(first) == "4,6"


def test_resize_gives_back_cpus_and_kills_nothing(mom):
    mom.configure(MEMSW)
    task = mom.run("ncpus=4:mem=100mb", "load anon 20M ready pause")
    mom.must(mom.fire("resize", task.job, exec_vnode="(node1:ncpus=2:mem=50mb)"))
    assert (cpus(task), kernel.memory_limits(kernel.group_of(task.pid))[0]) == ("0,2", 50 * MB)
    mom.must(mom.fire("resize", task.job, exec_vnode="(node1:ncpus=1:mem=5mb)"))
    assert "resize failed" in mom.log[-1] and kernel.is_alive(task.pid)
    assert json.loads((mom.data / task.job).read_text())["mem"] == 50 * MB
    assert cpus(mom.run("ncpus=3")) == "2,4,6"


@pytest.mark.more_on_v1
def test_jobs_that_begin_at_once_get_cpus_of_their_own(mom):
    mom.configure(SHIPPED)
    jobs = [mom.queue("ncpus=1") for _ in range(5)]
    with ThreadPoolExecutor(5) as pool:
        answers = list(pool.map(lambda job: mom.fire("begin", job), jobs))
    assert sorted(json.loads((mom.data / job).read_text())["cpuset.cpus"]
                  for job, answer in zip(jobs, answers) if answer.accepted) == [[0], [2], [4], [6]]


@pytest.mark.parametrize("chunk, hold", [("ncpus=1:vmem=100mb", "u"), ("ncpus=4", None)])
@pytest.mark.more_on_v1
def test_a_refused_begin_leaves_nothing_and_harms_no_other_job(mom, chunk, hold):
    mom.configure(MEMSW)
    other = mom.run("ncpus=1")
    job = mom.queue(chunk)
    answer = mom.fire("begin", job)
    assert (answer.accepted, answer.rerun, answer.hold) == (False, True, hold)
    assert not left_behind(mom, job) and kernel.is_alive(other.pid)
    assert mom.server["node1"]["state"] == 0


@pytest.mark.more
def test_a_job_that_a_later_hook_refused_gives_way_to_the_next(mom):
    mom.configure(SHIPPED)
    running, waiting, refused = mom.run("ncpus=1"), mom.begin("ncpus=1"), mom.begin("ncpus=2")
    for job in running.job, refused:
        mom.job_file(job).unlink()
    following = mom.queue("ncpus=2")
    until(lambda: mom.fire("begin", following).accepted, "mom must have written its file", 60, 2)
    assert kernel.is_alive(running.pid) and kernel.groups_named(waiting)
    assert not left_behind(mom, refused)


@pytest.mark.more_on_v1
def test_attach_takes_no_process_from_another_job(mom):
    mom.configure(SHIPPED)
    task, other = mom.run("ncpus=1"), mom.begin("ncpus=1")
    answer = mom.play({**mom.event("attach", other), "pid": task.pid})
    assert "part of another job" in answer.message and kernel.group_of(task.pid).endswith(task.job)


@pytest.mark.more_on_v1
def test_attach_leaves_a_session_that_another_job_has_part_of(mom):
    mom.configure(SHIPPED)
    first, second = mom.begin("ncpus=1"), mom.begin("ncpus=1")
    start = f"setpriv --reuid {UID} load pid pause &"
    with subprocess.Popen(["sh", "-c", f"{start} read more; {start} wait"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, start_new_session=True) as root_shell:
        try:
            pids = []
            for job in first, second:
                pids.append(int(root_shell.stdout.readline().split()[1]))
                mom.must(mom.play({**mom.event("attach", job), "pid": pids[-1]}))
                root_shell.stdin.close()
            assert [kernel.group_of(pid).rpartition("/")[2] for pid in pids] == [first, second]
        finally:
            os.killpg(root_shell.pid, 9)


@pytest.mark.more_on_v1
def test_a_user_cannot_open_the_lock_even_if_the_stock_hook_left_it_readable(mom):
    lock = mom.home / "mom_priv/cgroups.lock"
    lock.touch(0o644)
    mom.configure(SHIPPED)
    mom.begin("ncpus=1")
    opened = subprocess.run(["load", "open", lock.name, "r"], cwd=lock.parent, user=UID,
                            capture_output=True, text=True)
    assert opened.stdout == "open: EACCES\n"


def test_a_begin_that_fails_at_its_last_step_leaves_nothing(mom):
    mom.configure(SHIPPED)
    job = mom.queue("ncpus=4")
    (mom.data / job).mkdir(parents=True)
    assert not mom.fire("begin", job).accepted and not kernel.groups_named(job)
    (mom.data / job).rmdir()
    mom.begin("ncpus=4")


@pytest.mark.more
def test_a_job_that_runs_again_starts_from_nothing(mom):
    mom.configure(SHIPPED)
    first = mom.run("ncpus=4", "load spike 20M")
    mom.must(mom.fire("begin", first.job))
    assert not kernel.is_alive(first.pid)
    assert mom.finish(first.job)[0]["mem"] == "0kb"


@pytest.mark.parametrize("fault", ["accept and do nothing", *marked(
    "more_on_v1", "missing", "crash on load", "crash", "exit", "say nothing", "half an answer")])
def test_no_job_runs_when_the_library_fails_at_launch(mom, monkeypatch, fault):
    mom.configure(SHIPPED)
    job = mom.begin("ncpus=1")
    monkeypatch.setenv("CGP_TEST_FAULT", fault)
    mom.library = "/nowhere/libcgplugin-pbs.so.1" if fault == "missing" else kernel.STAND_IN
    task = mom.launch(job)
    assert (task.accepted, task.ran, task.rerun) == (False, False, True)


@pytest.mark.more_on_v1
def test_a_crashing_library_requeues_new_jobs_and_spares_running_ones(mom, monkeypatch):
    mom.configure(SHIPPED)
    job = mom.begin("ncpus=1")
    monkeypatch.setenv("CGP_TEST_FAULT", "crash")
    mom.library = kernel.STAND_IN
    begin = mom.fire("begin", mom.queue("ncpus=1"))
    assert begin.rerun and "died of signal 6" in begin.message
    task = mom.launch(job, substate=42)
    assert (task.accepted, task.rerun) == (False, False)
    assert mom.fire("epilogue", job).accepted


def test_a_job_without_a_group_is_not_launched(mom):
    mom.configure(SHIPPED)
    task = mom.launch(mom.queue("ncpus=1"))
    assert not task.ran and "there is no group" in task.message


@pytest.mark.more
def test_an_excluded_host_is_left_alone(mom):
    assert mom.start(SHIPPED, vntype="no_cgroups").available == {"node1": {}}
    task = mom.run("ncpus=1")  # these events carry no vntype
    assert task.ran and not kernel.groups_named(task.job)


@pytest.mark.more_on_v1
def test_a_bad_configuration_stops_new_jobs_and_no_running_one(mom):
    mom.configure(SHIPPED)
    task = mom.run("ncpus=1")
    mom.configure('{\n"enabled": "perhaps"}')
    new = mom.queue("ncpus=1")
    answer = mom.fire("begin", new)
    assert answer.rerun and "pbs_cgroups.CF:2: enabled" in answer.message
    del mom.jobs[new]
    assert cpus(mom.must(mom.launch(task.job))) == "0"
    assert "mem" in mom.periodic().used[task.job] and kernel.is_alive(task.pid)
    assert "mem" in mom.finish(task.job)[0] and not left_behind(mom, task.job)


def test_lost_state_is_rebuilt_from_the_groups(mom):
    mom.configure(SHIPPED)
    first = mom.run("ncpus=2")
    for path in mom.data.iterdir():
        path.write_text("{")
    assert cpus(mom.run("ncpus=2")) == "4,6"
    assert cpus(mom.must(mom.launch(first.job))) == "0,2"


@pytest.mark.more_on_v1
def test_an_id_that_is_a_path_is_refused(mom):
    mom.configure(SHIPPED)
    job = mom.queue("ncpus=1", "1/../../escaped")
    assert "not a job id" in mom.fire("begin", job).message
    assert not list(mom.home.rglob("escaped"))


@pytest.mark.more_on_v1
def test_the_oom_message_follows_no_link(mom):
    mom.configure(MEMSW)
    task = mom.run("ncpus=1:mem=10mb", "load child anon 20M end")
    target, errors = mom.home / "target", Path(mom.jobs[task.job]["stderr_file"])
    target.touch()
    errors.unlink()
    errors.symlink_to(target)
    used, text = mom.finish(task.job)
    assert text == "" and "limit exceeded" in used["diag_messages"]


def test_the_sweep_removes_orphans_and_nothing_else(mom):
    mom.configure(SHIPPED)
    listed, known_to_mom, forgotten = (mom.run("ncpus=1") for _ in range(3))
    for task in listed, forgotten:
        mom.job_file(task.job).unlink()
    mom.periodic([listed.job])
    assert kernel.is_alive(forgotten.pid), "it may have begun after the list was made"

    mom.configure(IMPATIENT)
    foreign = kernel.directory("memory", "pbs_jobs.service/jobid/notajob")
    foreign.mkdir()
    mom.periodic([listed.job])
    foreign.rmdir()
    assert [kernel.is_alive(task.pid) for task in (listed, known_to_mom, forgotten)] == [
        True, True, False]
    assert not left_behind(mom, forgotten.job)


def test_the_host_is_offline_while_a_job_cannot_be_killed(mom):
    mom.configure(IMPATIENT)
    node = mom.server["node1"]
    node["comment"] = "rack 7"
    with frozen_disk():
        task = mom.run("ncpus=4", "load ready touch /mnt/frozen/file")
        [stuck] = map(int, Path(f"/proc/{task.pid}/task/{task.pid}/children").read_text().split())
        kernel.await_stuck(stuck)
        assert "mem" in mom.must(mom.fire("epilogue", task.job)).used[task.job]
        mom.periodic()  # while mom still lists the job
        assert node["state"] == 1
        mom.end(task.job)
        assert node == {"state": 1, "comment": f"rack 7 {NOTE}"}
        assert mom.fire("begin", mom.queue("ncpus=1")).rerun, "its CPUs are still reserved"
        mom.periodic()
        assert node == {"state": 1, "comment": f"rack 7 {NOTE}"}
    until(lambda: not kernel.is_alive(stuck), "it has died")
    mom.periodic()
    assert node == {"state": 0, "comment": "rack 7"} and not left_behind(mom, task.job)


@pytest.mark.more_on_v1
def test_a_host_that_an_administrator_took_offline_stays_offline(mom):
    mom.configure(IMPATIENT)
    mom.server["node1"] = {"state": 1, "comment": "new fan"}
    marker = mom.home / "mom_priv/hooks/pbs_cgroups.offline"
    marker.write_text("0")
    mom.periodic()
    assert mom.server["node1"] == {"state": 1, "comment": "new fan"} and not marker.exists()


@pytest.mark.more_on_v1
@pytest.mark.parametrize("last_event", ["epilogue", *marked("more", "abort")])
def test_a_job_is_recorded_once_and_its_owner_is_told(mom, last_event):
    records = mom.home / "records"
    mom.configure(changed(job_report=True, record_file=str(records)))
    job = mom.run("ncpus=2:mem=200mb", "load spike 60M sleep 1").job
    mom.must(mom.fire(last_event, job, Job_Name='a "name"', Exit_status="0"))
    errors = Path(mom.jobs[job]["stderr_file"]).read_text()
    mom.end(job)

    record, = map(json.loads, records.read_text().splitlines())
    assert (record["scheduler"], record["job_id"], record["uid"]) == ("pbs", job, UID)
    assert record["granted"] == {"cpus": 2, "memory_bytes": 200 * MB, "gpus": None}
    assert 59 << 10 <= max(record["timeline"]["memory_kib"]) <= 66 << 10
    assert len(set(record["timeline"]["cpu_percent"])) > 1
    assert record["completed"] == (last_event == "epilogue")
    if last_event == "epilogue":
        assert record["name"] == 'a "name"'
        assert f"job {job} ran for" in errors and "of 2 cores" in errors and "of 200 MiB" in errors
    assert not left_behind(mom, job) and not list(mom.data.glob("*monitor*"))
