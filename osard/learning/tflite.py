"""Writes the CNN as a .tflite file, through the schema that LiteRT ships."""

from typing import Any

import numpy as np

from osard.backbone import litert
from osard.core.types import Floats

Layer = tuple[Floats, Floats]  # weights (out, time, frequency, in) and biases


def export(layers: list[Layer], patch_shape: tuple[int, int]) -> bytes:
    """Strided convolutions, a maximum over time, then the last two layers as unpadded ones."""
    from ai_edge_litert import schema_py_generated as schema

    buffers: list[Any] = [schema.BufferT()]
    tensors: list[Any] = []
    operators: list[Any] = []
    codes = [schema.BuiltinOperator.CONV_2D, schema.BuiltinOperator.MAX_POOL_2D]

    def tensor(shape: tuple[int, ...], values: Floats | None = None) -> int:
        if values is not None:
            buffers.append(
                schema.BufferT(data=np.frombuffer(values.astype("<f4").tobytes(), np.uint8))
            )
        buffer = 0 if values is None else len(buffers) - 1
        tensors.append(
            schema.TensorT(
                shape=list(shape),
                type=schema.TensorType.FLOAT32,
                buffer=buffer,
                name=str(len(tensors)),
            )
        )
        return len(tensors) - 1

    def apply(code: int, inputs: list[int], shape: tuple[int, ...], kind: int, options: Any) -> int:
        output = tensor(shape)
        operators.append(
            schema.OperatorT(
                opcodeIndex=code,
                inputs=inputs,
                outputs=[output],
                builtinOptionsType=kind,
                builtinOptions=options,
            )
        )
        return output

    frames, bands = patch_shape
    latest = tensor((1, frames, bands, 1))
    for number, (weights, bias) in enumerate(layers, -len(layers)):
        strided = number < -2
        if number == -2:
            pool = schema.Pool2DOptionsT(
                padding=schema.Padding.VALID,
                strideW=1,
                strideH=1,
                filterWidth=1,
                filterHeight=frames,
            )
            latest = apply(
                1,
                [latest],
                (1, 1, bands, weights.shape[3]),
                schema.BuiltinOptions.Pool2DOptions,
                pool,
            )
        frames, bands = (frames // 2, bands // 2) if strided else (1, 1)
        options = schema.Conv2DOptionsT(
            padding=schema.Padding.SAME if strided else schema.Padding.VALID,
            strideW=1 + strided,
            strideH=1 + strided,
            fusedActivationFunction=schema.ActivationFunctionType.RELU
            if number < -1
            else schema.ActivationFunctionType.NONE,
        )
        inputs = [latest, tensor(weights.shape, weights), tensor(bias.shape, bias)]
        latest = apply(
            0, inputs, (1, frames, bands, len(bias)), schema.BuiltinOptions.Conv2DOptions, options
        )
    graph = schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[latest], operators=operators)
    operator_codes = [
        schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=code, version=1)
        for code in codes
    ]
    return litert.pack(
        schema.ModelT(version=3, operatorCodes=operator_codes, subgraphs=[graph], buffers=buffers)
    )
