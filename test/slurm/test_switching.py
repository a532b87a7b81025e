"""One node of a cluster changes its plugin, as the manual describes, under a running job."""
import re

import pytest

from cluster import job_groups, sbatch, wait_for
from site_files import LOCAL, RELEASE, SPOOL, V2

# Only a step under our plugin has a lock file.
PROBE = (f"ls {SPOOL}/$SLURMD_NODENAME/cgplugin.*/*.$SLURM_JOB_ID.*.$SLURM_STEP_ID >/dev/null 2>&1 "
         "&& plugin=ours || plugin=stock; echo $SLURMD_NODENAME $plugin "
         "$(load open /dev/fakegpu0 r open /dev/fakegpu1 r widen)")


def select(plugin):
    (LOCAL / "node1/cgroup.conf").write_text(f"CgroupPlugin={plugin}\n")


@pytest.fixture
def stock_again():
    yield
    select("autodetect")


class WaitingJob:
    """A job on both nodes with one GPU on each, which starts a step when it is told to."""

    def __init__(self, *step_options):
        steps = (f"load await $SLURM_JOB_ID.go{number}; srun {options} sh -c '{PROBE}'; "
                 f"echo step {number}: $?" for number, options in enumerate(step_options))
        self.job = sbatch("; ".join(["load ready", *steps]), "-N2", "--gres=gpu:1")
        self.job.expect("ready")
        self.steps = 0

    def next_step(self):
        """By node: its plugin, and the results of opening the two GPUs."""
        before = len(self.job.output)
        self.job.go(f"go{self.steps}")
        assert self.job.expect(rf"step {self.steps}: (\d+)") == ["0"], self.job.output
        self.steps += 1
        return dict(re.findall(r"^(node\d) (.*) cpus: \d$",
                               self.job.output[before:].replace("open: ", ""), re.M))


@pytest.mark.ours_only
@pytest.mark.more_on_v1
@pytest.mark.site(ours=False, per_node_plugin=True, nodes=("node1", "node2"))
def test_one_node_is_switched_under_a_running_job(stock_again, cluster):
    cluster.site = None
    # From 23.11 a new step reads cgroup.conf itself, before slurmd is restarted.
    reads_anew = RELEASE >= (23, 11)
    job = WaitingJob(*[""] * reads_anew, "", "--gres=none")
    select("cgroup/cgplugin")
    if reads_anew:
        assert job.next_step() == {"node1": "ours ok EPERM", "node2": "stock ok EPERM"}
    cluster.start_slurmd("restart", "slurmd@node1")
    assert job.next_step() == {"node1": "ours ok EPERM", "node2": "stock ok EPERM"}
    assert job.next_step() == {"node1": "ours EPERM EPERM", "node2": "stock EPERM EPERM"}
    assert job.job.wait() == "COMPLETED" and "error" not in job.job.output
    if V2:  # on v1 the stock plugin leaves groups now and then
        wait_for(lambda: not job_groups(), "the job to go")


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.needs(before=(25, 5))  # later ones fail a step whose job has our device filter
@pytest.mark.site(ours=False, per_node_plugin=True, nodes=("node1", "node2"))
def test_one_node_is_switched_back_under_a_running_job(stock_again, cluster):
    cluster.site = None
    select("cgroup/cgplugin")
    cluster.start_slurmd("restart", "slurmd@node1")
    job = WaitingJob("", "--gres=none")
    select("autodetect")
    cluster.start_slurmd("restart", "slurmd@node1")
    assert job.next_step() == {"node1": "stock ok EPERM", "node2": "stock ok EPERM"}
    assert job.next_step() == {"node1": "stock EPERM EPERM", "node2": "stock EPERM EPERM"}
    assert job.job.wait() == "COMPLETED"
