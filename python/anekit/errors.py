"""The exceptions. One from the C library carries its message: the place, cause and remedy."""


class Error(RuntimeError):
    """The base of all the others. Core ML's failures are RuntimeErrors too."""


class InvalidArgumentError(Error, ValueError):
    """A wrong name, shape, value or option."""


class InputNameError(InvalidArgumentError, KeyError):
    """An input that the model does not have, or one that it needs and was not given."""

    # KeyError would show the message in quotes.
    __str__ = RuntimeError.__str__


class InputTypeError(InvalidArgumentError, TypeError):
    """An object of the wrong kind, such as text for a tensor."""


class InvalidDataError(Error, ValueError):
    """A malformed model or file."""


class UnsupportedError(Error):
    """Well formed, but not something that anekit does."""


class NotFoundError(Error, FileNotFoundError):
    """A file that is needed is absent or unreadable."""


class LimitError(Error):
    """Beyond a documented limit, or beyond the machine's memory."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class WriteError(Error, OSError):
    """Writing a file failed."""


class UnavailableError(Error):
    """The engine does not exist on this machine."""


class FailedError(Error):
    """The work itself failed."""


class TimedOutError(Error, TimeoutError):
    """The work is over its time limit."""


class ModelWarning(UserWarning):
    """An oddity that loading accepted, or the reason for a placement."""
