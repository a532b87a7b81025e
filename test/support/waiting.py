"""Waiting for what other processes do."""
import time


def until(condition, what="the condition holds", timeout=240, pause=0.3):
    """The first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain: {what}")
        time.sleep(pause)
    return result
