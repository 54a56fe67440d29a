"""Explaining any exception from its traceback: which tensors it involves, and what about them.

The source says which property mattered if the program asked for it, as in an assert or in
`b, t = x.shape`. Otherwise the exception's message does. The engine then finds its origin.
"""

import ast
import math
import re
import textwrap
from collections import UserDict
from collections.abc import Sequence
from typing import NamedTuple

from stridewise._core import Tensor
from stridewise._diagnosis import (
    citations,
    claims,
    findings,
    instructions,
    mentions,
    rendering,
    sites,
    source,
)
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.findings import Json, position_of
from stridewise._diagnosis.mentions import Reader, ShadowOf
from stridewise._diagnosis.source import Stop

_MOST_CLAIMS, _MOST_NAMED, _MOST_FRAMES_READ = 3, 5, 4
_LONGEST_QUOTE = 200
_NEVER_ABOUT_TENSORS = OSError, ImportError, NameError, SyntaxError, StopIteration, RecursionError
_NAMES_A_TENSOR = (
    r"\b(Tensor|torch\.Size|ndarray|return_types)\b|[.']Parameter\b"
    r"|\(position \d|invalid combination of arguments"  # PyTorch parses arguments so.
)
_BY_SHAPE = {*citations.SIZES, Property.VALUES}
_LITERAL = r"(torch|np|numpy)\.\w+\([\d(\[]"

_Evidence = tuple[list[Claim], list[Claim]]
"""The claims about what stood in the way, and the tensors that are involved."""

# The adapters of these explain a call from the arguments that it was given.
_PASS_OPERANDS_ON = "tensorflow.", "keras."


class FailedCall(NamedTuple):
    """What a recorder saw of the call that raised an error. Its operands may have had no names."""

    name: str
    site: sites.Site
    operands: Sequence[Tensor]
    is_users: bool = False
    """Whether it is the very call that the user's line makes, and not one that that leads to."""


def _varied(found: Sequence[Claim], most: int) -> list[Claim]:
    """Of many tensors, such as a list's, one of each shape and dtype is enough."""
    kinds = {(each.tensor.shape, each.tensor.dtype): each for each in reversed(found)}
    varied = [each for each in found if any(each is first for first in kinds.values())]
    return list(found) if len(found) <= most else varied[:most]


def _alike(claim: Claim, operands: Sequence[Claim]) -> list[Claim]:
    """The same claim about the operand that is its tensor, or else about those with its shape, or
    else about those with its size or dtype."""
    x, size = claim.tensor, mentions.value_of(claim)
    moved = [claim._replace(tensor=each.tensor, name=each.name) for each in operands]
    if same := [each for each in moved if each.tensor is x]:
        return same
    if claim.property is Property.DTYPE:
        return [each for each in moved if each.tensor.dtype is x.dtype]
    same = [each for each in moved if claim.property in _BY_SHAPE and each.tensor.shape == x.shape]
    if same or claim.property is not Property.SIZE or size == 1:
        return same
    having = [each for each in moved if size in each.tensor.shape]
    return [mentions.about_dim(each, each.tensor.shape.index(size)) for each in having]


def _too_long(lookup: Sequence[Tensor], arguments: Sequence[Claim]) -> list[Claim]:
    """Indices that a library made itself, and that outnumber its table's rows, are positions along
    a dim of some argument."""
    given = [each.tensor.untyped_storage() for each in arguments]
    rows = [x.size(0) for x in lookup if x.is_floating_point() and x.dim()]
    return [
        Claim(x, Property.SIZE, "", x.dim() - 1)
        for x in lookup
        if not x.is_floating_point() and x.dim() and rows and x.size(-1) > rows[0]
        if not any(x.untyped_storage() is storage for storage in given)
    ]


class Crash:
    """An exception, read from the user's innermost frame inwards."""

    def __init__(
        self,
        error: BaseException,
        shadow_of: ShadowOf,
        call: FailedCall | None,
        split: FailedCall | None = None,
    ) -> None:
        """`split` is the latest call that cut a tensor into pieces, which may not unpack."""
        self.error, self.call = error, call
        self.text = citations.gist(error)
        offsets = sites.offsets_in(error)
        frames = [frame for frame in offsets if not sites.is_ours(frame)]
        users = [number for number, frame in enumerate(frames) if sites.is_users(frame)]
        frames = frames[users[-1] :] if users else frames[-1:]
        self.readers = [Reader(Stop(frame, offsets[frame]), shadow_of) for frame in frames]
        self.site = call.site if call else sites.of_error(error) or sites.at(sites.NOWHERE)
        self.split = (
            split.operands[0] if split and split.site.position == self.site.position else None
        )
        self.operands = self._users_operands()

    def _users_operands(self) -> list[Claim]:
        """A function that the user called has its arguments still, unless it has replaced them."""
        given = list(self.call.operands) if self.call else []
        is_users_call = self.call and self.call.is_users and given
        if self.readers[1:] and not is_users_call:
            callee = self.readers[1]
            values = callee.stop.parameters().values()
            passed = [claim.tensor for value in values for claim in callee.within(value, "")]
            given = passed or given
        return (
            instructions.operands(self.readers[0], given)
            if self.readers
            else instructions.anonymous(given)
        )

    def _subject(self) -> str:
        """What the user's line was doing, such as "model(...)"."""
        stop = self.readers[0].stop if self.readers else None
        if not stop or not stop.node:
            return f"{self.call.name}(...)" if self.call else "the call"
        if stop.instruction == "RAISE_VARARGS":
            return "the check"
        if isinstance(stop.node, ast.Call):
            dots = "..." if stop.node.args or stop.node.keywords else ""
            return f"{source.text_of(stop.node.func)}({dots})"
        if "ITER" in stop.instruction:
            return "the loop"
        nodes = (
            [stop.node]
            if isinstance(stop.node, (ast.expr, ast.AugAssign))
            else instructions.operand_nodes(stop)
        )
        return source.text_of(nodes[0]) if len(nodes) == 1 else "the statement"

    def _checked(self, reader: Reader) -> _Evidence | None:
        """What the condition of an assert or a raise shows."""
        for nodes in instructions.conditions(reader):
            asked = instructions.distinct(c for node in nodes for c in reader.questions(node))
            used = instructions.distinct(c for node in nodes for c in reader.tensors(node))
            if asked:
                parts = (part for node in nodes for part in ast.walk(node))
                is_sliced = any(isinstance(part, ast.Slice) for part in parts)
                asked = citations.merged(asked)
                return asked if is_sliced else citations.narrowed(asked), used or asked
            if used:
                values = [each._replace(property=Property.VALUES) for each in used]
                values = values if any(map(instructions.tests_values, nodes)) else []
                return citations.claims_of(self.text, used) or values, used
        return None

    def _is_pythons_lookup(self, reader: Reader) -> bool:
        """Whether a list or a dict lacks an item, which is no fault of the tensors it holds."""
        node = reader.stop.node
        if not isinstance(self.error, LookupError) or not isinstance(node, ast.Subscript):
            return False
        return source.is_a(reader.value(node.value), (list, tuple, dict, UserDict))

    def _computed(self, reader: Reader) -> _Evidence | None:
        """What the operands of any other instruction show."""
        stop, is_last = reader.stop, reader is self.readers[-1]
        given = self.call.operands if self.call and is_last else ()
        used = instructions.operands(reader, given)
        if isinstance(stop.node, ast.BoolOp):  # Only one of its operands was being tested.
            used = [each for each in used if any(each.tensor is x for x in given)] or used
        nodes = instructions.operand_nodes(stop)
        question = reader.question(stop.node) if stop.node else None
        if used and not question and self._is_pythons_lookup(reader):
            keys = [claim for node in nodes[1:] for claim in reader.tensors(node)]
            return citations.claims_of(self.text, keys) if type(
                self.error
            ) is IndexError else [], used
        if used and not question:
            return [] if self._misfit() else citations.claims_of(self.text, used), used
        asked = [question] if question else [c for node in nodes for c in reader.questions(node)]
        if asked:
            found = [] if citations.is_about_signature(self.text) else instructions.distinct(asked)
            return found, asked
        # An operand that is no tensor may have been made from one here, as `x.grad` is.
        made = [node for node in nodes if is_last and reader.value(node) is source.UNKNOWN]
        used = instructions.distinct(c for node in made for c in reader.tensors(node))
        return ([], used) if used else None

    def _evidence(self) -> _Evidence:
        """This comes from the innermost frame that shows any."""
        names = [reader.stop.frame.f_code.co_qualname for reader in self.readers[1:]]
        # A fault of the backward pass lies in the graph, and a loss's class takes only options.
        if "_engine_run_backward" in names[-1:] or "_Loss.__init__" in names:
            return [], self.operands
        for reader in self.readers[::-1][:_MOST_FRAMES_READ]:
            if value := instructions.unpacked(reader.stop):
                found = instructions.counted(reader, value, self.split)
                used = instructions.distinct(reader.tensors(value)) or found
                evidence = (found, used) if used else None
            elif reader.stop.instruction == "RAISE_VARARGS":
                evidence = self._checked(reader)
            else:
                evidence = self._computed(reader)
            if evidence:
                return evidence
        return citations.claims_of(self.text, self.operands), self.operands

    def _on_arguments(self, inner: Sequence[Claim]) -> list[Claim]:
        """The user's arguments that have what a library's own tensors are faulted for."""
        return instructions.distinct(
            each for claim in inner for each in _alike(claim, self.operands)
        )

    def _misfit(self) -> ast.expr | None:
        """The operand that is not a tensor, and whose type the message complains of."""
        if not self.readers or not isinstance(self.error, (TypeError, AttributeError)):
            return None
        reader = self.readers[0]
        for node in instructions.operand_nodes(reader.stop):
            kind = type(value := reader.value(node))
            is_data = value is None or source.is_a(value, (tuple, list, dict))
            is_cited = re.search(rf"(not|got|'|\()[ \w.]*\b{re.escape(kind.__name__)}\b", self.text)
            if (is_data or kind.__name__ == "ndarray") and is_cited:
                return node
        return None

    def _with_assignment(self, finding: Json, node: ast.AST | None) -> Json:
        """Blames the line that assigned a value which has no history."""
        reader = self.readers[0]
        if not isinstance(node, ast.Name) or not (statement := reader.stop.assignment(node)):
            return finding
        kind = type(reader.value(node)).__name__
        position = reader.stop.frame.f_code.co_filename, statement.lineno
        cause = findings.place(position, source.text_of(statement.value))
        return finding | {"cause": cause, "since": f"gave {node.id} its value, of type {kind}"}

    def _miscount(self, found: Sequence[Claim]) -> str:
        """The message for an unpacking on the user's own line, or nothing."""
        stop = self.readers[0].stop if self.readers else None
        if not stop or not isinstance(stop.node, (ast.Tuple, ast.List)):
            return ""
        if not (value := instructions.unpacked(stop)):
            return ""
        text, sizes = source.text_of(value), source.items(self.readers[0].value(value))
        if found and found[0].property is Property.RANK and sizes:
            text = f"the {rendering.counted(len(sizes), 'size')} of {text}"
        return f"cannot unpack {text} into {rendering.counted(len(stop.node.elts), 'name')}"

    def _worded(
        self, kind: str, found: Sequence[Claim], because: str, is_sure: bool = False
    ) -> Json:
        found, subject = _varied(found, _MOST_CLAIMS), self._subject()
        message = f"{subject} raises {type(self.error).__name__}"
        if found:
            noun = claims.noun_for(found[0])
            names = " and ".join({each.name: None for each in found})
            message = f"{subject} fails on the {noun} of {names}"
        message = self._miscount(found) or message
        with sites.recording_at(self.site):
            finding = claims.explain(
                "call", kind, message, found, because=because, blames_first=is_sure
            )
        op = self.call.name if self.call else ""
        finding["site"] = findings.place_of(self.site, op)
        finding["related"] = [each for each in finding.get("related", ()) if each["place"]["file"]]
        if finding["since"] and finding["cause"]["file"]:
            return finding
        finding |= {"cause": finding["site"], "since": ""}
        nodes = instructions.operand_nodes(self.readers[0].stop) if self.readers else []
        unwatched = (node for node in nodes if found and source.text_of(node) == found[0].name)
        blamed = self._misfit() or next(unwatched, None)
        return self._with_assignment(finding, blamed) if blamed else finding

    def _is_refused_by_a_layer(self) -> bool:
        module = self.readers[-1].stop.frame.f_globals.get("__name__") if self.readers else ""
        return str(module).startswith("torch.nn.") and not isinstance(self.error, AttributeError)

    def explain(self) -> Json | None:
        """A finding, unless no tensor is seen to be involved."""
        if isinstance(self.error, _NEVER_ABOUT_TENSORS) or not isinstance(self.error, Exception):
            return None
        found, used = self._evidence()
        unpacked = instructions.unpacked(self.readers[-1].stop) if self.readers else None
        parts = ast.walk(unpacked) if unpacked else ()
        is_involved = bool(used or self.call or re.search(_NAMES_A_TENSOR, self.text))
        is_involved = is_involved or any(self.readers[-1].suggests_a_tensor(part) for part in parts)
        if not (is_involved or self._is_refused_by_a_layer()):
            return None
        if self.readers[1:]:
            found = self._on_arguments(found) or found
        is_miscounted = unpacked and isinstance(self.error, ValueError)
        kind = "size-mismatch" if is_miscounted else citations.kind_of(self.text, found)
        finding = self._worded(kind, found, self._quote())
        return finding if found else self.with_operands(finding, self.operands or used)

    def _quote(self) -> str:
        return textwrap.shorten(self.text, _LONGEST_QUOTE, placeholder="...")

    def with_operands(self, finding: Json, operands: Sequence[Claim]) -> Json:
        def described(claim: Claim) -> str:
            x = claim.tensor
            dtype = str(x.dtype).removeprefix("torch.")
            more = f" {dtype}" if finding["kind"] == "dtype-mismatch" else ""
            return f"{claim.name}: {tuple(x.shape)}{more}"

        # A scalar's shape tells nothing, and a literal such as torch.ones(2, 3) shows its own.
        shown = [
            each for each in operands if each.tensor.dim() and not re.match(_LITERAL, each.name)
        ]
        return {"operands": ", ".join(map(described, _varied(shown, _MOST_NAMED)))} | finding

    def complete(self, finding: Json) -> Json:
        """Gives a rule's finding the source's names for the operands. If the fault seemed to begin
        inside an installed library, it is led back to an argument of the user's call."""
        if not self.readers or position_of(finding["site"]) != self.site.position:
            return finding
        if self.site.is_nested:
            finding = finding | {"fixes": []}  # They would be edits to the library.
        if self._stops_short(finding) and (led := self._led_back(finding)):
            return led
        named = [each for each in self.operands if each.name is not instructions.NO_NAME]
        fixes = [self._pasteable(fix, named) for fix in finding["fixes"]]
        # A dict that is passed whole is a checkpoint or the like, most of which is in order.
        arguments = getattr(self.readers[0].stop.node, "args", ())
        has_dict = any(source.is_a(self.readers[0].value(each), dict) for each in arguments)
        return self.with_operands(finding | {"fixes": fixes}, [] if has_dict else named)

    def _pasteable(self, fix: Json, named: Sequence[Claim]) -> Json:
        """Calls the operand that a fix changes by its name in the source, if that is certain."""
        inner = (str(each.stop.frame.f_globals.get("__name__")) for each in self.readers[1:])
        is_direct = all(module.startswith(_PASS_OPERANDS_ON) for module in inner)
        direct = [each.tensor for each in self.operands] if is_direct else []
        given, subject = self.call.operands if self.call else direct, fix.get("subject")
        alike = {id(x) for x in given if subject and str(tuple(x.shape)) == subject["shape"]}
        names = [each.name for each in named if {id(each.tensor)} == alike]
        if not subject or not names or not re.fullmatch(r"[\w.\[\]']+", names[0]):
            return fix
        code = fix["code"]
        return fix | {"code": code[: subject["start"]] + names[0] + code[subject["end"] :]}

    def _stops_short(self, finding: Json) -> bool:
        """Whether a rule blames the inside of a library, or knew nothing of the tensors' history.
        One that weighed a layer against its input has chosen between the two already."""
        if not self.site.is_nested:
            return not (finding["site"]["op"] or finding["since"])
        cause = position_of(finding["cause"])
        is_open = "mismatch" not in finding and sites.enters_a_library(cause)
        return is_open or cause == self.site.position

    def _led_back(self, finding: Json) -> Json | None:
        found: list[Claim] = []
        if finding["kind"] in ("size-mismatch", "broadcast-mismatch", "element-count"):
            found = citations.cited_sizes(self.text, self.operands)
            found = found or self._on_arguments(self._evidence()[0])
        elif finding["kind"] == "index-out-of-range" and self.call:
            found = self._on_arguments(_too_long(self.call.operands, self.operands))
        # The rule blamed one tensor, which may be an argument that the library has reshaped.
        count = math.prod(finding["layout"]["shape"]) if "layout" in finding else None
        found.sort(key=lambda claim: claim.tensor.numel() != count)
        is_sure = len([claim for claim in found if claim.tensor.numel() == count]) == 1
        led = self._worded(finding["kind"], found, finding["message"], is_sure)
        if not found or not led["since"]:
            return None
        others = [
            {"place": finding["cause"], "text": finding["since"]},
            *finding.get("related", ()),
        ]
        known = {self.site.position, position_of(led["cause"])}
        others = [
            each for each in others if each["text"] and position_of(each["place"]) not in known
        ]
        related = {position_of(each["place"]): each for each in (*others, *led["related"])}
        return led | {
            "site": finding["site"],
            "fixes": finding["fixes"],
            "related": [*related.values()],
        }

    def is_unrelated(self) -> bool:
        """Whether it is seen that no tensor was involved. A call in the failing expression may have
        used any tensor of its frame, and a library's frames may have used any of theirs."""
        if not self.readers or not (node := self.readers[0].stop.node) or self._evidence()[1]:
            return False
        users, *others = self.readers
        nodes: list[ast.AST] = [part for group in instructions.conditions(users) for part in group]
        nodes = nodes or [instructions.unpacked(users.stop) or node]
        parts = [part for each in nodes for part in users.behind(each)]
        if any(users.suggests_a_tensor(part) or any(users.tensors(part)) for part in parts):
            return False
        if any(map(users.names_a_framework, parts)):
            return False
        failed = None if users.stop.instruction == "RAISE_VARARGS" else node
        if any(isinstance(part, ast.Call) and part is not failed for part in parts):
            others.append(users)
        return not any(
            reader.within(value, "")
            for reader in others
            for value in reader.stop.variables.values()
        )
