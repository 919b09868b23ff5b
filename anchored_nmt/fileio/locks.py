"""Exclusive locks on output paths, between processes and between threads.

The operating system releases the lock of a killed process. filelock is not used because it leaves its file in place,
and deleting that file would let two processes lock different inodes.
"""

import errno
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from anchored_nmt.errors import AnchoredError

_UNSUPPORTED_ERRNOS = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.reserved_paths: set[Path] = set()  # Locked by `reserve_output`, and not being written.


_thread_state = _ThreadState()


def get_lock_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


@contextmanager
def reserve_output(path: Path) -> Iterator[None]:
    """Lock `path` before the work that produces its content. Only this thread may then write it."""
    with lock_output(path):
        _thread_state.reserved_paths.add(path)
        try:
            yield
        finally:
            _thread_state.reserved_paths.discard(path)


@contextmanager
def lock_output(path: Path) -> Iterator[None]:
    """Lock `path` for one writer, using this thread's reservation if it has one. Raise if it is locked already."""
    reserved_paths = _thread_state.reserved_paths
    if path in reserved_paths:
        reserved_paths.remove(path)  # A second writer in this thread must be refused too.
        try:
            yield
        finally:
            reserved_paths.add(path)
        return
    descriptor = _acquire_lock(path)
    try:
        yield
    finally:
        _release_lock(descriptor, get_lock_path(path))


def check_unlocked(path: Path) -> None:
    """Raise if `path` is locked. Unlike `lock_output`, this needs no write access to the parent directory."""
    if path.name and get_lock_path(path).exists():
        with lock_output(path):
            pass


def _acquire_lock(path: Path) -> int:
    lock_path = get_lock_path(path)
    while True:
        try:
            descriptor = _open_lock_file(lock_path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from error
        try:
            if not _try_lock(descriptor):
                raise AnchoredError(f"{path}: another command is writing it; wait for it, or choose another --output")
            # The previous holder may have deleted the file between our open and our lock.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), lock_path.stat()):
                    return descriptor
        except BaseException:
            os.close(descriptor)
            raise
        os.close(descriptor)


def _open_lock_file(lock_path: Path) -> int:
    try:
        return os.open(lock_path, os.O_RDWR | os.O_CREAT, 0o666)  # NFS needs write access for an exclusive lock.
    except PermissionError:
        if not lock_path.exists():
            raise
        return os.open(lock_path, os.O_RDONLY)  # It belongs to another user, whose command may have been killed.


if sys.platform == "win32":
    import msvcrt

    def _try_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _release_lock(descriptor: int, lock_path: Path) -> None:
        with suppress(OSError):
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
        os.close(descriptor)
        with suppress(OSError):  # Windows refuses to delete the file if the next holder has opened it.
            lock_path.unlink()

else:
    import fcntl

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        except OSError as error:
            if error.errno not in _UNSUPPORTED_ERRNOS:  # A file system with no locks must still be writable.
                raise
        return True

    def _release_lock(descriptor: int, lock_path: Path) -> None:
        with suppress(OSError):
            lock_path.unlink()  # Before the close, so that it cannot delete the next holder's file.
        os.close(descriptor)
