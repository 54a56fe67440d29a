"""The exceptions. Each is a StridewiseError, and also of the class that PyTorch raises."""

from __future__ import annotations

import builtins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class StridewiseError(Exception):
    """An explained failure. Its text is the whole explanation."""

    _json = "{}"

    @property
    def finding(self) -> dict[str, Any]:
        """The explanation as data: kind, severity, message, because, since, site, cause, fixes."""
        import json

        finding: dict[str, Any] = json.loads(self._json)
        return finding

    @classmethod
    def _like(cls, other: StridewiseError) -> StridewiseError:
        error = cls(*other.args)
        error._json = other._json
        return error


class RuntimeError(StridewiseError, builtins.RuntimeError):
    """A view, a shape or a write that cannot be."""


class IndexError(StridewiseError, builtins.IndexError):
    """A dim or an index out of range."""


class ValueError(StridewiseError, builtins.ValueError):
    """A bad value, or a damaged file."""


class TypeError(StridewiseError, builtins.TypeError):
    """Arguments that do not suit the signature."""


class OutOfMemoryError(RuntimeError, MemoryError):
    """Memory that the system refused."""


class OSError(StridewiseError, builtins.OSError):
    """A file that cannot be read or written."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, {**self.__dict__, "errno": self.errno}


class FileNotFoundError(OSError, builtins.FileNotFoundError):
    """A file or folder that does not exist."""


class PermissionError(OSError, builtins.PermissionError):
    """A file that may not be read or written."""


class IsADirectoryError(OSError, builtins.IsADirectoryError):
    """A folder where a file should be."""


class NotADirectoryError(OSError, builtins.NotADirectoryError):
    """A file where a folder should be."""


class _NoDLPackError(TypeError, AttributeError):
    """An object without __dlpack__, for which the array API names AttributeError."""


class _CopyNeededError(ValueError, BufferError):
    """A copy that copy=False forbids, for which the array API names both classes."""


# In the order of sw_category.
_BY_CATEGORY = RuntimeError, IndexError, ValueError, TypeError, OutOfMemoryError, OSError


def _make(category: int, errno: int, text: str, json: str) -> StridewiseError:
    kind = _BY_CATEGORY[category]
    if kind is OSError:
        kind = globals().get(type(builtins.OSError(errno, "")).__name__, OSError)
    error = kind(text.removeprefix("error: ").rstrip("\n"))
    error._json = json
    if isinstance(error, OSError):
        error.errno = errno or None
    return error
