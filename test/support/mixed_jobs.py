"""A seeded mix of jobs that end in different ways, for a real scheduler."""
import os
import random
from typing import NamedTuple

MEMORY_MIB = 60


class Kind(NamedTuple):
    script: str
    verdict: str = "ok"
    cancelled: bool = False


# A job that is to be cancelled makes the file {note} when it runs.
KINDS = {
    "plain": Kind("exec load anon 20M"),
    "hog": Kind("exec load anon 200M", "oom"),
    "forks": Kind("exec load forks 40", "pids_limit"),
    "daemon": Kind("exec load daemon pause"),
    "cancelled": Kind("load daemon pause; exec load touch {note} pause", cancelled=True),
    # PBS sets no limit on processes, so the loop brings its own.
    "fork loop": Kind("exec prlimit --nproc=100 load touch {note} forkloop", "pids_limit", True),
}
# Says "ready", and passes its limit once the file {note} exists.
LATE_HOG = Kind("exec load pid ready await {note} anon 200M", "oom")


def rounds():
    """Lists of kinds, during each of which daemons restart. $CGP_TEST_JOBS counts the jobs."""
    seed = int(os.environ.get("CGP_TEST_SEED", random.randrange(1 << 30)))
    print(f"CGP_TEST_SEED={seed}")
    count = int(os.environ.get("CGP_TEST_JOBS", len(KINDS)))
    kinds = (list(KINDS.values()) * count)[:count]
    random.Random(seed).shuffle(kinds)
    return [kinds[start:start + 30] for start in range(0, count, 30)]
