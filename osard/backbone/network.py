"""YAMNet's convolutional trunk, cut out of Google's file and run on log-mels of any length."""

import hashlib
import io
import threading
import zipfile
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osard.backbone import files, litert, tuning
from osard.core.logmel import BANDS, OFFSET
from osard.core.types import Floats
from osard.errors import UserError

WINDOW_FRAMES = 96
USUAL_LEVEL = 3.0  # of the loudest frame: the classes answer best at about this
# Positions in that very file, which is why its hash is checked.
INPUT_TENSOR, LAYER_TENSORS, WEIGHTS_TENSOR, BIAS_TENSOR = 32, (65, 83, 101, 113), 116, 117
TRUNK_OPERATORS = slice(16, 43)

Layers = list[NDArray[np.uint8]]


def _cut_out(content: bytes) -> Any:
    from ai_edge_litert import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(content, 0)
    graph = model.subgraphs[0]
    graph.operators = graph.operators[TRUNK_OPERATORS]
    graph.inputs, graph.outputs = [INPUT_TENSOR], list(LAYER_TENSORS)
    model.metadata = model.signatureDefs = None
    return model


class _Trunk:
    def __init__(self, content: bytes, changes: tuning.Changes | None) -> None:
        labels = zipfile.ZipFile(io.BytesIO(content)).read("yamnet_label_list.txt")
        self.class_names = labels.decode().splitlines()
        model = _cut_out(content)
        graph = model.subgraphs[0]

        def scale(index: int) -> float:
            return float(graph.tensors[index].quantization.scale[0])

        def constant(index: int, kind: type) -> NDArray[Any]:
            buffer = model.buffers[graph.tensors[index].buffer]
            values: NDArray[Any] = np.frombuffer(buffer.data.tobytes(), kind)
            buffer.data = None
            return values.reshape(graph.tensors[index].shape)

        self._weights = constant(WEIGHTS_TENSOR, np.int8)
        self._weight_scale = scale(WEIGHTS_TENSOR) * scale(LAYER_TENSORS[-1])
        self._bias = (constant(BIAS_TENSOR, np.int32) * scale(BIAS_TENSOR)).astype(np.float32)
        self._input_scale = scale(INPUT_TENSOR)
        self._input_zero = int(graph.tensors[INPUT_TENSOR].quantization.zeroPoint[0])
        if changes:
            tuning.tune(model, changes)
        channels = graph.tensors[graph.operators[0].inputs[1]].shape[-1]
        self._frames = WINDOW_FRAMES
        graph.tensors[INPUT_TENSOR].shape = shape = (1, self._frames, BANDS, channels)
        self._network = litert.interpreter(litert.pack(model), shape)
        self._lock = threading.Lock()

    def layers(self, magnitudes: Floats) -> Layers:
        frames = len(magnitudes)
        steps = np.log(magnitudes + OFFSET) / self._input_scale + self._input_zero
        picture = np.rint(steps).clip(-128, 127).astype(np.int8).reshape(1, frames, BANDS, -1)
        with self._lock:
            network = self._network
            if frames != self._frames:  # this is quick, and an interpreter for each length is 4 MB
                network.resize_tensor_input(INPUT_TENSOR, picture.shape)
                network.allocate_tensors()
                self._frames = frames
            network.set_tensor(INPUT_TENSOR, picture)
            network.invoke()
            return [network.get_tensor(index)[0].view(np.uint8) ^ 128 for index in LAYER_TENSORS]

    def logits(self, summary: Floats, classes: Any) -> Floats:
        weights = self._weights[classes].astype(np.float32)
        return np.asarray((summary * self._weight_scale) @ weights.T + self._bias[classes])


class Backbone:
    """Made once and passed to whatever needs it. Its file is read when it is first used."""

    id = files.ID

    def __init__(self, path: Path, changes: tuning.Changes | None = None) -> None:
        self._path, self._changes = path, changes

    @cached_property
    def _trunk(self) -> _Trunk:
        return _load(self._path, self._changes)

    def tuned(self, changes: tuning.Changes) -> "Backbone":
        """With changes to its convolutions, after which only its `layers` mean anything."""
        tuned = Backbone(self._path, changes)
        _ = tuned.class_names  # now, so that the first sound does not wait for it
        return tuned

    def convolutions(self) -> list[tuning.Convolution]:
        """What tuning starts from."""
        return list(tuning.convolutions(_cut_out(_read(self._path))))

    @property
    def class_names(self) -> list[str]:
        return self._trunk.class_names

    def layers(self, magnitudes: Floats) -> Layers:
        """Four layers' activations, from the middle to the last, each (time, frequency, channel)."""
        return self._trunk.layers(magnitudes)

    def summary(self, magnitudes: Floats) -> Floats:
        """What the classes are read from. They need a whole window, so a short sound is repeated."""
        last = self.layers(np.resize(magnitudes, (WINDOW_FRAMES, BANDS)))[-1]
        return np.asarray(last.mean(axis=(0, 1), dtype=np.float32))

    def class_logits(self, summary: Floats, classes: Any = slice(None)) -> Floats:
        return self._trunk.logits(summary, classes)

    def class_scores(self, summary: Floats, classes: Any = slice(None)) -> Floats:
        return np.asarray(1 / (1 + np.exp(-np.maximum(self.class_logits(summary, classes), -50))))


def find_backbone() -> Backbone | None:
    path = files.backbone_file()
    return Backbone(path) if path else None


def required(backbone: Backbone | None, need: str) -> Backbone:
    """The backbone, read and checked, or an error that says what `need` lacks."""
    litert.require(need)
    if backbone is None:
        raise UserError(
            f"{need} needs {files.NAME}: run `osard fetch`, or name its file in {files.VARIABLE}"
        )
    _ = backbone.class_names
    return backbone


@cache
def _load(path: Path, changes: tuning.Changes | None) -> _Trunk:
    return _Trunk(_read(path), changes)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(files.SIZE_BYTES + 1)
    except OSError as error:
        raise UserError(
            f"cannot read YAMNet from {path}: {error.strerror}; `osard fetch` downloads it"
        ) from None
    if hashlib.sha256(content).hexdigest() != files.SHA256:
        raise UserError(
            f"{path} is not Google's YAMNet file, or is damaged; `osard fetch` downloads it"
        )
    return content
