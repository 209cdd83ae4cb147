"""Adds changes of osard's own to the trunk's convolutions, which stay in eight bits."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from osard.core.types import Arrays, Floats

HIGHEST_ACTIVATION = 6.0
ACTIVATION_STEP = HIGHEST_ACTIVATION / 255


class Convolution(NamedTuple):
    weights: Floats  # (outputs, time, frequency, inputs); one input if each channel is on its own
    bias: Floats
    stride: int
    is_depthwise: bool


def convolutions(model: Any) -> Iterator[Convolution]:
    """Those of a model that has been cut down to its trunk."""
    graph = model.subgraphs[0]
    for operator in graph.operators:
        weights, bias = (graph.tensors[index] for index in operator.inputs[1:])
        is_depthwise = weights.quantization.quantizedDimension != 0
        steps = model.buffers[weights.buffer].data.view(np.int8).reshape(weights.shape)
        yield Convolution(
            _per_output(weights.quantization.scale) * _outputs_first(steps, is_depthwise),
            model.buffers[bias.buffer].data.view("<i4") * bias.quantization.scale,
            operator.builtinOptions.strideW,
            is_depthwise,
        )


def changed(weights: Any, change: Any) -> Any:
    """A change may have more inputs than the weights, which have no say in those."""
    return (
        np.pad(weights, [(0, more) for more in np.subtract(change.shape, weights.shape)]) + change
    )


def tune(model: Any, changes: Arrays) -> None:
    graph = model.subgraphs[0]
    for number, old in enumerate(convolutions(model)):
        operator = graph.operators[number]
        source, weights, bias = (graph.tensors[index] for index in operator.inputs)
        change = changes[f"{number}_weights"].T
        new = changed(old.weights, change.reshape(*old.weights.shape[:3], -1))
        step = np.maximum(np.abs(new).max(axis=(1, 2, 3)) / 127, 1e-6)
        steps = _outputs_first(np.rint(new / _per_output(step)), old.is_depthwise)
        bias_step = step * source.quantization.scale[0]
        _store(model, weights, steps.astype(np.int8), step)
        new_bias = np.rint((old.bias + changes[f"{number}_bias"]) / bias_step)
        _store(model, bias, new_bias.astype("<i4"), bias_step)
        graph.tensors[operator.outputs[0]].quantization.scale = [ACTIVATION_STEP]


def _per_output(values: Floats) -> Floats:
    return values.reshape(-1, 1, 1, 1)


def _outputs_first(weights: Any, is_depthwise: bool) -> Any:
    """And back again."""
    return weights.swapaxes(0, 3) if is_depthwise else weights


def _store(model: Any, tensor: Any, steps: Any, step: Floats) -> None:
    model.buffers[tensor.buffer].data = steps.ravel().view(np.uint8)
    tensor.shape, tensor.quantization.scale = list(steps.shape), step.astype(np.float32)
