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

BATCH, RATE, CHANGE_RATE = 64, 1e-3, 1.3e-3  # the last is a share of a usual weight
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


class _Layer(nn.Module):
    def __init__(self, convolution, inputs):
        super().__init__()
        self._stride, self._is_depthwise = convolution.stride, convolution.is_depthwise
        more_inputs = (0, inputs - convolution.weights.shape[3])
        weights = np.pad(convolution.weights, [(0, 0)] * 3 + [more_inputs])
        self._weights = _mirrored(torch.tensor(weights).float())
        self._bias = torch.tensor(convolution.bias).float()
        self._usual = self._weights.square().mean((1, 2, 3), keepdim=True).sqrt()
        self.change = nn.Parameter(torch.zeros_like(self._weights))
        self.bias_change = nn.Parameter(torch.zeros_like(self._bias))

    def forward(self, values):
        weights, bias = self._weights + self._usual * self.change, self._bias + self.bias_change
        if not self._is_depthwise:
            values = functional.conv2d(values, weights, bias, self._stride, weights.shape[2] // 2)
        else:  # with a stride of its own, its gradient takes 15 times as long
            values = functional.conv2d(values, weights, bias, 1, 1, groups=len(weights))
            values = functional.avg_pool2d(values, 1, self._stride) if self._stride > 1 else values
        return functional.hardtanh_(values, 0, HIGHEST_ACTIVATION)

    @torch.no_grad()
    def changes(self):
        change = (self._usual * self.change).flip(2, 3).permute(0, 2, 3, 1).flatten(1)
        return {"weights": change.T.numpy(), "bias": self.bias_change.numpy().copy()}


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
        vectors = torch.cat([*pooled, values.mean((2, 3))], 1).float()
        vectors = self.standard((vectors + ROOT_FLOOR * ACTIVATION_STEP).sqrt())
        return self.last(functional.dropout(vectors, 0.4, self.training))

    def fit(self, mixer, steps, rng, speed=1.0):
        torch.set_num_threads(1)  # the folds are fitted side by side
        torch.manual_seed(rng.integers(2**31))
        changes = [layer.change for layer in self.layers]
        others = [p for p in self.parameters() if all(p is not change for change in changes)]
        groups = [
            {"params": changes, "lr": speed * CHANGE_RATE, "weight_decay": 0.6},
            {"params": others, "lr": speed * RATE, "weight_decay": 0.1},
        ]
        optimiser = torch.optim.AdamW(groups, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min(20 * (step + 1) / steps, 1, (1 - step / steps) / 0.7)
        )
        for _ in range(steps):
            mixtures, kinds = zip(*(mixer.mixture() for _ in range(BATCH)), strict=True)
            pictures = np.array([_picture(mixture, rng) for mixture in mixtures], "f4")
            with torch.autocast("cpu"):
                logits = self(torch.from_numpy(pictures))
            truth = torch.from_numpy(np.searchsorted(self.kinds, kinds))
            optimiser.zero_grad()
            functional.cross_entropy(logits.float(), truth, label_smoothing=0.1).backward()
            optimiser.step()
            schedule.step()
        return self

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
