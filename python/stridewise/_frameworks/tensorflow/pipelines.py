"""The history of a dataset that was made before the watch began. Nothing is run again.

A traced op keeps the stack on which it was made, so a map's ops get their lines. A stage has none.
"""

import re
from typing import Any

from stridewise._diagnosis import sites
from stridewise._frameworks.tensorflow import datasets as datasets
from stridewise._frameworks.tensorflow import graphs, shadows
from stridewise._frameworks.tensorflow.origins import Origin


def _origin_of(op: Any) -> Origin | None:
    frames = list(op.traceback)
    users = [k for k, frame in enumerate(frames) if sites.is_users_file(frame.filename)]
    if not users:
        return None
    frame, inner = frames[users[-1]], frames[users[-1] + 1 :]
    calls = [
        each
        for each in inner
        if "tensorflow/python/ops" in each.filename or "keras" in each.filename
    ]
    name = next((each.name for each in calls if each.name[0] != "_"), "")
    is_about_images = "crop" in name or any("image_ops" in each.filename for each in calls)
    site = sites.at((frame.filename, frame.lineno))
    return Origin(site, re.sub(r"(_images)?_v\d$", "", name), is_about_images)


def _recall_function(graph: Any, source: Any) -> None:
    stage = datasets.stage_of(source)
    arguments = graph.inputs[: len(graph.inputs) - len(graph.internal_captures)]
    for tensor, known in zip(
        arguments[::-1], stage.components[::-1] if stage else (), strict=False
    ):
        shadows.assign(tensor, shadows.fitted(known, tensor))
    for op in graph.get_operations():
        if origin := _origin_of(op):
            graphs.note(op, origin)


def recall(dataset: Any) -> None:
    """Gives each stage that has no history one."""
    pending, stages = [dataset], []
    while pending:
        if not datasets.stage_of(each := pending.pop()):
            stages.append(each)
            pending += each._inputs()
    for each in reversed(stages):
        function = vars(each).get("_map_func")
        if function and not datasets.stage_of(each) and each._inputs():
            _recall_function(function.function.graph, each._inputs()[0])
        kind = re.sub(r"^_|Parallel|Dataset.*", "", type(each).__name__)
        name = re.sub(r"(?<=.)(?=[A-Z])", "_", kind).lower()
        name = {"tensor_slice": "from_tensor_slices", "tensor": "from_tensors"}.get(name, name)
        datasets.note(each, Origin(sites.at(sites.NOWHERE), name))
