"""When the disagreement rule consolidates: early in a run, and again after its world changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modalsim.rules.compiling import one_thread
from modalsim.rules.consolidation import consolidate
from modalsim.rules.disagreement import (
    AGREED,
    DISTANCE,
    MEMORY,
    NEVER,
    OUTPUTS,
    TAUGHT,
    Hidden,
    Refining,
)  # fmt: skip
from modalsim.rules.encoding import Traits, fit_encoder
from modalsim.rules.layers import NOBODY, some_stimuli
from modalsim.rules.moments import Moments
from modalsim.settings import Settings

Array = np.ndarray

PERIOD = 1024
STAGES = (64, 256, PERIOD, MEMORY)
"""Stimuli from the start, or from a change, to each consolidation."""
RETRY = 3 * MEMORY
"""The same, to a fresh start, if the modalities had nothing in common, or were in mid-change."""
_ENOUGH = 100  # Stimuli in a period, for a modality's tally to mean anything.


@dataclass(eq=False)
class Output(Refining):
    usual: Array
    """(modalities, 3): agreement, agreement beyond chance, and log distance, or NaN if unknown."""
    since: int
    """The count of stimuli at the latest change."""
    searching: bool
    traits: Traits
    seed: int

    def next_review(self, seen: int) -> int:
        return next((stage for stage in STAGES[:2] if seen < stage), (seen // PERIOD + 1) * PERIOD)

    def review(self, layers: Sequence[Hidden], seen: int) -> None:
        elapsed = seen - self.since
        if elapsed in STAGES:
            # How the last network fared sets the mark, so that a change just now is not missed.
            self.usual[:] = self._lately()
            self.usual[:, 2] = np.nan
            self._consolidate(layers, seen, elapsed)
        elif elapsed < MEMORY:
            return
        elif self._has_changed(layers) or (self.searching and elapsed >= RETRY):
            self.since = seen
        self.tally.fill(0)

    def _consolidate(self, layers: Sequence[Hidden], seen: int, n: int) -> None:
        with one_thread():
            memories = [layer.recent(seen, n) for layer in layers]
            moments = Moments.of(memories, self.traits, self.settings.outputs)
            rng = np.random.default_rng([self.seed, seen])
            shared = bool(moments.rows) and consolidate(layers, self, moments, rng)
        idle = not shared or any(layers[m].sharpness < 1 for m in moments.rows)
        self.searching = (
            idle and len(moments.rows) > 1 and not moments.exhausted
        ) or not moments.steady

    def _lately(self) -> Array:
        outputs, taught = self.tally[:, OUTPUTS:], self.tally[:, TAUGHT]
        present, taught = (np.where(n < _ENOUGH, np.nan, n) for n in (outputs.sum(axis=1), taught))
        agreement = self.tally[:, AGREED] / taught
        beyond_chance = agreement - (outputs**2).sum(axis=1) / present**2
        return np.column_stack([agreement, beyond_chance, self.tally[:, DISTANCE] / present])

    def _has_changed(self, layers: Sequence[Hidden]) -> bool:
        """Compare the latest period with what is usual, and update that."""
        now = self._lately()
        usual = np.where(np.isnan(self.usual), now, self.usual)
        change = now - usual
        doubt = 5 * np.sqrt(usual[:, 0] * (1 - usual[:, 0]) / (self.tally[:, TAUGHT] + 1)) + 0.03
        fallen = (change[:, 0] < -doubt) | (change[:, 1] < -np.maximum(doubt, usual[:, 1] / 2))
        moved = np.abs(change[:, 2]) > 0.7
        opened = np.array([layer.age == NEVER for layer in layers]) & ~np.isnan(now[:, 2])
        # The usual agreement is slow to fall, so that a gradual change is noticed too.
        pace = np.where(change < 0, [0.02, 0.02, 0.1], 0.1)
        self.usual[:] = usual + pace * np.nan_to_num(change)
        return bool((fallen | moved | opened).any())


def start(
    settings: Settings, traits: Traits, warm_up: Sequence[Array], rng: np.random.Generator
) -> tuple[list[Hidden], Output]:
    """Neurons on random stimuli, dealt out among the outputs."""
    k, sizes = settings.outputs, list(settings.hidden.values())
    u = np.zeros((len(sizes), k, max(sizes)))
    layers = []
    for m, (rows, h) in enumerate(zip(warm_up, sizes, strict=True)):
        encoder = fit_encoder(
            rows, by_column=traits.flat[m], reduce=True, fills_gaps=traits.measured
        )
        w, label = some_stimuli(encoder, rows, rng.random(h)), np.arange(h) % k
        u[m, label, np.arange(h)] = 1 / np.bincount(label)[label]
        memory = np.zeros((MEMORY, rows.shape[1]))
        layers.append(
            Hidden(encoder, w, np.zeros(h), label, memory, 1.0, settings.learning_rate, NEVER)
        )
    return layers, Output(
        u=u,
        feedback=np.full(len(sizes), NOBODY),
        tally=np.zeros((len(sizes), OUTPUTS + k)),
        settings=settings,
        usual=np.full((len(sizes), 3), np.nan),
        since=0,
        searching=False,
        traits=traits,
        seed=int(rng.integers(2**62)),
    )
