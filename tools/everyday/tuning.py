"""Tunes the backbone's trunk to name sounds under other sound. Only the changes to it are kept.

This is in PyTorch, since JAX takes six times as long over convolutions on a processor.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from osard.backbone.tuning import ACTIVATION_STEP, HIGHEST_ACTIVATION
from osard.core.logmel import BANDS, OFFSET
from osard.recognisers.seconds import ROOT_FLOOR, TUNED_CHANNELS, two_seconds

BATCH, AIMING_BATCH, RATE = 64, 384, 1e-3
CHANGE_RATE, POINTWISE_RATE = 1.3e-3, 6e-3  # shares of a usual weight
FADING = 8e-4  # the share of a change that each step takes back
MOST_AXES = 512  # turning the last layer's 1,024 would cost as much as all the others
PEAK_LAYERS, POOLED = (16, 22), 2048
MOST_HIDDEN_BANDS = 10


def _picture(mixture, rng):
    """With a few bands hidden, so that no kind comes to hang on them."""
    picture, count = np.log(two_seconds(mixture) + OFFSET), rng.integers(MOST_HIDDEN_BANDS)
    picture[:, rng.integers(BANDS - count) :][:, :count] = picture.mean(axis=(0, 1))
    return picture


def _mirrored(pictures):
    """PyTorch's strides start where LiteRT's end. In a mirror, they are the same."""
    return pictures.permute(0, 3, 1, 2).flip(2, 3).contiguous(memory_format=torch.channels_last)


def _rows(values):
    return values.permute(0, 2, 3, 1).flatten(0, 2)


def _clipped(values):
    return functional.hardtanh_(values, 0, HIGHEST_ACTIVATION)


class _Layer(nn.Module):
    """A convolution, what earlier fits have changed in it, and what the present one is changing."""

    def __init__(self, convolution, inputs):
        super().__init__()
        self._stride, self._is_depthwise = convolution.stride, convolution.is_depthwise
        more_inputs = (0, inputs - convolution.weights.shape[3])
        weights = np.pad(convolution.weights, [(0, 0)] * 3 + [more_inputs])
        self._weights = _mirrored(torch.tensor(weights).float())
        self._bias = torch.tensor(convolution.bias).float()
        self._usual = self._weights.square().mean((1, 2, 3), keepdim=True).sqrt()
        self.is_pointwise = self._weights.shape[2] == 1
        self._mean, self._axes = torch.zeros(inputs), None
        self.register_buffer("kept", torch.zeros_like(self._weights))
        self.register_buffer("kept_bias", torch.zeros_like(self._bias))
        self.change = nn.Parameter(torch.zeros_like(self._weights))
        self.bias_change = nn.Parameter(torch.zeros_like(self._bias))

    def aim(self, values):
        """Changes are learnt along the principal axes of these inputs, and about their mean.

        Rectified channels rise and fall together, so Adam would spend its steps on a few axes.
        """
        rows = _rows(values)
        if self.is_pointwise or self._is_depthwise:
            self._mean = rows.mean(0)
        if self.is_pointwise and rows.shape[1] <= MOST_AXES:
            self._axes = torch.linalg.eigh(rows.T.cov()).eigenvectors.T

    def _whole_change(self):
        change = self._usual * self.change
        if self._axes is not None:
            change = (change.flatten(1) @ self._axes).view_as(change)
        gains = change.sum((2, 3))
        shift = gains[:, 0] * self._mean if self._is_depthwise else gains @ self._mean
        return self.kept + change, self.kept_bias + self.bias_change - shift

    def keep(self):
        self.kept, self.kept_bias = self._whole_change()
        self.change.zero_()
        self.bias_change.zero_()

    def forward(self, values):
        change, bias_change = self._whole_change()
        weights, bias = self._weights + change, self._bias + bias_change
        if self.is_pointwise:
            rows = _clipped(torch.addmm(bias, _rows(values), weights.flatten(1).T))
            return rows.view(len(values), *values.shape[2:], -1).permute(0, 3, 1, 2)
        groups = len(weights) if self._is_depthwise else 1
        return _clipped(functional.conv2d(values, weights, bias, self._stride, 1, groups=groups))

    def changes(self):
        change = self.kept.flip(2, 3).permute(0, 2, 3, 1).flatten(1)
        return {"weights": change.T.numpy(), "bias": self.kept_bias.numpy().copy()}


class Tuning(nn.Module):
    """Mirrors `osard.recognisers.seconds.tuned_vector`."""

    def __init__(self, backbone, kinds):
        super().__init__()
        first, *others = backbone.convolutions()
        self.layers = nn.ModuleList(
            [_Layer(first, TUNED_CHANNELS), *(_Layer(c, c.weights.shape[-1]) for c in others)]
        )
        self.standard, self.last = nn.BatchNorm1d(POOLED, eps=0.03), nn.Linear(POOLED, len(kinds))
        self.kinds = kinds
        nn.init.zeros_(self.last.weight)

    def forward(self, pictures):
        values, pooled = _mirrored(pictures), []
        for number, layer in enumerate(self.layers):
            values = layer(values)
            if number in PEAK_LAYERS:
                pooled.append(values.amax(2).mean(2))
        vectors = torch.cat([*pooled, values.mean((2, 3))], 1)
        vectors = self.standard((vectors + ROOT_FLOOR * ACTIVATION_STEP).sqrt())
        return self.last(functional.dropout(vectors, 0.4, self.training))

    def fit(self, mixer, steps, rng, speed=1.0):
        torch.set_num_threads(1)  # the folds are fitted side by side
        torch.manual_seed(rng.integers(2**31))
        with torch.no_grad():
            values = _mirrored(self._batch(mixer, AIMING_BATCH, rng)[0])
            for layer in self.layers:
                layer.aim(values)
                values = layer(values)
        optimiser = torch.optim.AdamW(self._groups(speed), fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min(20 * (step + 1) / steps, 1, (1 - step / steps) / 0.7)
        )
        for _ in range(steps):
            pictures, truth = self._batch(mixer, BATCH, rng)
            optimiser.zero_grad()
            functional.cross_entropy(self(pictures), truth, label_smoothing=0.1).backward()
            optimiser.step()
            schedule.step()
        with torch.no_grad():
            for layer in self.layers:
                layer.keep()
        return self

    def _batch(self, mixer, size, rng):
        mixtures, kinds = zip(*(mixer.mixture() for _ in range(size)), strict=True)
        pictures = np.array([_picture(mixture, rng) for mixture in mixtures], "f4")
        return torch.from_numpy(pictures), torch.from_numpy(np.searchsorted(self.kinds, kinds))

    def _groups(self, speed):
        rates = {
            layer.change: POINTWISE_RATE if layer.is_pointwise else CHANGE_RATE
            for layer in self.layers
        }
        others = [each for each in self.parameters() if each not in rates]
        return [
            {"params": [change], "lr": speed * rate, "weight_decay": FADING / rate}
            for change, rate in rates.items()
        ] + [{"params": others, "lr": speed * RATE, "weight_decay": 0.1}]

    def average(self, states):
        """Networks that were tuned from the same weights stay close enough for this."""
        self.load_state_dict({key: sum(s[key] for s in states) / len(states) for key in states[0]})
        return self

    def changes(self):
        return {
            f"{number}_{name}": values
            for number, layer in enumerate(self.layers)
            for name, values in layer.changes().items()
        }

    @torch.no_grad()
    def last_layer(self):
        standard = self.standard
        scale = standard.weight / (standard.running_var + standard.eps).sqrt()
        bias = self.last(standard.bias - standard.running_mean * scale)
        weights = self.last.weight * scale * ACTIVATION_STEP**0.5
        return {"kinds_weights": weights.T.numpy(), "kinds_bias": bias.numpy(), "kinds": self.kinds}
