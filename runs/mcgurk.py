"""The world and the measure of mcgurk.toml."""

import numpy as np
from modalsim_environments.face_voice import FaceVoice

import modalsim


class McGurk(FaceVoice):
    """Trains as `face_voice` does. The options act on the test alone."""

    def __init__(self, noisy: str = "face", test_noise: float = 0) -> None:
        super().__init__()
        self.noisy, self.test_noise = noisy, test_noise

    def conflicts(self, rng: np.random.Generator) -> modalsim.Stimuli:
        """Faces, each with another person's voice. The cause is the face's owner."""
        seen, heard = self.sample(1000, rng), self.sample(1000, rng)
        differ = seen.cause != heard.cause
        inputs = {"face": seen.inputs["face"][differ], "voice": heard.inputs["voice"][differ]}
        spread = np.sqrt(inputs[self.noisy].var(axis=0).mean())
        inputs[self.noisy] = rng.normal(inputs[self.noisy], self.test_noise * spread)
        return modalsim.Stimuli(inputs, seen.cause[differ])


def follows_face(model: modalsim.SelfTeachingModel) -> float:
    """The share of conflicts in which both senses together name the person who was seen."""
    assert isinstance(model.environment, McGurk)
    conflicts = model.environment.conflicts(np.random.default_rng(model.trial))
    people = model.output_classes
    named = [people[output] for output in model.predict(conflicts.inputs)]
    return float(np.mean(conflicts.cause == named))
