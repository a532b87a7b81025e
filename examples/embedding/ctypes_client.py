#!/usr/bin/env python3
"""Runs a command under a memory limit with nothing but ctypes: ctypes_client.py MEMORY COMMAND...

It prints the verdict and every statistic as JSON.
"""
import ctypes
import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_int32, c_uint32, c_uint64, c_void_p

CONTEXT_TEMPORARY = 1 << 4
LIMIT_MEMORY_MAX_BYTES = 1
LIMIT_SWAP_MAX_BYTES = 4

lib = ctypes.CDLL("libcgplugin.so.1")
for function in (lib.cgp_error_message, lib.cgp_stat_name, lib.cgp_verdict_name):
    function.restype = c_char_p
for function in (lib.cgp_outcome_stats, lib.cgp_outcome_verdict):
    function.restype = POINTER(c_void_p)


class ContextOptions(ctypes.Structure):
    _fields_ = [(name, c_uint32) for name in (
        "size", "root", "flags", "controllers", "required_controllers", "masked_features",
        "timeout_ms", "descriptor_budget")] + [
        (name, c_char_p) for name in ("path", "unit", "slice", "leaf", "mount_point")]


class CgroupError(Exception):
    pass


def call(function: Callable[..., int], *arguments: object) -> None:
    """Every call that can fail takes a place for its error last."""
    error = c_void_p()
    if function(*arguments, byref(error)) != 0:
        message = lib.cgp_error_message(error).decode(errors="replace")
        lib.cgp_error_free(error)
        raise CgroupError(message)


def acquire(stack: ExitStack, release: Callable[..., object], function: Callable[..., int],
            *arguments: object) -> c_void_p:
    handle = c_void_p()
    call(function, *arguments, byref(handle))
    stack.callback(release, handle)
    return handle


def statistics(stats: object) -> dict[str, int]:
    found, key, value = {}, 1, c_uint64()
    while name := lib.cgp_stat_name(key):
        if lib.cgp_stats_get(stats, key, byref(value)) == 0:
            found[name.decode()] = value.value
        key += 1
    return found


def run(memory: str, command: list[str]) -> dict[str, object]:
    with ExitStack() as stack:
        limits = acquire(stack, lib.cgp_limits_free, lib.cgp_limits_new)
        call(lib.cgp_limits_set_text, limits, LIMIT_MEMORY_MAX_BYTES, c_uint64(0),
             os.fsencode(memory))
        call(lib.cgp_limits_set_text, limits, LIMIT_SWAP_MAX_BYTES, c_uint64(0), b"0")
        options = ContextOptions(size=ctypes.sizeof(ContextOptions), flags=CONTEXT_TEMPORARY)
        context = acquire(stack, lib.cgp_context_close, lib.cgp_context_open, byref(options))
        root = acquire(stack, lib.cgp_group_close, lib.cgp_context_root, context)
        group = acquire(stack, lib.cgp_group_close, lib.cgp_group_create, root,
                        b"python-%d" % os.getpid(), None)
        try:
            call(lib.cgp_group_limit, group, limits, 0)
            words = [os.fsencode(word) for word in ["/usr/bin/env", *command]]
            argv, pid = (c_char_p * (len(words) + 1))(*words), c_int32()
            call(lib.cgp_group_spawn, group, argv, None, byref(pid))
            status = os.waitstatus_to_exitcode(os.waitpid(pid.value, 0)[1])
        finally:
            outcome = acquire(stack, lib.cgp_outcome_free, lib.cgp_group_destroy, group, None)
        verdict = lib.cgp_verdict_name(lib.cgp_outcome_verdict(outcome)).decode()
        stats = statistics(lib.cgp_outcome_stats(outcome))
    return {"status": status, "verdict": verdict, "stats": stats}


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("usage: ctypes_client.py MEMORY COMMAND...")
    try:
        print(json.dumps(run(sys.argv[1], sys.argv[2:]), indent=2))
    except CgroupError as error:
        sys.exit(f"ctypes_client.py: {error}")
