"""Show a model some stimuli, without learning, and note what it makes of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from modalsim.agents.modality import ModalityAgent
from modalsim.errors import InputError, unknown
from modalsim.model import SelfTeachingModel
from modalsim.rules.layers import NOBODY
from modalsim.scoring import Recall, Score
from modalsim.stimuli.environment import Stimuli
from modalsim.stimuli.layout import Block


@dataclass
class Probing:
    """A model's recall of some stimuli, by default its probes."""

    model: SelfTeachingModel
    block: Block
    recall: Recall
    score: Score

    @classmethod
    def of(cls, model: SelfTeachingModel, stimuli: Stimuli | None = None) -> "Probing":
        if not isinstance(model, SelfTeachingModel):
            raise InputError(f"Give a SelfTeachingModel; got {type(model).__name__}.")
        if stimuli is None:
            block = model.environment_agent.stream.probes(model.seen)
        else:
            block = model.layout.block(stimuli)
        recall = Recall(model.output, block.inputs).run()
        return cls(model, block, recall, Score.of(recall, block, len(model.classes)))

    def sense(self, modality: str | None) -> ModalityAgent:
        """The modality of that name, or the first."""
        senses = self.model.modalities
        if modality is not None and modality not in senses:
            raise unknown("modality", modality, senses)
        return senses[next(iter(senses)) if modality is None else modality]

    def neuron_outputs(self, modality: str) -> np.ndarray:
        """The output that each hidden neuron drives most; NOBODY for a spare one."""
        connections = self.model.output.weights[modality]
        return np.where(connections.any(axis=0), connections.argmax(axis=0), NOBODY)

    def meanings(self) -> np.ndarray:
        """For each output its class's number, or a number past the classes if it has none."""
        meanings = np.full(self.model.settings.outputs, NOBODY)
        outputs, classes = self.score.matching
        meanings[outputs] = classes
        unmatched = meanings == NOBODY
        meanings[unmatched] = len(self.model.classes) + np.arange(unmatched.sum())
        return meanings

    def names(self) -> list[str]:
        """What to call each of the numbers that `meanings` gives."""
        classes = self.model.classes
        unmatched = np.flatnonzero(self.meanings() >= len(classes))
        named = [name if isinstance(name, str) else f"class {name}" for name in classes]
        return named + [f"output {output}" for output in unmatched]


def responses(model: SelfTeachingModel, stimuli: Stimuli | None = None) -> pd.DataFrame:
    """A row for each probe and modality: the cause, the upward winner, and its output alone."""
    probing = Probing.of(model, stimuli)
    cause = pd.array(list(model.classes)).take(probing.block.cause, allow_fill=True)
    tables = [
        pd.DataFrame(
            {
                "probe": np.arange(len(cause)),
                "modality": name,
                "cause": cause,
                "upward": pd.arrays.IntegerArray(winners, winners == NOBODY),
                "output": pd.arrays.IntegerArray(outputs, outputs == NOBODY),
            }
        )
        for name, winners, outputs in zip(
            model.modalities, probing.recall.winners, probing.recall.outputs[:-1], strict=True
        )
    ]
    return pd.concat(tables, ignore_index=True)
