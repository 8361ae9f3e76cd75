"""The agent of one sense."""

import copy
import math
from typing import Any

import mesa
import numpy as np

from modalsim.errors import InputError
from modalsim.rules.layers import NOBODY, HiddenLayer

WHOLE = (int, np.integer)


class ModalityAgent(mesa.Agent):
    """One sensory stream, and the competitive hidden layer that it owns.

    For each stimulus the model calls `receive`, `upward`, `downward` and `learn`; the last three
    only if the modality is present. Override any of them to try a rule of your own.
    """

    def __init__(
        self, model: mesa.Model, name: str, shape: tuple[int, ...], layer: HiddenLayer
    ) -> None:
        super().__init__(model)
        self.name, self.shape, self.layer = name, shape, layer
        self.stimulus = layer.encoder.mean * np.nan
        """The latest stimulus that came through the agents, flat, in the user's units."""
        self.x = layer.w[:, 0] * np.nan
        """The same stimulus in the layer's units."""
        self.upward_winner = self.downward_winner = NOBODY
        self.built_in = {*vars(self), "built_in"}
        """Any other attribute is a subclass's own, and is saved with the model."""

    @property
    def weights(self) -> np.ndarray:
        """A copy of the input weights, (hidden, width), in the user's units."""
        return self.layer.encoder.decode(self.layer.w.T)

    @weights.setter
    def weights(self, weights: Any) -> None:
        rows = np.array(weights, dtype=float, order="C")
        shape = (len(self.layer.d), len(self.stimulus))
        if rows.shape != shape or not np.isfinite(rows).all():
            raise InputError(
                f"The weights of {self.name!r} must be finite, of shape {shape}; got {rows.shape}."
            )
        self.layer.w[:] = self.layer.encoder.encode(rows).T

    @property
    def present(self) -> bool:
        return not math.isnan(self.x.item(0))

    def receive(self, row: np.ndarray) -> None:
        """Take a stimulus, as an array of one row, and measure each neuron's distance from it."""
        self.stimulus, self.x = row[0], self.layer.encoder.encode(row)[0]
        self.upward_winner = self.downward_winner = NOBODY
        self.layer.measure(self.x)

    def upward(self) -> int:
        """The winner while the feedback is silent."""
        return self.layer.upward()

    def downward(self, feedback: int) -> int:
        """The winner once the output neuron `feedback` is active."""
        return self.layer.downward(feedback)

    def learn(self, feedback: int) -> None:
        """Move the weights, given `x` and the two winners."""
        self.layer.learn(self.x, self.upward_winner, self.downward_winner, feedback)

    def checked(self, winner: Any) -> int:
        """Compiled code does not check its indices, so what an override returns is checked here."""
        if not (isinstance(winner, WHOLE) and 0 <= winner < len(self.layer.d)):
            raise InputError(
                f"A winner in {self.name!r} must be a neuron from 0 to {len(self.layer.d) - 1}; "
                f"got {winner!r}."
            )
        return int(winner)

    def respond(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Features and upward winners by way of the phases, so that recall honours overrides.

        Each row goes to a copy of this agent, and random draws are undone, so nothing is learnt.
        """
        own = {name: value for name, value in vars(self).items() if name not in self.built_in}
        shared = [self.model, *self.model.agents]
        xs, winners = np.empty((len(rows), len(self.layer.w))), np.full(len(rows), NOBODY)
        before = self.rng.bit_generator.state, self.random.getstate()
        try:
            for t in range(len(rows)):
                stand_in = copy.copy(self)
                stand_in.__dict__.update(copy.deepcopy(own, {id(each): each for each in shared}))
                stand_in.receive(rows[t : t + 1])
                xs[t] = stand_in.x
                if stand_in.present:
                    winners[t] = self.checked(stand_in.upward())
        finally:
            self.rng.bit_generator.state = before[0]
            self.random.setstate(before[1])
        return xs, winners
