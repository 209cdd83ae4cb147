"""What fitting a small network takes and keeping it."""

import jax
import numpy as np
import optax

from osard.recognisers.shipped import FOLDER, shipped


def initial(rng, **shapes):
    """A layer for each name, of (inputs, outputs)."""
    weights = {}
    for name, (inputs, outputs) in shapes.items():
        weights[f"{name}_weights"] = rng.normal(0, inputs**-0.5, (inputs, outputs)).astype("f4")
        weights[f"{name}_bias"] = np.zeros(outputs, "f4")
    return weights


def minimise(loss, weights, batch, steps, rate, decay):
    """`loss` takes the weights and what `batch()` gives."""
    optimiser = optax.adamw(optax.cosine_onecycle_schedule(steps, rate, 0.1), weight_decay=decay)

    @jax.jit
    def step(weights, state, *data):
        changes, state = optimiser.update(jax.grad(loss)(weights, *data), state, weights)
        return optax.apply_updates(weights, changes), state

    state = optimiser.init(weights)
    for _ in range(steps):
        weights, state = step(weights, state, *batch())
    return {name: np.array(values) for name, values in weights.items()}


def save(name, arrays, levels=63):
    """Where osard reads them. Large matrices get this many levels either side of zero."""
    packed = {}
    for key, values in arrays.items():
        packed[key] = values
        if np.size(values) > 50_000 and key.endswith("_weights"):
            packed[f"{key}_step"] = step = np.abs(values).max(axis=0) / levels + np.float32(1e-12)
            packed[key] = np.rint(values / step).astype("i1")
    np.savez_compressed(FOLDER / f"{name}.npz", **packed)
    shipped.cache_clear()
