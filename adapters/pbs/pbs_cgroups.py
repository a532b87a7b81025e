# libcgplugin's cgroup hook for PBS. `cgplugin-pbs install` imports it inside loader.py.
#
# It passes each event to libcgplugin-pbs and applies the reply (events/message.hpp has the format).
# Every event starts a new interpreter, so a module is imported only where it is needed.
# It must run on Python 3.6.
import os

import pbs  # type: ignore[import]

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List, Tuple
    Action = Tuple[str, str, str, str]

LIBRARY = "libcgplugin-pbs.so.1"

EVENTS = ("EXECHOST_STARTUP", "EXECHOST_PERIODIC", "EXECJOB_BEGIN", "EXECJOB_LAUNCH",
          "EXECJOB_ATTACH", "EXECJOB_RESIZE", "EXECJOB_POSTSUSPEND", "EXECJOB_PRERESUME",
          "EXECJOB_EPILOGUE", "EXECJOB_END", "EXECJOB_ABORT")
# At the other events a rejection would delete or requeue a job that is confined, or has ended.
REFUSABLE = ("startup", "begin", "launch", "attach", "preresume")
TYPES = {"ncpus": int, "ngpus": int, "nmics": int, "cpupercent": int, "cput": pbs.duration,
         "vntype": str, "diag_messages": str}  # the others are sizes
SUBSTATE_PRERUN = 41


def text(value: "Any") -> str:
    return "" if value is None else str(value)


def pack(fields: "List[str]") -> bytes:
    return "".join(field + "\0" for field in fields).encode("utf-8", "surrogateescape")


def log(job: str, message: str, level: str = "") -> None:
    if job:
        pbs.logjobmsg(job, "cgplugin: " + message)
    else:
        pbs.logmsg(pbs.EVENT_DEBUG if level == "info" else pbs.EVENT_ERROR, "cgplugin: " + message)


def in_child(work: "Callable[[int], Any]") -> "Tuple[List[str], int]":
    """The fields that `work` writes to a pipe, and its wait status.

    Mom lets a job run if its launch hook dies, so nothing that can crash runs in this process.
    """
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            work(writer)
        except BaseException as error:
            os.write(writer, pack(["reject", "", "", str(error) or repr(error)]))
        finally:
            os._exit(0)
    os.close(writer)
    try:
        with open(reader, "rb", 0) as pipe:
            data = pipe.read()
    except BaseException:  # the hook's alarm; no wait, since the child may be stuck in the kernel
        os.kill(child, 9)
        raise
    status = os.waitpid(child, 0)[1]
    return data.decode("utf-8", "replace").split("\0")[:-1], status


def describe(event: "Any", kind: str) -> "List[str]":
    conf = pbs.get_pbs_conf()
    host = pbs.get_local_nodename()
    facts = {"version": 1, "type": kind, "hook_name": event.hook_name, "host": host,
             "mom_home": conf.get("PBS_MOM_HOME") or conf.get("PBS_HOME"),
             "config": os.environ.get("PBS_HOOK_CONFIG_FILE")}
    listed = []
    if kind in ("startup", "periodic", "begin") and host in event.vnode_list:
        facts["vntype"] = event.vnode_list[host].resources_available["vntype"]
    if kind == "periodic":
        with open("/proc/self/stat", "rb") as stat:
            facts["started_ticks"] = int(stat.read().rpartition(b")")[2].split()[19])
        listed = ["listed_job=" + job for job in event.job_list]
    elif kind != "startup":
        job = event.job
        facts["job"] = job.id
        if kind in ("begin", "resize"):
            wanted = job.Resource_List
            seconds = (int(wanted[name] or 0) for name in ("cput", "pcput"))
            facts.update(exec_vnode=job.exec_vnode, place=wanted["place"], pvmem=wanted["pvmem"],
                         file=wanted["file"], cpu_seconds=min(filter(None, seconds), default=0))
        elif kind == "launch":
            facts.update(pid=os.getppid(), pvmem=job.Resource_List["pvmem"])
        elif kind == "attach":
            facts.update(pid=event.pid, user=job.euser)
        elif kind == "epilogue" and text(job.in_ms_mom()) == "True":
            joined = text(job.Join_Path) == "oe"
            facts.update(user=job.euser, stderr=job.stdout_file() if joined else job.stderr_file())
    return [key + "=" + text(value) for key, value in facts.items()] + listed


def ask_library(event: "Any", kind: str) -> "List[Action]":
    request = pack(describe(event, kind))
    # At launch the hook inherits the job's limit on address space.
    cramped = kind == "launch" and any(event.job.Resource_List[key] for key in ("vmem", "pvmem"))

    def call(writer: int) -> None:
        if cramped:
            import resource
            resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
        try:  # the core of ctypes imports in a third of the time, but is not promised to stay
            from _ctypes import call_function, dlopen, dlsym  # type: ignore
        except ImportError:
            import ctypes
            ctypes.CDLL(LIBRARY).cgp_pbs_event(request, len(request), writer)
        else:
            call_function(dlsym(dlopen(LIBRARY), "cgp_pbs_event"), (request, len(request), writer))

    fields, status = in_child(call)
    if len(fields) % 4 or fields[-4:-3] not in (["accept"], ["reject"]):
        how = "died of signal %d" % os.WTERMSIG(status) if os.WIFSIGNALED(status) else "gave up"
        raise RuntimeError("%s %s without an answer" % (LIBRARY, how))
    return list(zip(fields[0::4], fields[1::4], fields[2::4], fields[3::4]))


def server_view(names: "List[str]", seconds: int) -> "List[Tuple[str, bool, str]]":
    """Each vnode's name, whether it is offline, and its comment."""
    def call(writer: int) -> None:
        import signal
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        signal.alarm(seconds)
        fields = []
        for name in names:
            vnode = pbs.server().vnode(name)
            fields += [text(int(vnode.state) & pbs.ND_OFFLINE), text(vnode.comment)]
        with open(writer, "wb") as pipe:
            pipe.write(pack(["accept"] + fields))

    fields = in_child(call)[0]
    if fields[:1] != ["accept"]:
        raise RuntimeError("the server did not give the state of this host's vnodes, so it stays "
                           "as it is until the next periodic event. " + "".join(fields[3:]))
    return list(zip(names, (state != "0" for state in fields[1::2]), fields[2::2]))


def set_online(event: "Any", online: bool, marker: str, seconds: int, note: str) -> None:
    """Leaves alone what an administrator has taken offline, and keeps their comments."""
    host = pbs.get_local_nodename()
    names = [name for name in event.vnode_list.keys() if name.partition("[")[0] == host]
    for name, is_offline, comment in server_view(names, seconds):
        vnode = event.vnode_list[name]
        if online and note in comment:
            vnode.state = pbs.ND_FREE
            vnode.comment = comment.replace(note, "").strip() or None
        elif not online and not is_offline:
            vnode.state = pbs.ND_OFFLINE
            vnode.comment = (comment.replace(note, "").strip() + " " + note).strip()
    if online:
        os.unlink(marker)


def apply(event: "Any", kind: str, actions: "List[Action]") -> None:
    published = set()
    for verb, target, name, value in actions:
        if verb == "log":
            log(target, value, name)
        elif verb == "env":
            event.env[name] = value.replace(",", "\\,")
        elif verb == "used":
            job = event.job_list[target] if kind == "periodic" else event.job
            job.resources_used[name] = TYPES.get(name, pbs.size)(value)
        elif verb == "available":
            if target not in published:
                published.add(target)
                event.vnode_list[target] = pbs.vnode(target)
            amount = TYPES.get(name, pbs.size)(value) if value else None
            event.vnode_list[target].resources_available[name] = amount
        elif verb in ("online", "offline"):
            try:
                set_online(event, verb == "online", target, int(name), value)
            except RuntimeError as error:
                log("", str(error))


def starter_is_confined(job: str) -> bool:
    with open("/proc/%d/cgroup" % os.getppid(), "rb") as lines:
        group = os.fsencode(".service/jobid/%s/" % job)
        return any(group in line.rstrip(b"\n") + b"/" for line in lines)


def handle(event: "Any", kind: str) -> "Tuple[str, bool]":
    """Why the event failed, or "", and whether the job is to blame."""
    actions = ask_library(event, kind)
    apply(event, kind, actions)
    verb, _, how, cause = actions[-1]
    if verb != "accept":
        return cause or "refused", how == "hold"
    unmanaged = any(action[0] == "unmanaged" for action in actions)
    if kind == "launch" and not unmanaged and not starter_is_confined(event.job.id):
        return "the job's starter is not in the job's group", False
    return "", False


def refuse(event: "Any", kind: str, cause: str, hold: bool) -> None:
    message = "%s failed on %s: %s" % (kind, pbs.get_local_nodename(), cause)
    try:
        log("" if kind in ("startup", "periodic") else event.job.id, message)
        if kind == "begin" and hold:
            event.job.Hold_Types = pbs.hold_types("s")
        # Otherwise PBS deletes the job. A later task that is refused must not restart it.
        if kind == "begin" or (kind == "launch" and event.job.substate == SUBSTATE_PRERUN):
            event.job.rerun()
    finally:
        if kind in REFUSABLE:
            event.reject("cgplugin: " + message)


def kilobytes(size: "Any") -> int:
    spelt = text(pbs.size(text(size))).lower()
    digits = spelt.rstrip("kmgtpbw")
    shift = 10 * ("kmgtp".find(spelt[len(digits):][:1] or "b") + 1) + 3 * spelt.endswith("w")
    return ((int(digits) << shift) + 1023) // 1024


def third_size(given: "Dict[str, Any]") -> "Dict[str, str]":
    """Of mem, vmem and cgswap, the one that follows from two others."""
    if len(given) < 2:
        return {}
    kb = {name: kilobytes(value) for name, value in given.items()}
    mem = kb["mem"] if "mem" in kb else kb["vmem"] - kb["cgswap"]
    swap = kb["cgswap"] if "cgswap" in kb else kb["vmem"] - mem
    if mem <= 0 or swap < 0 or kb.get("vmem", mem + swap) != mem + swap:
        raise ValueError("vmem must be mem plus cgswap: request two of them, with vmem the largest")
    sizes = {"mem": mem, "vmem": mem + swap, "cgswap": swap}
    return {name: "%dkb" % size for name, size in sizes.items() if name not in given}


def complete_request(event: "Any") -> None:
    """For sites that add the queuejob and modifyjob events. It runs in the server."""
    names = ("mem", "vmem", "cgswap")
    wanted = event.job.Resource_List
    if wanted["select"]:
        chunks = []
        for chunk in text(wanted["select"]).split("+"):
            parts = (part.partition("=") for part in chunk.split(":"))
            more = third_size({name: value for name, _, value in parts if name in names})
            chunks.append(":".join([chunk] + ["%s=%s" % item for item in more.items()]))
        wanted["select"] = pbs.select("+".join(chunks))
        return
    given = {name: wanted[name] for name in names if wanted[name] is not None}
    if len(given) == 1 and event.type == pbs.MODIFYJOB:
        kept = "vmem" if "mem" in given else "mem"
        if event.job_o.Resource_List[kept] is not None:
            given[kept] = event.job_o.Resource_List[kept]
    for name, size in third_size(given).items():
        wanted[name] = pbs.size(size)


def main() -> None:
    event = pbs.event()
    kinds = [name for name in EVENTS if getattr(pbs, name, None) == event.type]
    if kinds:
        kind = kinds[0].partition("_")[2].lower()
        try:
            cause, hold = handle(event, kind)
        except Exception as error:  # uncaught, it would take the host offline
            cause, hold = str(error) or repr(error), False
        if cause:
            refuse(event, kind, cause, hold)
    elif event.type in (pbs.QUEUEJOB, pbs.MODIFYJOB):
        try:
            complete_request(event)
        except ValueError as error:
            event.reject(str(error))
    event.accept()


main()
