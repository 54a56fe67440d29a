"""A checker's report as text."""

import os
import textwrap
from collections.abc import Iterable, Iterator, Mapping

from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.rendering import counted, render_finding

_HEADINGS = "layer", "type", "output", "order", "parameters", "bytes", ""
_MOST_OUTPUTS = 3
_MOST_NAMES = 5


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


def _table(report: Json) -> Iterator[str]:
    """A dtype is shown where it changes, starting from float32."""
    rows, dtype = [list(_HEADINGS)], "float32"
    for row in report["layers"]:
        rows.append(_cells(row, report, dtype))
        first = row["outputs"][0]["dtype"] if row["outputs"] else ""
        dtype = first if "float" in first else dtype
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for cells in rows:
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


def _memory(report: Json) -> str:
    heaviest = max(report["trials"], key=lambda trial: trial["peak_bytes"])
    peak, limit = report["peak_bytes"], report["memory_limit"]
    text = amount(peak) if heaviest["complete"] else f"at least {amount(peak)}"
    text += f" at the peak{_with(heaviest['sizes'])}"
    text += ", in training" if report["train"] else ", in inference"
    if limit is not None:
        text += f": {'over' if peak > limit else 'within'} the limit of {amount(limit)}"
    return text


def _working_folder() -> str:
    try:
        return os.path.join(os.getcwd(), "")
    except OSError:  # It has been deleted.
        return ""


def _totals(report: Json) -> Iterator[tuple[str, str]]:
    count = report["parameters"]
    parameters = "1 parameter" if count == 1 else f"{count:,} parameters"
    yield "weights", f"{parameters}; {amount(report['weight_bytes'])} with buffers"
    yield "memory", _memory(report)
    if len(report["trials"]) > 1:
        yield "tried", _tried(report["trials"])
    if names := [_plain(name) for name in report["not_called"]]:
        if len(names) > _MOST_NAMES:
            names[_MOST_NAMES - 1 :] = [f"{len(names) - _MOST_NAMES + 1} other layers"]
        yield "unused", f"{listed(names)}: never called, so not checked"
    for each in report["working_sizes"]:
        yield "to work", f"as the model stands, {each['text']}"
    if place := report["needs_values"]:
        file = _plain(place["file"].removeprefix(_working_folder()))
        where = f"at {file}:{place['line']}" if file else f"in {_plain(place['module'])}"
        yield "stopped", f"{where}, which needs values; the rest is not checked"


def _verdict(report: Json) -> str:
    severities = [finding["severity"] for finding in report["findings"]]
    counts = [counted(severities.count(each), each) for each in dict.fromkeys(severities)]
    is_partial = not all(trial["complete"] for trial in report["trials"])
    return (", ".join(counts) or "no faults") + (" as far as it ran" if is_partial else "")


def render(report: Json, form: str = "text") -> str:
    """`form` is "text" or "color"."""
    if not report["layers"]:  # The model or its batch could not be made.
        errors = "\n".join(_finding(finding, form) for finding in report["findings"])
        return f"{errors}\nstridewise: {_verdict(report)}\n"
    title = _plain(report["model"]) + _with(report["sizes"])
    parts = ["\n".join([title, textwrap.indent("\n".join(_table(report)), "  "), ""])]
    parts += [_finding(finding, form) for finding in report["findings"]]
    parts.append("".join(f"{label:9}{text}\n" for label, text in _totals(report)))
    return "\n".join(parts) + f"stridewise: {_verdict(report)}\n"
