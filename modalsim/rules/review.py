"""When the disagreement rule consolidates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modalsim.rules.compiling import one_thread
from modalsim.rules.consolidation import consolidate
from modalsim.rules.disagreement import MEMORY, NEVER, Hidden, Refining
from modalsim.rules.encoding import Traits, fit_encoder
from modalsim.rules.layers import NOBODY, some_stimuli
from modalsim.settings import Settings

Array = np.ndarray


@dataclass(eq=False)
class Output(Refining):
    traits: Traits
    seed: int

    def next_review(self, seen: int) -> int:
        return 64 if seen < 64 else 256 if seen < 256 else (seen // 1024 + 1) * 1024

    def review(self, layers: Sequence[Hidden], seen: int) -> None:
        if seen in (64, 256, 1024, 4096):
            with one_thread():
                consolidate(
                    layers,
                    self,
                    [h.recent(seen, seen) for h in layers],
                    np.random.default_rng([self.seed, seen]),
                )


def start(
    settings: Settings, traits: Traits, warm_up: Sequence[Array], rng: np.random.Generator
) -> tuple[list[Hidden], Output]:
    k, sizes = settings.outputs, list(settings.hidden.values())
    u = np.zeros((len(sizes), k, max(sizes)))
    layers = []
    for m, (rows, h) in enumerate(zip(warm_up, sizes, strict=True)):
        encoder = fit_encoder(
            rows, by_column=traits.flat[m], reduce=True, fills_gaps=traits.measured
        )
        w, label = some_stimuli(encoder, rows, h, rng), np.arange(h) % k
        u[m, label, np.arange(h)] = 1
        memory = np.zeros((MEMORY, rows.shape[1]))
        layers.append(Hidden(encoder, w, np.zeros(h), label, memory, 1.0, NEVER, settings))
    n = len(sizes)
    return layers, Output(
        u,
        np.full(n, NOBODY),
        np.ones(n),
        np.zeros((n, 4)),
        settings,
        traits,
        int(rng.integers(2**62)),
    )
