"""What load() gives for an object that only running a file's code could make."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Placeholder:
    """Stands for a pickled object or class, such as an argparse.Namespace. Nothing was run.

    `name` is the class or function that the file names, `args` what it would be called with (None
    if it is only named), and `state` what it would then be given. The entries of a state that is a
    dict can be read as attributes.
    """

    __slots__ = "args", "name", "state"

    def __init__(self, name: str, args: tuple[Any, ...] | None = None, state: Any = None) -> None:
        self.name, self.args, self.state = name, args, state

    def __getattr__(self, attribute: str) -> Any:
        is_own = attribute in self.__slots__ or attribute.startswith("__")
        if not is_own and isinstance(self.state, dict) and attribute in self.state:
            return self.state[attribute]
        raise AttributeError(f"the placeholder has no attribute {attribute!r}")

    def __repr__(self) -> str:
        return f"<placeholder for {self.name!r}>"
