"""Whose op it is, as the stack shows: the user's line, and the function that this line called."""

import enum
import inspect
import itertools
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from types import CodeType, FrameType
from typing import NamedTuple

from stridewise._diagnosis import findings, sites
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.sites import Site


class Origin(NamedTuple):
    site: Site
    name: str
    """The function that was called, such as "random_crop", or nothing for an operator."""
    is_about_images: bool = False
    """Whether it is in tf.image, whose functions add and drop a batch dim on their way."""

    @property
    def spelling(self) -> str:
        return f"{self.name}(...)" if self.name else ""

    @property
    def place(self) -> Json:
        return findings.place(self.site.position, self.spelling, self.site.module)

    def recording(self) -> AbstractContextManager[None]:
        return sites.recording_at(self.site, self.spelling)


OWNERS: dict[CodeType, Callable[[FrameType], tuple[Site, str] | None]] = {}
"""For a frame of this code, the site and the spelling of the ops that a library makes under it."""


class _Role(enum.Enum):
    USERS = enum.auto()
    PLUMBING = enum.auto()
    OPERATOR = enum.auto()
    FUNCTION = enum.auto()
    """It is part of the interface to TensorFlow's ops."""
    LIBRARY = enum.auto()
    """It makes calls for purposes of its own."""
    UNSEEN = enum.auto()
    """No shape that it makes is of the user's choosing."""


# The first that a module's name starts with holds.
_MODULES = {
    _Role.UNSEEN: """tensorflow.python.eager.backprop tensorflow.python.ops.gradients_util
        tensorflow.python.ops.parallel_for tensorflow.python.eager.forwardprop
        keras.src.optimizers keras.src.backend.tensorflow.optimizer""",
    _Role.PLUMBING: """tensorflow.python.util tensorflow.python.autograph
        tensorflow.python.ops.weak_tensor tensorflow.python.profiler tensorflow.python.eager.execute
        keras.src.utils.traceback_utils keras.src.backend.tensorflow.sparse""",
    _Role.OPERATOR: """tensorflow.python.framework.override_binary_operator
        tensorflow.python.ops.tensor_math_operator_overrides
        tensorflow.python.ops.tensor_getitem_override""",
    _Role.FUNCTION: """tensorflow. keras.src.ops.numpy keras.src.ops.nn keras.src.ops.core
        keras.src.ops.math keras.src.ops.linalg keras.src.ops.image keras.src.random
        keras.src.backend.tensorflow.numpy keras.src.backend.tensorflow.nn
        keras.src.backend.tensorflow.core keras.src.backend.tensorflow.math
        keras.src.backend.tensorflow.random keras.src.backend.tensorflow.linalg
        keras.src.backend.tensorflow.image keras.src.backend.common.variables
        keras.src.backend.tensorflow.ops""",
}
_MOST_CODES = 65536
# These are filed by id, since hashing code takes long. Each entry keeps its code.
_roles: dict[int, tuple[_Role, str, CodeType]] = {}


def _public_name(frame: FrameType) -> str:
    """What the program calls a function: resize_images_v2 is tf.image.resize."""
    name = frame.f_code.co_name
    if name in ("__init__", "__call__", "__new__"):
        name = frame.f_code.co_qualname.partition(".")[0].removesuffix("Metaclass")
    if name in ("Function", "ConcreteFunction"):
        return "tf.function"
    function = frame.f_globals.get(name)
    function = inspect.unwrap(function) if inspect.isfunction(function) else None
    exported = getattr(function, "_tf_api_names", ())
    return str(min(exported, key=len)).rpartition(".")[2] if exported else name


def _role_of(frame: FrameType) -> tuple[_Role, str, CodeType]:
    code, module = frame.f_code, str(frame.f_globals.get("__name__"))
    fitting = (role for role, starts in _MODULES.items() if module.startswith((*starts.split(),)))
    role = _Role.USERS if sites.is_users(frame) else next(fitting, _Role.LIBRARY)
    name = "" if role is _Role.USERS else _public_name(frame)
    if role is _Role.FUNCTION and name.startswith(("__", "_run_op")):
        role = _Role.OPERATOR
    if len(_roles) >= _MOST_CODES:
        _roles.clear()
    return _roles.setdefault(id(code), (role, name, code))


def _role(frame: FrameType) -> _Role:
    return (_roles.get(id(frame.f_code)) or _role_of(frame))[0]


def calls_to(start: FrameType) -> list[FrameType]:
    """The frames of TensorFlow's functions that led straight to `start`, innermost first."""
    frames = (frame for frame in sites.outwards(start) if _role(frame) is not _Role.PLUMBING)
    return list(itertools.takewhile(lambda f: _role(f) in (_Role.FUNCTION, _Role.OPERATOR), frames))


def is_making_op(start: FrameType) -> bool:
    return any(".gen_" in str(frame.f_globals.get("__name__")) for frame in calls_to(start))


def caller_of(frame: FrameType) -> FrameType:
    """The frame that made a call, whether or not AutoGraph passed it on."""
    callers = itertools.islice(sites.outwards(frame), 1, None)
    return next((each for each in callers if _role(each) is not _Role.PLUMBING), frame)


def find(start: FrameType, offsets: Mapping[FrameType, int] | None = None) -> Origin | None:
    """None is for the ops of gradients and optimizers. The site is indirect if a library's code
    came between the line and TensorFlow's interface."""
    name, is_about_images, is_indirect = "", False, False
    frame: FrameType | None = start
    while frame:
        role, called, code = _roles.get(id(frame.f_code)) or _role_of(frame)
        if role is _Role.USERS:
            break
        if role is _Role.UNSEEN:
            return None
        if role is _Role.LIBRARY:
            owner = next((each for key, each in OWNERS.items() if key is code), None)
            if owner and (place := owner(frame)):
                return Origin(place[0]._replace(is_indirect=True), place[1].partition("(")[0])
            name, is_indirect = called if called.islower() and called[0] != "_" else name, True
        elif role is not _Role.PLUMBING:
            name = called if role is _Role.FUNCTION else ""
            is_about_images = not is_indirect and "image" in code.co_filename[-20:]
            is_about_images |= not is_indirect and "random_crop" in name
        frame = frame.f_back
    site = sites.find(start, offsets)._replace(is_indirect=is_indirect)
    return Origin(site, name, is_about_images)
