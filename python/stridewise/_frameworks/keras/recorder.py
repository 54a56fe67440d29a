"""The hooks through which Keras's layers, losses and trainers are seen."""

import inspect
from collections.abc import Iterator
from typing import Any

import keras
from keras.src import backend
from keras.src.optimizers.base_optimizer import BaseOptimizer
from keras.src.trainers.data_adapters import generator_data_adapter, py_dataset_adapter
from keras.src.utils import python_utils

from stridewise._doctor import activation
from stridewise._frameworks import hooks
from stridewise._frameworks.hooks import Hook
from stridewise._frameworks.keras import calls, layers, losses, running, tensors, trainers, weights

_TRAINERS = "fit evaluate predict train_on_batch test_on_batch predict_on_batch"


def _comparisons() -> Iterator[Any]:
    """The functions and the methods that take labels and predictions."""
    yield keras.Loss.__call__
    yield from (getattr(keras.losses, name) for name in losses.ELEMENTWISE | losses.BY_CLASS)
    metrics: list[Any] = [each for each in vars(keras.metrics).values() if isinstance(each, type)]
    for method in {each.update_state for each in metrics}:
        if "y_pred" in inspect.signature(method).parameters:
            yield method


def _hooks() -> Iterator[Hook]:
    yield Hook(keras.Layer.__init__, start=layers.note_construction)
    yield Hook(keras.layers.InputLayer.__init__, end=calls.note_input)
    yield running.hook(keras.Layer.__call__, calls.LayerCall)
    yield running.hook(keras.Layer.stateless_call, calls.LayerCall)
    yield running.hook(keras.Operation.__call__, calls.OperationCall)
    yield running.hook(keras.Operation.symbolic_call, calls.OperationCall)
    yield running.hook(keras.Layer.add_weight, weights.Addition)
    yield running.hook(BaseOptimizer.add_variable, weights.StateAddition)
    yield Hook(keras.Layer.set_weights, unwind=weights.note_refusal)
    yield Hook(keras.Variable.assign, unwind=weights.note_refusal)
    yield from (running.hook(function, losses.LossCall) for function in _comparisons())
    for name in _TRAINERS.split():
        yield running.hook(getattr(keras.Model, name), trainers.TrainerCall)
    yield running.hook(backend.compute_output_spec, trainers.QuietCall)
    if tensors.BACKEND == "torch":
        for inner in keras.Model._symbolic_build.__code__.co_consts:
            if inspect.iscode(inner) and inner.co_name == "to_symbolic_input":
                yield Hook(inner, start=trainers.note_symbolized)
        yield running.hook(BaseOptimizer.apply, trainers.QuietCall)
        if reader := getattr(python_utils, "pythonify_logs", None):  # It runs in other threads.
            yield running.hook(reader, trainers.QuietCall)
    yield Hook(py_dataset_adapter.PyDatasetAdapter._standardize_batch, start=trainers.note_item)
    yield Hook(generator_data_adapter.peek_and_restore, end=trainers.note_peeked)


_HOOKS = list(_hooks())


def start() -> None:
    if reason := hooks.refusal():
        activation.note_gap(f"Keras, because {reason}")
        return
    hooks.set_applied(_HOOKS, True)
    if origins := tensors.adapter("tensorflow", "tensorflow.origins"):
        origins.OWNERS[inspect.unwrap(keras.Layer.__call__).__code__] = layers.owner_of_ops


def conclude() -> None:
    pass


def stop() -> None:
    hooks.set_applied(_HOOKS, False)
    running.forget_all()
    layers.forget_all()
    trainers.forget_all()
