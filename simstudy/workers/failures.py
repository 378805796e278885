"""Turns an exception into the values of a failed row."""

import errno

from simstudy.plugins.calling import one_line
from simstudy.plugins.plugin import describe_error
from simstudy.plugins.process import Died
from simstudy.plugins.r import RError
from simstudy.plugins.returns import BadReturn
from simstudy.records.batch import CRASH, ERROR, MACHINE, NO_DATA, Values

_ERRORS_OF_THE_MACHINE = {
    errno.ENOMEM,
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EMFILE,
    errno.ENFILE,
    errno.EIO,
    errno.EAGAIN,
}
_R_IS_OUT_OF_MEMORY = ("cannot allocate", "memory exhausted")
_R_LACKS_A_PACKAGE = "there is no package called"


def failure(error: BaseException, status: int = ERROR) -> Values:
    """The `status`, the `message`, and whether the next run should `retry`.

    Args:
        error: What was raised.
        status: `ERROR` for a method or a measure, and `NO_DATA` for a generator.
    """
    is_our_own = isinstance(error, BadReturn | RError | Died)
    message = one_line(str(error) if is_our_own else describe_error(error))
    if _is_the_machines_fault(error, message):
        return {"status": MACHINE, "message": message, "retry": True}

    if isinstance(error, Died):
        retry = error.killed
        if status == ERROR:
            status = CRASH
    else:  # a missing file or package may be there next time
        retry = isinstance(error, OSError | ImportError) or _R_LACKS_A_PACKAGE in message
    if status == NO_DATA:
        message = f"the generator failed: {message}"
    return {"status": status, "message": message, "retry": retry}


def _is_the_machines_fault(error: BaseException, message: str) -> bool:
    if isinstance(error, RError):
        return any(words in message for words in _R_IS_OUT_OF_MEMORY)
    if isinstance(error, OSError):
        return error.errno in _ERRORS_OF_THE_MACHINE
    return isinstance(error, MemoryError)
