"""Tune the C allocator of a process that fastcov owns: the command's, or a worker's."""

import ctypes
import platform

# The parameters of glibc's mallopt, from its malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def retain_freed_memory() -> None:
    """Stop glibc from returning each locus's arrays to the system, since the next locus would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        library.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
