"""A hook that appends each event, as text, to /var/tmp/events.jsonl."""
import json
import os
import re

import pbs

JOB_ATTRIBUTES = ("id", "exec_vnode", "euser", "egroup", "substate", "Join_Path", "array_id",
                  "schedselect", "Job_Name", "session_id", "queue", "Exit_status", "jobdir")


def strings(resources):
    return {key: str(resources[key]) for key in resources.keys() if resources[key] is not None}


def job_facts(job):
    facts = {name: str(getattr(job, name)) for name in JOB_ATTRIBUTES
             if getattr(job, name) is not None}
    facts.update(Resource_List=strings(job.Resource_List), in_ms_mom=job.in_ms_mom(),
                 resources_used=strings(job.resources_used), stdout_file=job.stdout_file(),
                 stderr_file=job.stderr_file())
    return facts


event = pbs.event()
record = {"version": 1, "host": pbs.get_local_nodename(), "type": event.type,
          "name": next(name for name in dir(pbs)
                       if name.startswith("EXEC") and getattr(pbs, name) == event.type)}
with open("/proc/self/cmdline") as command:
    words = command.read().split("\0")
record["input"] = re.sub(rf"recorder_{os.getpid()}\b", "{hook}_{pid}",
                         words[words.index("-i") + 1].partition("/mom_priv/")[2])
if hasattr(event, "job"):
    record["job"] = job_facts(event.job)
if hasattr(event, "job_list"):
    record["job_list"] = [job_facts(event.job_list[job]) for job in event.job_list]
if hasattr(event, "vnode_list"):
    record["vnode_list"] = {name: strings(event.vnode_list[name].resources_available)
                            for name in event.vnode_list}
if hasattr(event, "env"):
    record["env"] = {key: event.env[key] for key in event.env if key.startswith("PBS_JOB")}
with open("/var/tmp/events.jsonl", "a") as file:
    file.write(json.dumps(record, sort_keys=True) + "\n")
