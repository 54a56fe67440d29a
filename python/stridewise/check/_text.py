"""A checker's report as text."""

import linecache
import textwrap
from collections.abc import Iterable, Iterator, Mapping

from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.rendering import counted, position, render_finding
from stridewise.check._folding import Fold, folded

_HEADINGS = "layer", "type", "output", "order", "parameters", "bytes", ""
_MOST_OUTPUTS = 3
_MOST_NAMES = 5
_LONGEST_SOURCE = 200
_WORTH_TELLING = 0.95  # of the peak


def amount(nbytes: int) -> str:
    power = min(max(nbytes.bit_length() - 1, 0) // 10, 6)
    return f"{nbytes / 1024**power:.1f} {'KMGTPE'[power - 1]}iB" if power else f"{nbytes} B"


def listed(values: Iterable[object], conjunction: str = "and") -> str:
    *others, last = map(str, values)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def assignment(values: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _with(sizes: Mapping[str, int]) -> str:
    return f" with {assignment(sizes)}" if sizes else ""


def _plain(text: str) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _shape(output: Json, usual_dtype: str) -> str:
    dims = [name or str(size) for name, size in zip(output["names"], output["shape"], strict=True)]
    text = f"({dims[0]},)" if len(dims) == 1 else f"({', '.join(dims)})"
    return text if output["dtype"] == usual_dtype else f"{text} {output['dtype']}"


def _cells(row: Json, report: Json, dtype: str) -> list[str]:
    outputs, number = row["outputs"], row["finding"]
    more = len(outputs) - _MOST_OUTPUTS
    shapes = " ".join(_shape(each, dtype) for each in outputs[:_MOST_OUTPUTS])
    mark = "" if number is None else f"<- {report['findings'][number]['severity']}"
    return [
        _plain(row["name"]),
        _plain(row["type"]) + (f" x {row['calls']}" if row["calls"] > 1 else ""),
        f"{shapes} and {more} more" if more > 0 else shapes,
        outputs[0]["order"] if outputs else "",
        f"{row['parameters']:,}" if row["parameters"] else "",
        amount(row["bytes"]) if outputs else "",
        mark,
    ]


def _line_of(fold: Fold) -> str:
    first, last = fold.names[0], fold.names[-1]
    like = fold.like if len(fold.like) <= _MOST_NAMES else [f"{fold.like[0]} to {fold.like[-1]}"]
    text = f"{first}:" if first == last else f"{first} to {last}: {len(fold.names)} more"
    text += f" like {listed(like)}"
    count = sum(row["parameters"] for row in fold.rows)
    return _plain(f"... {text}, with {count:,} parameters" if count else f"... {text}")


def _table(report: Json, fold: bool) -> Iterator[str]:
    """A dtype is shown where it changes, starting from float32."""
    lines: list[list[str] | str] = [list(_HEADINGS)]
    dtype = "float32"
    for row in folded(report["layers"]) if fold else report["layers"]:
        if isinstance(row, Fold):
            lines.append(_line_of(row))
            continue
        lines.append(_cells(row, report, dtype))
        first = row["outputs"][0]["dtype"] if row["outputs"] else ""
        dtype = first if "float" in first else dtype
    rows = [cells for cells in lines if isinstance(cells, list)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for cells in lines:
        if isinstance(cells, str):
            yield cells
            continue
        aligned = (f"{c:{a}{w}}" for c, a, w in zip(cells, "<<<<>><", widths, strict=True))
        yield "  ".join(aligned).rstrip()


def _finding(finding: Json, form: str) -> str:
    text = render_finding(finding, form)
    if finding["count"] > 1 and finding["severity"] == "error":
        text += f"  also     in {counted(finding['count'] - 1, 'other layer')}\n"
    if finding.get("when"):
        text += f"  when     {finding['when']}\n"
    if finding.get("repair"):
        text += f"  then     the check went on as if {_plain(finding['repair'])}\n"
    return text


def _tried(trials: list[Json]) -> str:
    values = {name: sorted({t["sizes"][name] for t in trials}) for name in trials[0]["sizes"]}
    text = "; ".join(f"{name}={listed(each)}" for name, each in values.items())
    failed = len([trial for trial in trials if trial["failed"]])
    if failed == len(trials):
        return f"{text}: every run fails"
    verb = "fails" if failed == 1 else "fail"
    return f"{text}: {failed} of {len(trials)} runs {verb}" if failed else text


def parts(nbytes: Mapping[str, int]) -> str:
    """The parts of the peak in training."""
    return ", ".join(
        f"{key.replace('optimizer_', 'optimiser ')} {amount(each)}" for key, each in nbytes.items()
    )


def _memory(report: Json) -> str:
    heaviest = max(report["trials"], key=lambda trial: trial["peak_bytes"])
    peak, limit = report["peak_bytes"], report["memory_limit"]
    text = amount(peak) if heaviest["complete"] else f"at least {amount(peak)}"
    text += f" at the peak{_with(heaviest['sizes'])}"
    text += ", in training" if report["train"] else ", in inference"
    if optimizer := report["optimizer"]:
        text += " with no optimiser" if optimizer == "none" else f" with {_plain(optimizer)}"
    if limit is not None:
        text += f": {'over' if peak > limit else 'within'} the limit of {amount(limit)}"
    return text


def _where(place: Json) -> str:
    if place["file"]:
        return f"at {_plain(position(place['file'], place['line']))}"
    return f"in {_plain(place['module'] or 'the model')}"


def _some(names: list[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} other layers"]
    return _plain(listed(names))


def _totals(report: Json) -> Iterator[tuple[str, str]]:
    count = report["parameters"]
    parameters = "1 parameter" if count == 1 else f"{count:,} parameters"
    yield "weights", f"{parameters}; {amount(report['weight_bytes'])} with buffers"
    yield "memory", _memory(report)
    if report["peak_parts"]:
        yield "", parts(report["peak_parts"])
    if (lean := report["peak_bytes_without_output"]) and lean < _WORTH_TELLING * report[
        "peak_bytes"
    ]:
        yield "", f"{amount(lean)} if the loop keeps only the loss, and not the output"
    if len(report["trials"]) > 1:
        yield "tried", _tried(report["trials"])
    for reading in report["readings"]:
        yield "took", _plain(reading)
    for each in report["assumptions"]:
        yield "assumed", f"{_where(each)}, that {each['text']}"
        if source := linecache.getline(each["file"], each["line"]).strip():
            yield "", f"| {_plain(source[:_LONGEST_SOURCE])}"
    if report["not_called"]:
        yield "unused", f"{_some(report['not_called'])}: never called, so not checked"
    if report["no_gradient"]:
        yield "no grad", f"{_some(report['no_gradient'])}: no gradient reaches their parameters"
    for each in report["working_sizes"]:
        yield "to work", f"as the model stands, {each['text']}"
    if place := report["needs_values"]:
        yield "stopped", f"{_where(place)}, which needs values; the rest is not checked"
        if place["why"]:
            yield "", _plain(place["why"])


def _verdict(report: Json) -> str:
    severities = [finding["severity"] for finding in report["findings"]]
    counts = [counted(severities.count(each), each) for each in dict.fromkeys(severities)]
    is_partial = not all(trial["complete"] for trial in report["trials"])
    text = (", ".join(counts) or "no faults") + (" as far as it ran" if is_partial else "")
    lines = {(each["file"], each["line"]) for each in report["assumptions"]}
    return f"{text}, with values assumed at {counted(len(lines), 'line')}" if lines else text


def render(report: Json, form: str = "text", fold: bool = True) -> str:
    """`form` is "text" or "color"."""
    if not report["layers"]:  # The model or its batch could not be made.
        errors = "\n".join(_finding(finding, form) for finding in report["findings"])
        return f"{errors}\nstridewise: {_verdict(report)}\n"
    title = _plain(report["model"]) + _with(report["sizes"])
    sections = ["\n".join([title, textwrap.indent("\n".join(_table(report, fold)), "  "), ""])]
    sections += [_finding(finding, form) for finding in report["findings"]]
    sections.append("".join(f"{label:9}{text}\n" for label, text in _totals(report)))
    return "\n".join(sections) + f"stridewise: {_verdict(report)}\n"
