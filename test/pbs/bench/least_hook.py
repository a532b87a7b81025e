# The least that a hook can do to have a job on one host confined and accounted by the library.
# It handles no failure, and only the four events that every job has.
import ctypes
import os

import pbs

event = pbs.event()
kind = {pbs.EXECJOB_BEGIN: "begin", pbs.EXECJOB_LAUNCH: "launch",
        pbs.EXECJOB_EPILOGUE: "epilogue", pbs.EXECJOB_END: "end"}.get(event.type)
if not kind:
    event.accept()
job = event.job
facts = {"version": 2, "type": kind, "hook_name": event.hook_name, "job": job.id, "user": job.euser,
         "host": pbs.get_local_nodename(), "mom_home": pbs.get_pbs_conf()["PBS_HOME"],
         "config": os.environ["PBS_HOOK_CONFIG_FILE"]}
if kind == "begin":
    facts.update(exec_vnode=job.exec_vnode)
elif kind == "launch":
    facts.update(pid=os.getppid())
elif kind == "epilogue":
    facts.update(job_name=job.Job_Name, stderr=job.stderr_file(), exit_status=job.Exit_status)
request = "".join("%s=%s\0" % fact for fact in facts.items()).encode()
reader, writer = os.pipe()
ctypes.CDLL("libcgplugin-pbs.so.1").cgp_pbs_event(request, len(request), writer)
fields = os.read(reader, 65536).decode().split("\0")
for verb, name, value in zip(fields[0::4], fields[2::4], fields[3::4]):
    if verb == "env":
        event.env[name] = value
    elif verb == "used" and name in ("mem", "vmem", "cput"):
        job.resources_used[name] = (pbs.duration if name == "cput" else pbs.size)(value)
    elif verb == "reject":
        event.reject(value)
event.accept()
