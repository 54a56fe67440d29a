"""Telling from another library's message which property of which operand stood in its way.

This is the last resort, for calls that have no rule. The message's words choose the property, and
the sizes, ranks and dtypes that it cites choose the operands.
"""

import re
from collections.abc import Sequence

from stridewise._diagnosis import findings
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.mentions import about_dim

_MOST_LINES = 3
# TensorFlow says at length which node of a graph has failed.
_ABOUT_NODES = (
    r"(?s:^.*Detected at node .*\n  File \"[^\n]*\n\n)|\{\{function_node [^}]*\}\}|\[\[\{\{node .*"
    r"|\[Op:.*|Error in user-defined function .*?::[\w\[\]]+: |(?s:; NodeDef: .*)"
    r"| for '?\{\{node .*\)'(?= with input shapes)"
)
_DEVICE = r"\bdevices?\b|meta tensor"
_DTYPE = (
    r"(?i:dtype|scalar ?type|data type|floating.point|\b(float|u?int|complex)\d+\b|boolean)"
    r"|\b(Float|Double|Half|BFloat16|Long|Int|Short|Byte|Char|Bool)(Tensor)?\b"
    r"|\btype \(|integral|long int|(type|!=|got|and) double|double (!=|and)"
)
# PyTorch's kernels call dtypes by these names.
_DTYPE_NAMES = {"float32": "float", "float64": "double", "float16": "half", "int64": "long"}
_DTYPE_NAMES |= {"int32": "int", "int16": "short", "int8": "char", "uint8": "byte"}
_RANK = (
    r"\b\d+\s?-?d\b|\b(\d+|one|two|three|four)[ -]dim|number of dim|\bndim|\brank\b|dim\(\)"
    r"|dimensionality|dimension out of range|too many indices|must be a (matrix|vector)"
    r"|(dims?|dimensions?) (must|should) be|with dim \d|values to unpack"
)
_COUNT = r"one (element|value)\b(?! per)|to scalar|scalar outputs|(size.1|0-dimensional) arrays"
_COUNT += r"|unsupported format string"
_SIGNATURE = r"\(\): argument '|invalid combination of arguments|(keyword|positional) argument"
_SIGNATURE += r"|has no attribute|is not (callable|subscriptable)|invalid data type|be an iterable"
_BAD_INDEX = (
    r"(?i)\b(index|indices|target|class values?)\b.*(out of (range|bounds)|must be smaller)"
)
_NOT_AN_INDEX = r"converted to an index|indices must be integers"
_STRIDES = r"contiguous|\bstrides?\b"
_VALUES = r"\b(nan|inf|finite|values?|elements?|between|negative|positive|singular|range|bounds)\b"
_SHAPE = r"[\[(]\s*(\d+(?:\s*,\s*\d+)*)\s*,?\s*[\])]|\b(\d+(?:x\d+)+)\b"
_DIM = r"\b(?:dim|dimension|axis)[ =]+(-?\d+)"
# These numbers are positions, not sizes.
_ORDINAL = (
    _DIM
    + r"|(?:#|position |number |element |entry |index |argument |divisible by )\d+|\b\d+-?[dD]\b"
)

SIZES = {Property.RANK, Property.COUNT, Property.SIZE, Property.SHAPE}
_KINDS = {Property.DTYPE: "dtype-mismatch", Property.DEVICE: "device-mismatch"}
_KINDS |= dict.fromkeys(SIZES, "size-mismatch")


def gist(error: BaseException) -> str:
    """The start of the message, on one line. TorchScript quotes the message that matters at the end
    of its own, and Keras puts it, in bold, after a paragraph that gives no figures."""
    text = re.split(
        r"(?m)^(?: {4})?\w+Error: ", re.sub(r"\x1b\[\d+m", "", findings.text_of(error))
    )[-1]
    text = re.sub(_ABOUT_NODES, "", text)
    text = text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
    first, *others = text.strip().split("\n\n")
    paragraph = next((each for each in (first, *others[:1]) if re.search(r"\d", each)), first)
    return " ".join(line.strip() for line in paragraph.splitlines()[:_MOST_LINES])


def _all(operands: Sequence[Claim], about: Property) -> list[Claim]:
    return [each._replace(property=about) for each in operands]


def _by_dtype(text: str, operands: Sequence[Claim]) -> list[Claim]:
    """Those whose dtype is cited. The last one cited comes first: it follows "but got"."""

    def place(operand: Claim) -> int:
        name = str(operand.tensor.dtype).removeprefix("torch.")
        words = rf"\b({name}|{_DTYPE_NAMES.get(name, name)})(tensor)?\b"
        return max((match.start() for match in re.finditer(words, text, re.I)), default=-1)

    cited = sorted((each for each in operands if place(each) >= 0), key=place, reverse=True)
    return _all(cited or operands, Property.DTYPE)


def _cited_shapes(text: str) -> list[tuple[int, ...]]:
    lists = (listed or crossed for listed, crossed in re.findall(_SHAPE, text))
    return [tuple(map(int, re.findall(r"\d+", each))) for each in lists]


def _by_rank(text: str, operands: Sequence[Claim]) -> list[Claim]:
    got = re.split(r"\b(?:but|got|found|received)\b", text, maxsplit=1)[-1]
    got = re.sub(r"\(expected \d+", "", got)
    shapes, numbers = _cited_shapes(got), set(map(int, re.findall(r"\d+", got)))
    cited = [each for each in operands if tuple(each.tensor.shape) in shapes]
    cited = cited or [each for each in operands if each.tensor.dim() in numbers]
    return _all(cited or operands, Property.RANK)


def cited_sizes(text: str, operands: Sequence[Claim]) -> list[Claim]:
    """For each operand, the size that the message cites, or else its shape if it cites that."""
    shapes = _cited_shapes(text)
    dims = [int(dim) for dim in re.findall(_DIM, text)]
    bare = re.sub(_SHAPE, lambda match: "" if re.search("[,x]", match[0]) else match[0], text)
    numbers = set(map(int, re.findall(r"(?<![\w.])\d+(?!\w|\.\d)", re.sub(_ORDINAL, "", bare))))
    if not any(tuple(each.tensor.shape) in shapes for each in operands) and "samples" in text:
        numbers |= {size for listed in shapes for size in listed}  # It lists a length for each.
    claims = []
    whole = [each for each in operands if tuple(each.tensor.shape) in shapes]
    for operand in whole or operands:
        shape = tuple(operand.tensor.shape)
        cited = [dim for dim, size in enumerate(shape) if size in numbers]
        cited = [dim for dim in cited if dim in dims or dim - len(shape) in dims] or cited
        cited = [dim for dim in cited if shape[dim] != 1] or cited
        is_flattened = operand.tensor.numel() in numbers - set(shape)
        if len({shape[dim] for dim in cited}) == 1 and not is_flattened:
            claims.append(about_dim(operand, cited[-1]))
        elif cited or is_flattened or shape in shapes:
            claims.append(operand._replace(property=Property.SHAPE))
    return narrowed(claims, text)


def merged(claims: Sequence[Claim]) -> list[Claim]:
    """Several claims about one tensor's sizes are one about its shape."""
    result: list[Claim] = []
    for claim in claims:
        alike = (n for n, each in enumerate(result) if each.tensor is claim.tensor)
        place = next((n for n in alike if {result[n].property, claim.property} <= SIZES), None)
        if place is None:
            result.append(claim)
        elif (result[place].property, result[place].dim) != (claim.property, claim.dim):
            result[place] = claim._replace(property=Property.SHAPE)
    return result


def narrowed(claims: Sequence[Claim], text: str = "") -> list[Claim]:
    """Of two shapes, only the size in which they differ matters. If their ranks differ, that is
    what matters to a comparison in the source, which has no `text`; broadcasting lines them up."""
    if text and not re.search("same|equal|match|broadcast", text):
        return list(claims)
    if len(claims) == 2 and all(each.property is Property.SHAPE for each in claims):
        a, b = (each.tensor.shape for each in claims)
        dims = [dim for dim in range(-min(len(a), len(b)), 0) if a[dim] != b[dim]]
        if findings.kind_by_words(text) == "broadcast-mismatch":
            dims = [dim for dim in dims if 1 not in (a[dim], b[dim])][-1:]
        elif len(a) != len(b):
            return list(claims) if text else _all(claims, Property.RANK)
        if len(dims) == 1:
            return [about_dim(each, dims[0]) for each in claims]
    return list(claims)


def is_about_signature(text: str) -> bool:
    """Whether an argument is of the wrong type or has the wrong name, whatever its properties."""
    return bool(re.search(_SIGNATURE, text))


def claims_of(text: str, operands: Sequence[Claim]) -> list[Claim]:
    """No claim means that the message is about no property, as when an option is misspelt."""
    if re.search(_NOT_AN_INDEX, text):
        bounds = operands[1:] or operands
        floats = [each for each in bounds if each.tensor.is_floating_point()]
        several = [each for each in bounds if each.tensor.numel() != 1]
        return _all(floats, Property.DTYPE) or _all(several, Property.COUNT)
    if re.search(_COUNT, text, re.I):
        return _all([each for each in operands if each.tensor.numel() != 1], Property.COUNT)
    if is_about_signature(text):
        return []
    if re.search(r"invalid values|\bnan\b", text, re.I):
        return _all(operands, Property.VALUES)
    if re.search(_DEVICE, text, re.I):
        return _all(operands, Property.DEVICE)
    if re.search(_DTYPE, text):
        return _by_dtype(text, operands)
    if re.search(_RANK, text, re.I):
        return _by_rank(text, operands)
    indices = [each for each in operands if not each.tensor.is_floating_point()]
    if indices and re.search(_BAD_INDEX, text):
        return _all(indices, Property.VALUES)
    if re.search(_STRIDES, text) and (
        strided := [each for each in operands if not each.tensor.is_contiguous()]
    ):
        return _all(strided, Property.GAP)
    is_about_sizes = findings.kind_by_words(text)
    if not is_about_sizes and re.search(_VALUES, text, re.I):
        return cited_sizes(re.sub(r"\b[01]\b", "", text), operands) or _all(
            operands, Property.VALUES
        )
    cited = cited_sizes(text, operands)
    return narrowed(cited or (_all(operands, Property.SHAPE) if is_about_sizes else []), text)


def kind_of(text: str, claims: Sequence[Claim]) -> str:
    """The kind that is closest to a failure with this message and these claims."""
    by_words = findings.kind_by_words(text)
    if by_words in ("out-of-memory", "not-resizable"):
        return by_words
    if claims and claims[0].property is Property.VALUES and re.search(_BAD_INDEX, text):
        return "index-out-of-range"
    if "expected sequence of length" in text:  # The lists that should make a tensor are ragged.
        return "size-mismatch"
    kind = _KINDS.get(claims[0].property, "bad-argument") if claims else "bad-argument"
    return by_words if by_words and kind == "size-mismatch" else kind
