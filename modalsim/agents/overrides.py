"""Tell whether a user has replaced a phase, in which case compiled shortcuts would skip it."""

from collections.abc import Iterable
from typing import Any

from modalsim.agents.environment import EnvironmentAgent
from modalsim.agents.modality import ModalityAgent
from modalsim.agents.output import OutputAgent

_LEARNING = {
    base: [(name, vars(base)[name]) for name in names]
    for base, names in [
        (EnvironmentAgent, ["present"]),
        (ModalityAgent, ["receive", "upward", "downward", "learn"]),
        (OutputAgent, ["compete", "feedback", "learn"]),
    ]
}
_RECALL = _LEARNING[ModalityAgent][:2]


def is_overridden(*agents: Any) -> bool:
    return any(
        _differs(agent, phases)
        for agent in agents
        for base, phases in _LEARNING.items()
        if isinstance(agent, base)
    )


def recalls_its_own_way(sense: ModalityAgent) -> bool:
    return _differs(sense, _RECALL)


def _differs(agent: Any, phases: Iterable[tuple[str, Any]]) -> bool:
    for name, original in phases:  # Twice as fast as any(), and this runs on every step.
        if getattr(getattr(agent, name), "__func__", None) is not original:
            return True
    return False
