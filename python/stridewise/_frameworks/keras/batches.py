"""The first batch that `fit` would take from a dataset."""

from typing import Any

import keras
from keras.src.trainers.data_adapters import data_adapter_utils

from stridewise._diagnosis import sites
from stridewise._frameworks import events, hooks, samples
from stridewise._frameworks.keras import running, tensors, trainers
from stridewise._frameworks.samples import Batch, Sample, UnusableDataset

_ANY_BATCH_SIZE = 2


def _by_spec(dataset: Any) -> Any:
    """None if a size other than the batch's is known only from an element."""
    pipelines = tensors.adapter("tensorflow", "tensorflow.pipelines")
    pipelines.recall(dataset)
    specs, shadows = dataset.element_spec, pipelines.datasets.element_of(dataset)
    flat = keras.tree.flatten(specs)
    shapes = [getattr(spec, "shape", None) for spec in flat]
    if any(each is None or each.rank is None or None in each.as_list()[1:] for each in shapes):
        return None
    found = []
    for spec, shadow in zip(flat, keras.tree.flatten(shadows), strict=True):
        shape = tensors.shape_of(spec, shadow)
        if shadow is None or any(map(events.is_unknown, shape)):
            sizes = (_ANY_BATCH_SIZE if events.is_unknown(size) else size for size in shape)
            shadow = samples.resized(shadow, sizes, tensors.dtype_of(spec))
        found.append(Sample(shadow, spec.dtype))
    return keras.tree.pack_sequence_as(specs, found)


def fit(self: Any, x: Any, y: Any = None, sample_weight: Any = None) -> None:
    """Refuses arrays as a trainer does, and is watched as one."""
    data_adapter_utils.check_data_cardinality(
        [each for each in (x, y, sample_weight) if each is not None]
    )


_HOOKS = [running.hook(fit, trainers.TrainerCall)]


def _parts(batch: Any) -> tuple[Any, ...]:
    """As in Keras, a list is unpacked too."""
    if not isinstance(batch, (tuple, list)):
        return (batch,)
    if not 1 <= len(batch) <= 3:
        forms = "x, (x, y) or (x, y, sample_weight)"
        raise UnusableDataset(f"a batch must be {forms}, and has {len(batch)} parts")
    return tuple(batch)


def first_batch(model: Any, dataset: Any) -> tuple[Batch, Any]:
    """Also returns the values of the labels, if they are at hand."""
    if hasattr(type(dataset), "element_spec") and (element := _by_spec(dataset)) is not None:
        x, *targets = _parts(element)
        return Batch((x,), {}, tuple(targets)), None
    if are_arrays := samples.are_arrays(dataset):
        parts = _parts(dataset)
        with sites.recording_at(sites.at(sites.NOWHERE)):
            for array in tensors.leaves(parts):
                tensors.introduced(array, samples.SPELLING)
        hooks.set_applied(_HOOKS, True)
        try:
            fit(model, *parts)
        finally:
            hooks.set_applied(_HOOKS, False)
    elif isinstance(dataset, keras.utils.PyDataset):
        parts = _parts(samples.first_of([dataset[0]] if dataset.num_batches != 0 else []))
    elif any(each.__module__.startswith("torch.") for each in type(dataset).__mro__):
        parts = _parts(tensors.adapter("torch", "pytorch.model").first_loaded(dataset))
    else:
        parts = _parts(samples.first_of(dataset))
    x, *targets = samples.described(parts, samples.BATCH_SIZE if are_arrays else None)
    return Batch((x,), {}, tuple(targets)), parts[1] if targets else None
