#!/usr/bin/python3 -IS
"""pbsnodes, qstat and qmgr in Torque's formats, over cluster.json beside the link that was run."""
import json
import os
import re
import sys
import time

folder, program = os.path.split(sys.argv[0])
with open(f"{folder}/cluster.json") as file:
    cluster = json.load(file)


def pbsnodes():
    assert sys.argv[1:] == ["-a"]
    text = ""
    for name, node in cluster["nodes"].items():
        jobs, slot = [], 0
        for number, width in enumerate(node["jobs"]):
            slots = f"{slot}-{slot + width - 1}" if width > 1 else slot
            jobs.append(f"{slots}/{number}.head.example.org")
            slot += width
        state = node["state"] or ("job-exclusive" if slot == node["np"] else "free")
        attributes = {"state": state, "power_state": "Running", "np": node["np"],
                      "properties": ",".join(node["properties"]), "ntype": "cluster",
                      "jobs": ",".join(jobs), "status": "rectime=1,state=free,jobs=,ncpus=64",
                      "mom_service_port": 15002}
        lines = [f"     {key} = {value}\n" for key, value in attributes.items() if value]
        text += f"{name}\n{''.join(lines)}\n"
    return text


def qstat():
    queue = sys.argv[3]
    if queue not in cluster["queued"]:
        sys.exit(f"qstat: Unknown queue MSG=cannot locate queue {queue}")
    return (f"Queue: {queue}\n    queue_type = Execution\n    total_jobs = 900\n"
            f"    state_count = Transit:0 Queued:{cluster['queued'][queue]} Held:7 Waiting:0 "
            "Running:3 Exiting:0 Comp\n\tlete:0 \n    enabled = True\n    started = True\n\n")


def qmgr():
    names, sign, label = re.fullmatch(r"set node (\S+) properties ([+-])= (\S+)",
                                      sys.argv[2]).groups()
    for name in names.split(","):
        properties = cluster["nodes"][name]["properties"]
        (properties.append if sign == "+" else properties.remove)(label)
    with open(f"{folder}/cluster.new", "w") as file:
        json.dump(cluster, file)
    os.rename(f"{folder}/cluster.new", f"{folder}/cluster.json")
    return ""


def hang():
    with open(f"{folder}/hung.new", "w") as file:
        print(os.getpid(), file=file)
    os.rename(f"{folder}/hung.new", f"{folder}/hung")
    time.sleep(300)


fault = cluster["faults"].get(program)
if fault == "hang":
    hang()
if fault == "refuse":
    sys.exit(f"{program}: cannot connect to server head, error=111 (Connection refused)")
if fault == "ignore":
    sys.exit(0)
answer = {"pbsnodes": pbsnodes, "qstat": qstat, "qmgr": qmgr}[program]()
if fault == "hang afterwards":
    hang()
sys.stdout.write({"cut in a line": answer[:-9], "cut after a line": answer[:-1], "empty": "",
                  "cut after a node": answer[:answer.find("\n\n") + 2],
                  "garbage": "<html>\n<p>Bad gateway\n\n"}.get(fault, answer))
sys.stdout.flush()
if fault == "crash":
    os.kill(os.getpid(), 9)
while fault == "endless":
    sys.stdout.write(answer * 1000)
