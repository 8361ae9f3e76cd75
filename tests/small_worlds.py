"""Worlds and comparisons that the tests of the core share."""

import numpy as np

import modalsim

RULES = ["disagreement", "feedback"]


class Farm(modalsim.Environment):
    def __init__(self, scale=1.0, shift=0.0, blur=0.2):
        self.scale, self.shift, self.blur = scale, shift, blur

    def sample(self, n, rng):
        cause = rng.integers(2, size=n)
        sight = np.eye(2)[cause] + rng.normal(0, self.blur, (n, 2))
        sound = 200.0 * cause[:, None] + rng.normal(300, 30, (n, 1))
        return modalsim.Stimuli({"sight": sight, "sound": self.scale * sound + self.shift}, cause)


def blobs(classes=3, modalities="ab", frequencies=None, noise_modality=False):
    """Each class lies 8 standard deviations out along an axis of its own."""
    centres = {c: list(8 * np.eye(classes)[c]) for c in range(classes)}
    patterns = dict.fromkeys(modalities, centres)
    if noise_modality:
        patterns["static"] = {c: [0, 0, 0] for c in centres}
    return modalsim.Gaussians(patterns, frequencies=frequencies)


def trained(environment, stimuli, trial=0, **settings):
    model = modalsim.SelfTeachingModel(environment, trial=trial, **settings)
    model.train(stimuli)
    return model


def stepped(environment, steps, trial=0, **settings):
    model = modalsim.SelfTeachingModel(environment, trial=trial, **settings)
    for _ in range(steps):
        model.step()
    return model


def alone(model):
    return model.evaluate().accuracy.drop("together")


def weights(model):
    """Every input weight and every connection to the output, in one vector."""
    arrays = [sense.weights for sense in model.modalities.values()]
    return np.concatenate([array.ravel() for array in [*arrays, *model.output.weights.values()]])


def same_weights(first, *others):
    return all(np.array_equal(weights(first), weights(other)) for other in others)
