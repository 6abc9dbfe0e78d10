"""One exception for each failure that the C library reports. Each carries the library's message."""


class Error(Exception):
    """The base of graft's exceptions."""


class InvalidError(Error, ValueError):
    """A fault in the model, the data or an argument."""


class UnsupportedError(Error, NotImplementedError):
    """The model is well formed, but no operator or kernel serves it."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class LimitError(Error):
    """The model went past one of the adjustable limits."""


class CancelledError(Error):
    """The run went past its timeout."""


class ModelWarning(UserWarning):
    """Something doubtful in a model that graft can still run."""


# Indexed by graft_status.
BY_STATUS = (
    Error,
    InvalidError,
    UnsupportedError,
    FileError,
    OutOfMemoryError,
    LimitError,
    CancelledError,
)
