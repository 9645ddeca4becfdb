"""Tuning of glibc's allocator for the web processes. Other C libraries are left as they are."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def configure_allocator() -> None:
    """By default, glibc unmaps the buffers of each large response, and keeps a heap per thread."""
    if _glibc:
        _glibc.mallopt(M_TRIM_THRESHOLD, 16 * 2**20)
        _glibc.mallopt(M_MMAP_THRESHOLD, 4 * 2**20)
        _glibc.mallopt(M_ARENA_MAX, 1)


def release_free_memory() -> None:
    if _glibc:
        _glibc.malloc_trim(0)
