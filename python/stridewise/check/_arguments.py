"""Telling the arguments that are plain values from the texts that stand for tensors."""

import ast
import contextlib
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from stridewise._frameworks.samples import map_items
from stridewise.check._inputs import BATCH_NAMES, Inputs, NoInputs, Value, dtype_called, is_shape

_NAME = r"[^\W\d]\w*"
_KEYWORD = rf"{_NAME}(?:\.\w+)*"
_PLAIN = re.compile(rf"({_KEYWORD})?:=(.*)", re.S)
_ASSIGNED = re.compile(rf"({_KEYWORD})=(.+)", re.S)
_NAMED = re.compile(rf"({_KEYWORD}):(.+)", re.S)
# After `T=`, these are the values of a size, and perhaps more dims and options.
_SIZES = re.compile(r"\d+(?:\.\..*|(?:/\d*)+|)(?:[,:].*)?", re.S)
_DIMS = re.compile(r"[\w=./]+[,:][\w,:=./]*")
_WORDS = re.compile(r"[^\W\d][^,:=]*")
_NO_LITERAL = object()


class Arguments(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@dataclass(frozen=True)
class _Either:
    """`steps=3` on the command line, which is a keyword's value or a tensor with a named size."""

    name: str
    number: int


# The command line


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return _NO_LITERAL


def _value(text: str) -> Value:
    """The shell takes a string's quotes away, so what is no literal is a string."""
    return Value(text if (literal := _literal(text)) is _NO_LITERAL else literal)


def _structure(text: str) -> Any:
    """A dict, in which a text is read as `summary` reads it."""
    if not isinstance(literal := _literal(text), dict):
        example = """'{"image": "B,3,224,224", "scale": 2}'"""
        raise ValueError(f"cannot read the dict {text!r}: write it as in {example}")
    return literal


def _is_option(text: str) -> bool:
    word = text.partition(":")[0]
    return dtype_called(word) is not None or word == "channels_last"


def _assigned(text: str) -> Any:
    """What follows `keyword=`, if it cannot be the values of a size."""
    if text.startswith("{"):
        return _structure(text)
    is_tensor = _DIMS.fullmatch(text) and _literal(text) is _NO_LITERAL
    return text if is_tensor else _value(text)


def _one(text: str) -> tuple[str | None, Any]:
    """The keyword, if there is one, and the argument."""
    if match := _PLAIN.fullmatch(text):
        return match[1], _value(match[2])
    if text.lstrip().startswith("{"):
        return None, _structure(text)
    if match := _ASSIGNED.fullmatch(text):
        keyword, rest = match.groups()
        if "." in keyword or not _SIZES.fullmatch("".join(rest.split())):
            return keyword, _assigned(rest)
        if rest.isdecimal():
            return None, _Either(keyword, int(rest))
    # In `mask:B,T` the first word is a keyword; in `B:int64` it is a size.
    if (match := _NAMED.fullmatch(text)) and not _is_option(match[2]):
        return match[1], _structure(match[2]) if match[2].startswith("{") else _as_tensor(match[2])
    literal = _literal(text)
    is_value = literal is None or type(literal) in (bool, float, str)
    return None, Value(literal) if is_value else _as_tensor(text)


def _as_tensor(text: str) -> str:
    """A comma after a lone name keeps it from being taken for a word."""
    return f"{text}," if text.isidentifier() else text


def of_command(texts: list[str]) -> Arguments:
    """The arguments that the `--input` options give. `batch.image:...` is an item of a dict."""
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    for keyword, argument in map(_one, texts):
        if keyword is None:
            args.append(argument)
            continue
        *outer, last = keyword.split(".")
        table = kwargs
        for key in outer:
            if not isinstance(table := table.setdefault(key, {}), dict):
                raise ValueError(f"{keyword} is an item of {key}, which is not a dict")
        if last in table:
            raise ValueError(f"{keyword} is given twice")
        table[last] = argument
    return Arguments(tuple(args), kwargs)


# What the model's signature decides


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif is_shape(value):
        yield ",".join(map(str, value)) + ","
    elif isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


class _Reader:
    def __init__(self, given: Arguments, signature: inspect.Signature | None, method: str) -> None:
        self.parameters = dict(signature.parameters) if signature else {}
        self.method = method
        self.notes: list[str] = []
        shapes = (
            text for text in _texts([given.kwargs, *given.args]) if not _WORDS.fullmatch(text)
        )
        self.size_names = {name for text in shapes for name in re.findall(_NAME, text)}

    @staticmethod
    def is_short(name: str) -> bool:
        return len(name) == 1 or (len(name) == 2 and name[0].isupper())

    def is_size(self, name: str) -> bool:
        """Whether it is written as the names of sizes are, or is one in another input."""
        return self.is_short(name) or name.lower() in BATCH_NAMES or name in self.size_names

    def _says(self, keyword: str | None, kind: str) -> bool:
        if not (parameter := self.parameters.get(keyword or "")):
            return False
        annotation = getattr(parameter.annotation, "__name__", "") + str(parameter.annotation)
        return type(parameter.default).__name__ == kind or bool(
            re.search(rf"\b{kind}\b", annotation)
        )

    def read(self, value: Any, keyword: str | None = None) -> Any:
        """The argument, with a Value for each string that does not stand for a tensor."""
        if not isinstance(value, str):
            return value if is_shape(value) else map_items(value, self.read)
        if self._says(keyword, "Tensor"):
            return value
        if self._says(keyword, "str"):
            return Value(value)
        name, _, sizes = value.partition("=")
        if sizes and name in self.parameters and not self.is_short(name):
            text = f"{value} as a tensor with no keyword, whose first size is named {name}"
            self.notes.append(f"{text}; {name}:SIZES gives it the keyword")
        if not _WORDS.fullmatch(value) or self.is_size(value):
            return value
        if value.isidentifier():
            self.notes.append(f'"{value}" as a string; "{value}," is a tensor with one named size')
        return Value(value)

    def is_keyword(self, either: _Either, is_alone: bool) -> bool:
        name, number = either.name, either.number
        takes_any = any(each.kind is each.VAR_KEYWORD for each in self.parameters.values())
        is_taken = name in self.parameters or (takes_any and not self.is_size(name))
        is_tensor = is_alone or name in self.size_names or self._says(name, "Tensor")
        if is_taken and not is_tensor:
            text = f"the number {number}, for {self.method}'s argument {name}"
            self.notes.append(f"{name}={number} as {text}; {name}:{number} is a tensor")
        elif is_taken or not self.is_size(name):
            text = f"a tensor of shape ({number},); {name}:={number} is a number"
            self.notes.append(f"{name}={number} as {text}")
        return is_taken and not is_tensor


def resolved(
    given: Arguments, signature: inspect.Signature | None, method: str, has_others: bool
) -> tuple[Arguments, list[str]]:
    """The arguments for `Inputs`, and a note on each that could have been read in two ways.

    `has_others` says that a dataset or the model itself gives tensors too.
    """
    reader, args = _Reader(given, signature, method), list[Any]()
    kwargs = {key: reader.read(value, key) for key, value in given.kwargs.items()}
    is_alone = not has_others and not any(_texts([given.kwargs, *given.args]))
    if not has_others and not given.kwargs and len(given.args) == 1:  # Some input is a tensor.
        reader.size_names.update(each for each in given.args if isinstance(each, str))
    positional = [name for name, p in reader.parameters.items() if p.kind < p.VAR_POSITIONAL]
    for argument in given.args:
        if not isinstance(argument, _Either):
            args.append(reader.read(argument, next(iter(positional[len(args) :]), None)))
        elif reader.is_keyword(argument, is_alone and not args):
            kwargs[argument.name] = argument.number
        else:
            args.append(f"{argument.name}={argument.number}")
    return Arguments(tuple(args), kwargs), reader.notes


def validate(given: Arguments) -> None:
    """Raises ValueError if the text of a tensor cannot be read, whatever the model is."""
    with contextlib.suppress(NoInputs):
        Inputs(*resolved(given, None, "", has_others=False)[0])


def has_positional_tensors(given: Arguments) -> bool:
    return any(any(_texts(argument)) for argument in given.args)
