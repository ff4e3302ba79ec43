"""Settings of a worker process that keep it responsive and within its memory budget."""

import ctypes
import platform
import sys

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    # Threads that parse or print text hand the interpreter back to the event loop this often, in seconds.
    sys.setswitchinterval(0.0005)
    if platform.libc_ver()[0] == "glibc":
        # Left alone, glibc keeps freed arrays in a pool per thread, hundreds of megabytes past the budget.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 8 << 20)
        mallopt(_M_TRIM_THRESHOLD, 32 << 20)
