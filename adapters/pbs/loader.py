# libcgplugin's cgroup hook for PBS, as `cgplugin-pbs install` imports it.
#
# Mom compiles a hook anew at every event. This one is therefore held as text, and its compiled
# form is kept beside the hook's other state. An edit of the text takes effect as usual.
import marshal
import os
import sys

import pbs  # type: ignore[import]

SOURCE = r'''@hook_source@'''
KEPT = os.environ.get("PBS_HOOK_CONFIG_FILE", "").rpartition("/")[0] + "/hook_data/cgplugin.code"
KEY = ("1\n" + sys.version + SOURCE + "\0").encode()

try:
    with open(KEPT, "rb", 0) as reader:
        kept = reader.read()
    code = marshal.loads(kept[len(KEY):]) if kept.startswith(KEY) else None
except Exception:
    code = None
if code is None:
    code = compile(SOURCE, "pbs_cgroups.py", "exec")
    try:
        # At launch the job's limit on file size applies.
        if pbs.event().type != pbs.EXECJOB_LAUNCH:
            with open(os.open(KEPT + ".new", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as writer:
                writer.write(KEY + marshal.dumps(code))
                writer.flush()
                os.fsync(writer.fileno())
            os.rename(KEPT + ".new", KEPT)
    except OSError:
        pass  # it only saves time
exec(code)
