"""Jobs as users submit them."""
import json
import os
import re
import signal

import fake_gpus
import pytest
from gridengine_cell import HOME, STATE, UNIT, V2, attempt, is_alive, run, text_of, tree
from waiting import until

MIB = 1 << 20
WAIT = "load ready await $GO"
DAEMON = "load daemon pid pause"


def cgplugin(*arguments, **options):
    return run("cgplugin", *arguments, **options)


@pytest.mark.more_on_v1
def test_each_task_of_an_array_has_its_memory_and_cpus_and_leaves_no_daemon(cell):
    array = cell.submit(f"cat /proc/$$/cgroup; nproc; {DAEMON}; {WAIT}", "-t", "1-2",
                        "-pe", "mpi", "2", "-l", "h_rss=50M", "-binding", "linear:1")
    one, two = array.task(1), array.task(2)
    daemons = [int(task.said(r"pid: (\d+)")[1]) for task in (one, two)]
    for task in one, two:
        assert f"/{UNIT}/jobs/{task.id}/master\n2\n" in task.output.replace("/_procs", "")
        assert task.memory_limit == 100 * MIB
    assert len(one.cpus) == 2 and one.cpus | two.cpus == {0, 1, 2, 3}
    listing = cgplugin("ls", user="user2")
    assert f"gridengine:{one.id}" in listing and f"gridengine:{two.id}" in listing
    array.proceed()
    assert one.ended().errors == two.ended().errors == ""
    assert not any(map(is_alive, daemons))
    assert cell.accounting(array) == (0, 0)


@pytest.mark.more_on_v1
def test_the_owner_learns_why_a_program_was_killed(cell):
    job = cell.submit("dd if=/dev/zero of=/dev/null bs=200M count=1", "-l", "h_rss=40M").ended()
    assert re.search(r"cgplugin: .*memory limit.*40 MiB", job.errors), job.errors
    assert cell.accounting(job)[1] == 137


@pytest.mark.more_on_v1
def test_suspending_freezes_and_a_suspended_job_can_be_deleted(cell):
    job = cell.submit(f"{DAEMON}; {WAIT}")
    job.said("ready")
    run("qmod", "-sj", job.id)
    until(lambda: job.frozen, "it is frozen")
    run("qmod", "-usj", job.id)
    until(lambda: not job.frozen, "it is thawed")
    run("qmod", "-sj", job.id)
    until(lambda: job.frozen, "it is frozen again")
    run("qdel", job.id)
    assert cell.accounting(job.ended())[1] == 137


@pytest.mark.more
def test_a_job_gets_its_report_and_finishes_with_the_advised_request(cell, tmp_path):
    records = tmp_path / "records"
    cell.configure(job_report=True, record_file=str(records))
    script = "exec load anon 100M sleep 80"  # samples are slow under emulation
    job = cell.submit(script, "-pe", "mpi", "4", "-l", "h_rss=300M").ended()
    assert f"cgplugin: job {job.id} ran for" in job.errors and job.output == ""
    advice = re.search(r"`(-pe mpi [12] -l h_rss=\d+M)`", job.errors)
    assert advice and re.search(r"`-pe mpi 4 -l h_rss=\d\dM`", job.errors), job.errors
    assert cell.accounting(cell.submit("load anon 100M", *advice[1].split()).ended()) == (0, 0)

    record = json.loads(records.read_text().splitlines()[0])
    assert [record[key] for key in ("scheduler", "job_id", "user", "nodes", "completed")] == [
        "gridengine", job.id, "user1", 1, True]
    assert record["granted"] == {"cpus": 4, "memory_bytes": 1200 * MIB, "gpus": 0}
    assert 100 * MIB < record["stats"]["memory_own_peak_bytes"] < 110 * MIB


@pytest.mark.more
def test_a_suspended_job_lends_its_cpus_and_gets_some_back(cell):
    first = cell.submit(WAIT, "-pe", "mpi", "3")
    first.said("ready")
    run("qmod", "-sj", first.id)
    until(lambda: first.frozen, "it is frozen")
    assert "suspended" in cgplugin("ls")
    second = cell.submit(WAIT, "-pe", "mpi", "2")
    second.said("ready")
    assert (len(second.cpus), second.quota) == (2, None)
    run("qmod", "-usj", first.id)
    until(lambda: not first.frozen, "it is thawed")
    assert (len(first.cpus), first.quota) == (4, 3)
    third = cell.submit(WAIT, "-pe", "mpi", "3")
    third.said("ready")
    assert (len(third.cpus), third.quota) == (4, 3)
    third.proceed().ended()
    second.proceed().ended()
    until(lambda: (len(first.cpus), first.quota) == (3, None), "it has CPUs of its own")
    assert cell.accounting(first.proceed().ended()) == (0, 0)


@pytest.mark.more
def test_a_job_that_asks_for_notice_gets_it_before_it_is_frozen(cell):
    job = cell.submit("trap 'sleep 1; echo saved' USR1; echo ready; "
                      "until [ -e $GO ]; do sleep 1; done", "-notify")
    job.said("ready")
    run("qmod", "-sj", job.id)
    until(lambda: job.frozen, "it is frozen")
    assert "saved" in job.output
    run("qmod", "-usj", job.id)
    assert cell.accounting(job.proceed().ended()) == (0, 0)


@pytest.mark.more
@pytest.mark.parametrize("pty", ["no", "yes"])
def test_a_qrsh_session_is_confined_and_its_verdict_goes_to_the_home_directory(cell, pty):
    # The end of its input would hang up the terminal.
    keyboard, typist = os.pipe()
    with open(keyboard), open(typist, "w"):
        done = attempt("qrsh", "-now", "no", "-pty", pty, "-N", "session", "-l", "h_rss=40M",
                       "cat /proc/self/cgroup; /usr/local/bin/load anon 200M; exit 3",
                       user="user1", stdin=keyboard)
    assert done.returncode == 3, done.stdout
    number = re.search(rf"/{UNIT}/jobs/(\d+)/master", done.stdout)[1]
    until(lambda: "memory limit" in text_of(HOME / f"session.e{number}"), "the verdict comes")


@pytest.mark.more
def test_parallel_tasks_share_the_limits_of_their_job_and_end_one_by_one(cell):
    inherit = "qrsh -inherit -V node1"
    job = cell.submit(f"{inherit} 'cat /proc/self/cgroup; {DAEMON} >$HOME/daemon 2>&1'\n{WAIT}\n"
                      f"{inherit} load anon 200M; echo went on",
                      "-pe", "mpi", "3", "-l", "h_rss=30M")
    job.said("ready")
    assert f"/{UNIT}/jobs/{job.id}/1.node1\n" in job.output
    daemon = int(text_of(HOME / "daemon").split()[1])
    until(lambda: not is_alive(daemon), "the task's daemon is killed")
    assert (job.memory_limit, len(job.cpus)) == (90 * MIB, 3)
    job.proceed().ended()
    assert "went on" in job.output and "memory limit" in job.errors


@pytest.mark.more
def test_tasks_on_another_host_than_the_master_get_the_slots_that_are_there(cell, node2):
    task = "qrsh -inherit -V node1 load ready await $HOME/$GO"
    job = cell.submit(f"{task} & {task} anon 200M; wait", "-pe", "mpi", "3", "-masterq", node2,
                      "-l", "h_rss=40M")
    job.said("ready\nready")
    assert (job.memory_limit, len(job.cpus)) == (80 * MIB, 2)
    assert len(list((tree("memory") / "jobs" / job.id).glob("*.node*"))) == 2
    for what, name in ("j", job.id), ("q", node2), ("q", "all.q@node1"):
        run("qmod", f"-s{what}", name)
        until(lambda: job.frozen, f"it is frozen with {name}", timeout=90)
        run("qmod", f"-us{what}", name)
        until(lambda: not job.frozen, f"it is thawed with {name}", timeout=90)
    job.proceed()
    until(lambda: "memory limit" in job.errors, "the verdict comes")

    deleted = cell.submit(task, "-pe", "mpi", "3", "-masterq", node2)
    deleted.said("ready")
    run("qmod", "-sj", deleted.id)
    until(lambda: deleted.frozen, "it is frozen")
    run("qdel", deleted.id)


@pytest.mark.more
def test_tasks_on_another_host_thaw_though_the_supervisor_that_froze_them_dies(cell, node2):
    task = "qrsh -inherit -V node1 load ready await $HOME/$GO pid"
    job = cell.submit(f"{task} & {task}; wait", "-pe", "mpi", "3", "-masterq", node2)
    job.said("ready\nready")
    run("qmod", "-sj", job.id)
    until(lambda: job.frozen, "it is frozen", timeout=90)
    lock = (STATE / f"{job.id}.stand-in").stat().st_ino
    holder = re.search(rf" (\d+) \w+:\w+:{lock} ", text_of("/proc/locks"))
    os.kill(int(holder[1]), signal.SIGKILL)
    run("qmod", "-usj", job.id)
    job.proceed().said("pid")


@pytest.mark.more
def test_memory_comes_from_the_resource_that_the_site_names(cell):
    run("qconf", "-mattr", "exechost", "complex_values", "ram=1G", "node1")
    cell.configure(memory_resources=["mem_free", "ram"])
    each_slot = cell.submit(WAIT, "-pe", "mpi", "2", "-l", "mf=32768k,h_rss=20M")
    whole_job = cell.submit(WAIT, "-pe", "mpi", "2", "-l", "ram=0.125G")
    for job, limit in (each_slot, 2 * 32768000), (whole_job, 128 * MIB):
        job.said("ready")
        assert job.memory_limit == limit
        job.proceed()


@pytest.mark.more
def test_a_consumable_gives_its_default_and_a_default_of_zero_no_limit(cell):
    complexes = run("qconf", "-sc")

    def limit(default, *options):
        cell.load("-Mc", "complexes", re.sub(
            r"(?m)^h_rss .*", f"h_rss h_rss MEMORY <= YES YES {default} 0", complexes))
        run("qconf", "-mattr", "exechost", "complex_values", "h_rss=1G", "node1")
        job = cell.submit(WAIT, *options)
        job.said("ready")
        value = job.memory_limit
        job.proceed().ended()
        return value

    try:
        assert limit("48M") == 48 * MIB
        assert limit("0") is None
        assert limit("0", "-l", "h_vmem=300M") == 300 * MIB
        assert limit("0", "-l", "h_vmem=300M,h_rss=900M") == 300 * MIB
    finally:
        run("qconf", "-dattr", "exechost", "complex_values", "h_rss", "node1")
        cell.load("-Mc", "complexes", complexes)


@pytest.mark.more
def test_gpus_are_given_out_once_and_closed_to_other_jobs(cell, gpus):
    script = ("echo visible=$ROCR_VISIBLE_DEVICES; "
              f"load open /dev/dri/renderD128 rw open /dev/dri/renderD129 rw; {WAIT}")

    def opened(job):
        job.said("ready")
        return [result != "EPERM" for result in re.findall(r"open: (\w+)", job.output)]

    first = cell.submit(script, "-l", "gpu=1", "-t", "3").task(3)
    second = cell.submit(script, "-l", "gpu=0.5", "-pe", "mpi", "2")
    none = cell.submit(script, "-v", "ROCR_VISIBLE_DEVICES=0,1")
    assert sorted([opened(first), opened(second)]) == [[False, True], [True, False]]
    assert opened(none) == [False, False]
    assert "visible=0\n" in first.output and "visible=\n" in none.output
    for job in first, second, none:
        job.proceed().ended()
    both = cell.submit(script, "-l", "gpu=2")
    assert opened(both) == [True, True] and "visible=0,1\n" in both.output
    both.proceed()


@pytest.mark.more
def test_the_report_tells_of_nvidias_gpus(cell):
    cell.configure(job_report=True)
    with fake_gpus.installed(2):
        run("qconf", "-mattr", "exechost", "complex_values", "gpu=2", "node1")
        script = "echo $CUDA_VISIBLE_DEVICES; gpu-load 0 80 2048 15"
        job = cell.submit(script, "-l", "gpu=2").ended()
    assert job.output == "GPU-0,GPU-1\n"
    assert re.search(r"GPU 0: \d+% busy.*memory peak 2 GiB of 80 GiB", job.errors), job.errors
    assert "GPU 1 was idle throughout" in job.errors


@pytest.mark.more
def test_suspending_the_queue_freezes_its_jobs_unless_it_has_a_method_of_its_own(cell):
    job = cell.submit(WAIT)
    job.said("ready")
    run("qmod", "-sq", "all.q")
    until(lambda: job.frozen, "it is frozen")
    run("qmod", "-usq", "all.q")
    job.proceed().ended()
    run("qconf", "-mattr", "queue", "suspend_method", "SIGUSR1", "all.q")
    try:
        job = cell.submit("trap 'sleep 3; echo saved' USR1; echo ready; "
                          "until [ -e $GO ]; do sleep 1; done")
        job.said("ready")
        run("qmod", "-sj", job.id)
        job.said("saved")
        assert not job.frozen
        run("qdel", job.id)
    finally:
        run("qconf", "-mattr", "queue", "suspend_method", "NONE", "all.q")


@pytest.mark.more
def test_shared_memory_is_named_and_on_request_removed(cell):
    script = "head -c 20M /dev/zero >/dev/shm/left"
    assert "shared memory is left behind" in cell.submit(script).ended().errors
    cell.configure(remove_leftovers=True)
    cell.submit("true").ended()
    assert attempt("test", "-e", "/dev/shm/left").returncode == 1


@pytest.mark.more
def test_the_verdict_is_written_with_the_rights_of_the_owner(cell):
    job = cell.submit("ln -sf /etc/hostname job.e$JOB_ID; load anon 200M", "-l", "h_rss=30M")
    assert job.ended().errors == "node1\n"
    merged = cell.submit("load anon 200M", "-l", "h_rss=30M", "-j", "y").ended()
    assert "memory limit" in merged.output


@pytest.mark.more
def test_the_command_line_knows_the_job(cell):
    job = cell.submit(f"load anon 20M {WAIT[5:]}", "-l", "h_rss=64M")
    job.said("ready")
    name = f"gridengine:{job.id}"
    assert name in cgplugin("top", "--count", "1", "--interval", "0.1")
    assert re.search(rf'limit\S*{{[^}}]*"gridengine"[^}}]*}} {64 * MIB}', cgplugin("metrics"))
    assert json.loads(cgplugin("show", "--json", job.id))["stats"]["memory_own_bytes"] > 20 * MIB
    assert name not in attempt("cgplugin", "doctor").stdout
    job.proceed()


@pytest.mark.more
def test_an_ssh_login_joins_the_job(cell, sshd):
    assert sshd.refusal("user1") == "you have no job on this node"
    job = cell.submit(WAIT, "-t", "7").task(7)
    job.said("ready")
    assert sshd.refusal("user2") == "you have no job on this node"
    told = sshd.run("user1", "cat /proc/self/cgroup; echo id=$JOB_ID.$SGE_TASK_ID; "
                             f"{DAEMON} >$HOME/daemon 2>&1").stdout
    assert f"{'::' if V2 else 'memory:'}/{UNIT}/jobs/{job.id}" in told and f"id={job.id}" in told
    job.proceed().ended()
    assert not is_alive(int(text_of(HOME / "daemon").split()[1]))
