"""What load() gives for an object that only running a file's code could make."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Placeholder:
    """Stands for a pickled object or class, such as an argparse.Namespace. Nothing was run.

    `pickled_name` is the class or function that the file names, `pickled_args` what it would be
    called with (None if it is only named), and `pickled_state` what it would then be given. The
    entries of a state that is a dict can be read as attributes, and through vars().
    """

    __slots__ = "pickled_args", "pickled_name", "pickled_state"

    def __init__(self, name: str, args: tuple[Any, ...] | None = None, state: Any = None) -> None:
        self.pickled_name, self.pickled_args, self.pickled_state = name, args, state

    # Not a real __dict__, where a file could put an attribute such as __array_interface__.
    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        return self.pickled_state if isinstance(self.pickled_state, dict) else {}

    def __getattr__(self, attribute: str) -> Any:
        is_own = attribute in self.__slots__ or attribute.startswith("__")
        if not is_own and attribute in vars(self):
            return self.pickled_state[attribute]
        raise AttributeError(f"the placeholder has no attribute {attribute!r}")

    def __repr__(self) -> str:
        return f"<placeholder for {self.pickled_name!r}>"
