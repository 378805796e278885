"""A process that ends, with all that it started, when it is told to or when this process ends.

This is the only part of running a child that differs between Windows and other systems.
"""

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    from ctypes import wintypes

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateJobObjectW.restype = wintypes.HANDLE
    _kernel.OpenJobObjectW.restype = wintypes.HANDLE
    _kernel.GetCurrentProcess.restype = wintypes.HANDLE

    _EXTENDED_LIMIT_INFORMATION = 9
    _KILL_ON_JOB_CLOSE = 0x2000
    _DIE_ON_UNHANDLED_EXCEPTION = 0x400  # or a crash would wait for someone to close a dialog
    _ASSIGN_PROCESS = 1
    # What taskkill, Python's os.kill and PowerShell's Stop-Process leave.
    _STATUSES_OF_A_KILL = (1, signal.SIGTERM, 0xFFFFFFFF)
    _FIRST_EXCEPTION_CODE = 0xC0000000

    class _JobLimits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION on 64 bits, of which only the flags are set."""

        _fields_ = (("times", ctypes.c_int64 * 2), ("flags", wintypes.DWORD), ("rest", ctypes.c_int64 * 15))

    def _checked(result: int | None) -> wintypes.HANDLE:
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return wintypes.HANDLE(result)

    class ProcessTree:
        """A job object, whose processes Windows kills when its one handle is closed."""

        def __init__(self, command: list[str], scratch: Path, **options: Any) -> None:
            self._job = _checked(_kernel.CreateJobObjectW(None, scratch.name))
            limits = _JobLimits(flags=_KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
            _checked(
                _kernel.SetInformationJobObject(
                    self._job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
                )
            )
            # It gets a hidden console of its own, since Ctrl-C is for the parent to handle.
            self.root = subprocess.Popen(command, creationflags=subprocess.CREATE_NO_WINDOW, **options)

        def kill(self) -> None:
            _kernel.TerminateJobObject(self._job, _STATUSES_OF_A_KILL[0])
            self.root.kill()  # it may not have joined the job yet
            self.root.wait()
            _kernel.CloseHandle(self._job)

    def join_tree(scratch: Path) -> None:
        """The child adds itself, since in a virtual environment the parent starts only its launcher."""
        job = _checked(_kernel.OpenJobObjectW(_ASSIGN_PROCESS, False, scratch.name))
        _checked(_kernel.AssignProcessToJobObject(job, wintypes.HANDLE(_kernel.GetCurrentProcess())))
        _kernel.CloseHandle(job)

    def is_kill(status: int) -> bool:
        """Whether a process that ended with this status may have been told to from outside."""
        return status in _STATUSES_OF_A_KILL

    def describe_status(status: int) -> str:
        if status >= _FIRST_EXCEPTION_CODE:
            return f"died (exception 0x{status:X})"
        return f"exited with status {status}"

    def memory_is_limited() -> bool:
        return False

else:
    import resource

    # Nothing is ever written to the guard's input, so `read` returns only when this process has ended.
    _GUARD = 'read line; kill -s KILL -- "-$1"; rm -rf "$2"'
    _REQUESTS_TO_STOP = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGKILL)

    class ProcessTree:
        """A process group, with a shell on guard to kill it if this process is killed first.

        A thread in the child could not do that while a fit holds the GIL.
        """

        def __init__(self, command: list[str], scratch: Path, **options: Any) -> None:
            # Each gets a session of its own, since Ctrl-C is for the parent to handle.
            self.root = subprocess.Popen(command, start_new_session=True, **options)
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "simstudy-guard", str(self.root.pid), scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

        def kill(self) -> None:
            with suppress(ProcessLookupError, PermissionError):  # nothing is left of it
                os.killpg(self.root.pid, signal.SIGKILL)
            self._guard.kill()
            self._guard.communicate()
            self.root.wait()

    def join_tree(scratch: Path) -> None:
        """The child leads its group from the start."""

    def is_kill(status: int) -> bool:
        """Whether a process that ended with this status was told to from outside."""
        return -status in _REQUESTS_TO_STOP

    def describe_status(status: int) -> str:
        if status < 0:
            return f"died ({signal.strsignal(-status)})"
        return f"exited with status {status}"

    def memory_is_limited() -> bool:
        soft_limit, _ = resource.getrlimit(resource.RLIMIT_AS)
        return soft_limit != resource.RLIM_INFINITY
