"""Which releases of each framework the adapters work with. Nothing here imports a framework.

There is no upper limit. A newer release is refused only if it has lost a name that calls need.
"""

import operator
import re
import sys
from typing import NamedTuple


class _Requirement(NamedTuple):
    title: str
    oldest: tuple[int, int]
    attributes: tuple[str, ...] = ()
    """The private names that are used in the program's calls, where no guard catches a fault."""


_REQUIREMENTS = {
    "torch": _Requirement(
        "PyTorch",
        (2, 4),
        (
            "_C.DisableTorchFunction",
            "_C._dispatch_has_kernel_for_dispatch_key",
            "_C._get_dispatch_stack_at",
            "_C._get_tracing_state",
            "_C._is_any_autocast_enabled",
            "_C._len_torch_dispatch_stack",
            "_C._len_torch_function_stack",
            "_C._pop_torch_dispatch_stack",
            "_C._pop_torch_function_stack",
            "_C._push_on_torch_dispatch_stack",
            "_C._push_on_torch_function_stack",
            "_ops.OpOverload",
        ),
    ),
    "tensorflow": _Requirement("TensorFlow", (2, 16)),
    "keras": _Requirement("Keras", (3, 0)),
    "jax": _Requirement("JAX", (0, 5)),
    "numpy": _Requirement("NumPy", (1, 26)),
}


class UnsupportedRelease(RuntimeError):
    """The program has imported a release of a framework that no adapter works with."""


def refusal(package: str) -> str | None:
    """Says "WHAT, because WHY" if the imported release of a package is refused.

    A build from source, such as 2.4.0a0+git, counts as the release that it leads to.
    """
    version = getattr(module := sys.modules.get(package), "__version__", None)
    if package not in _REQUIREMENTS or not isinstance(version, str):
        return None
    title, oldest, attributes = _REQUIREMENTS[package]
    numbers = re.match(r"(\d+)\.(\d+)", version)
    if numbers and (int(numbers[1]), int(numbers[2])) < oldest:
        return f"{title} {version}, because Stridewise needs {oldest[0]}.{oldest[1]} or later"
    for attribute in attributes:
        try:
            operator.attrgetter(attribute)(module)
        except AttributeError:
            return f"{title} {version}, because it has no {package}.{attribute}"
    return None


def refusals() -> list[str]:
    return [reason for package in _REQUIREMENTS if (reason := refusal(package))]


def require(*packages: str) -> None:
    """Raises UnsupportedRelease if one of the packages has been imported, and is refused."""
    for reason in filter(None, map(refusal, packages)):
        raise UnsupportedRelease(f"cannot work with {reason}")


def require_for(kind: type) -> None:
    """Raises UnsupportedRelease for a class that derives from one of a refused release."""
    require(*(str(each.__module__).partition(".")[0] for each in kind.__mro__))
