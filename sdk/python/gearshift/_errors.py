"""The exceptions. A session stays usable after any of them."""

from typing import Any


class Error(RuntimeError):
    """Any failure. That of a step or a pipeline has in `result` what was done before it."""

    result: dict[str, Any] | None = None


class InvalidArgumentError(Error, ValueError):
    """Bad usage or bad input."""


class NotFoundError(Error):
    """A file, a step or a plugin's feature is missing."""


class FailedPreconditionError(Error):
    """The call is sound, but cannot be made now."""


class OutOfRangeError(Error):
    """A size or an index is beyond its limit."""


class UnsupportedError(Error):
    """An operator, an attribute, a type or an opset is valid, but nothing implements it."""


class OutOfMemoryError(Error, MemoryError):
    """The system's memory, or the session's limit, is used up."""


class FileError(Error):
    """A file could not be read or written."""


class CancelledError(Error):
    """A run was stopped by RunOptions.terminate."""


# By gs_code.
_CLASSES: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: NotFoundError,
    4: FailedPreconditionError,
    5: OutOfRangeError,
    6: UnsupportedError,
    7: OutOfMemoryError,
    8: FileError,
    9: CancelledError,
}


def error_of(code: int, message: str) -> Error:
    return _CLASSES.get(code, Error)(message)
