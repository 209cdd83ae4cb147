"""Adds changes of osard's own to the trunk's convolutions, which stay in eight bits."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from osard.core.types import Floats

HIGHEST_ACTIVATION = 6.0
ACTIVATION_STEP = HIGHEST_ACTIVATION / 255

Changes = Callable[[str], Floats]  # a fresh array for `0_weights`, `0_bias` and so on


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


def changed(old: Convolution, number: int, changes: Changes) -> Convolution:
    """A change may have more inputs than the weights, which have no say in those."""
    weights = changes(f"{number}_weights").T.reshape(*old.weights.shape[:3], -1)
    weights[..., : old.weights.shape[3]] += old.weights
    return old._replace(weights=weights, bias=old.bias + changes(f"{number}_bias"))


def tune(model: Any, changes: Changes) -> None:
    graph = model.subgraphs[0]
    for number, old in enumerate(convolutions(model)):
        _store(model, graph.operators[number], changed(old, number, changes))


def _store(model: Any, operator: Any, convolution: Convolution) -> None:
    """It uses up the convolution's weights, to spare memory."""
    tensors, values = model.subgraphs[0].tensors, convolution.weights
    source, weights, bias = (tensors[index] for index in operator.inputs)
    step = np.maximum(values.max(axis=(1, 2, 3)), -values.min(axis=(1, 2, 3)))
    step = np.maximum(step / 127, 1e-6)
    bias_step = step * source.quantization.scale[0]
    values /= _per_output(step)
    steps = _outputs_first(np.rint(values, out=values).astype(np.int8), convolution.is_depthwise)
    bias_steps = np.rint(convolution.bias / bias_step).astype("<i4")
    for tensor, whole, scale in ((weights, steps, step), (bias, bias_steps, bias_step)):
        model.buffers[tensor.buffer].data = whole.ravel().view(np.uint8)
        tensor.shape, tensor.quantization.scale = list(whole.shape), scale.astype(np.float32)
    tensors[operator.outputs[0]].quantization.scale = [ACTIVATION_STEP]


def _per_output(values: Floats) -> Floats:
    return values.reshape(-1, 1, 1, 1)


def _outputs_first(weights: Any, is_depthwise: bool) -> Any:
    """And back again."""
    return weights.swapaxes(0, 3) if is_depthwise else weights
