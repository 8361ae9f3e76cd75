"""The agent that all senses project to, and that feeds back to them all."""

from collections.abc import Sequence
from typing import Any

import mesa
import numpy as np

from modalsim.agents.modality import WHOLE, ModalityAgent
from modalsim.errors import InputError
from modalsim.rules.layers import NOBODY, HiddenLayer, OutputLayer


class OutputAgent(mesa.Agent):
    """The shared output layer. Override `compete`, `feedback`, `learn` or `review` to change it."""

    def __init__(
        self, model: mesa.Model, senses: Sequence[ModalityAgent], layer: OutputLayer
    ) -> None:
        super().__init__(model)
        self.senses, self.layer = list(senses), layer
        self.winner = NOBODY
        self._own_choice = NOBODY
        self._upward, self._downward = layer.feedback.copy(), layer.feedback.copy()
        self.built_in = {*vars(self), "built_in"}
        """Any other attribute is a subclass's own, and is saved with the model."""

    @property
    def hidden_layers(self) -> list[HiddenLayer]:
        return [sense.layer for sense in self.senses]

    @property
    def weights(self) -> dict[str, np.ndarray]:
        """A copy of the connections from each modality, (outputs, hidden)."""
        return {
            sense.name: u[:, : len(sense.layer.d)].copy()
            for sense, u in zip(self.senses, self.layer.u, strict=True)
        }

    def compete(self, teacher: int) -> int:
        """The winning output. `teacher` is the true class under the rule "taught", else -1."""
        self._own_choice = self.layer.compete(self._listen(), self._upward, teacher)
        return self._own_choice

    def feedback(self, sense: ModalityAgent) -> int:
        """The output neuron that teaches a modality, or -1 if none does."""
        if self.winner != self._own_choice:  # An override has chosen another winner.
            return self.winner
        return self.layer.feedback.item(self.senses.index(sense))

    def learn(self) -> None:
        """Update the connections from the hidden layers."""
        self.layer.learn(self._listen(), self._upward, self._downward, self.winner)

    def review(self, seen: int) -> None:
        """Between stimuli, at times that the rule sets: consolidate if there is need."""
        self.layer.review(self.hidden_layers, self.model.layout.traits, seen)

    def checked(self, output: Any) -> int:
        """Compiled code does not check its indices, so what an override returns is checked here."""
        count = self.layer.u.shape[1]
        if not (isinstance(output, WHOLE) and NOBODY <= output < count):
            raise InputError(
                f"An output must be a neuron from 0 to {count - 1}, or -1; got {output!r}."
            )
        return int(output)

    def _listen(self) -> list[HiddenLayer]:
        """Note the modalities' winners, and return their layers."""
        layers = []
        for m, sense in enumerate(self.senses):
            self._upward[m], self._downward[m] = sense.upward_winner, sense.downward_winner
            layers.append(sense.layer)
        return layers
