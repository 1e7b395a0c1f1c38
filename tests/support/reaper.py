"""Ends the process groups that a test run leaves behind, however the run itself ended.

It reads `+ID` and `-ID` lines until its input closes, which happens even when the writer is killed.
"""

import contextlib
import os
import signal
import sys

if __name__ == "__main__":
    groups = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
