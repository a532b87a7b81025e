"""A login program that is moved out of its job, and forks only when the job has gone.

usage: fork_after_the_end.py SERVICE USER. It waits for a line, and prints the child's exit status.
"""
import ctypes
import os
import sys

pam = ctypes.CDLL("libpam.so.0")
handle, no_conversation = ctypes.c_void_p(), (ctypes.c_void_p * 2)()
service, user = map(str.encode, sys.argv[1:])
assert pam.pam_start(service, user, no_conversation, ctypes.byref(handle)) == 0
assert pam.pam_open_session(handle, 0) == 0
print("open", flush=True)
input()
if os.fork() == 0:
    os._exit(0)
print(os.waitstatus_to_exitcode(os.wait()[1]))
