"""Every setting of the model, declared once: its bounds, defaults and the rules that use it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from modalsim.errors import InputError, check_choice, check_number, check_whole, unknown

PAPER_RULES = ("feedback", "taught", "competitive")
RULES = ("disagreement", *PAPER_RULES)
MAX_CLASSES = 1000
COLUMNS = ("seen", "solved", "accuracy", "agreement", "error", "Step", "RunId", "iteration")


@dataclass(frozen=True)
class Setting:
    help: str
    check: Callable[[str, Any], Any]
    defaults: Mapping[str, Any]
    """By rule. A rule that is not listed does not use the setting, and refuses it."""


def _check_outputs(name: str, value: Any) -> Any:
    return value if isinstance(value, str) and value == "auto" else _check_classes(name, value)


def _check_hidden(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: check_whole(f"hidden_{key}", size) for key, size in value.items()}
    return check_whole(name, value)


def _check_rate(name: str, value: Any) -> float:
    if check_number(name, value, 0, 1) == 0:
        raise InputError(f"{name} must be above 0 and at most 1; got {value!r}.")
    return float(value)


_check_classes = partial(check_whole, low=1, high=MAX_CLASSES)

SETTINGS = {
    "rule": Setting(
        f"The learning rule: {', '.join(RULES)}.",
        partial(check_choice, choices=RULES),
        dict.fromkeys(RULES, "disagreement"),
    ),
    "hidden": Setting("Hidden neurons in each modality.", _check_hidden, dict.fromkeys(RULES)),
    "outputs": Setting("Output neurons, or 'auto'.", _check_outputs, dict.fromkeys(RULES)),
    "t_val": Setting(
        "Activation of the winning output neuron: the strength of feedback.",
        partial(check_number, high=1000),
        {"feedback": 0.4, "taught": 0.4},
    ),
    "learning_rate": Setting(
        "How far a winner moves.",
        _check_rate,
        {"disagreement": 0.2} | dict.fromkeys(PAPER_RULES, 0.06),
    ),
    "repulsion": Setting(
        "The anti-Hebbian step, as a share of the Hebbian one.",
        partial(check_number, high=1),
        {"feedback": 0.7},
    ),
    "conscience": Setting(
        "How much frequent winners are handicapped; 0 turns it off.",
        partial(check_number, high=100),
        dict.fromkeys(PAPER_RULES, 1.0),
    ),
    "stimuli_per_step": Setting("Stimuli in one Mesa step.", check_whole, dict.fromkeys(RULES, 1)),
    "record": Setting(
        "What each step keeps beside the scores: winners, weights or none.",
        partial(check_choice, choices=("winners", "weights", None)),
        dict.fromkeys(RULES, "winners"),
    ),
}


@dataclass(frozen=True)
class Settings:
    """What a run uses, after suggestions and defaults. A setting that its rule lacks is 0."""

    rule: str
    hidden: dict[str, int]
    outputs: int
    t_val: float
    learning_rate: float
    repulsion: float
    conscience: float
    stimuli_per_step: int
    record: str | None


def is_left_out(value: Any) -> bool:
    """None, or the NaN or NA that pandas makes of it in a row of results."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ == "NAType"  # By name, to keep --help quick.


def in_use(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Of a model's stored settings, those that its rule uses."""
    return {name: v for name, v in stored.items() if stored["rule"] in SETTINGS[name].defaults}


def choose(given: Mapping[str, Any], suggested: Mapping[str, Any]) -> dict[str, Any]:
    """Check each setting, taking the caller's value, then the suggestion, then the default."""
    wanted = {**suggested, **given}
    rule = check_choice("rule", wanted.get("rule", "disagreement"), RULES)
    chosen: dict[str, Any] = {}
    for name, setting in SETTINGS.items():
        if rule not in setting.defaults:
            if name in given:
                raise InputError(
                    f"The rule {rule!r} does not use {name}; got {name}={given[name]!r}. "
                    f"Leave it out, or choose a rule that does: {', '.join(setting.defaults)}."
                )
            chosen[name] = 0.0
        elif name in wanted:
            chosen[name] = setting.check(name, wanted[name])
        else:
            chosen[name] = setting.defaults[rule]
    return chosen


def hidden_sizes(
    chosen: Mapping[str, Any], own: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, int]:
    """Each modality's number of neurons: its own, else the common one, else the rule's default."""
    rule, outputs, common = chosen["rule"], chosen["outputs"], chosen["hidden"]
    own = _check_hidden("hidden", own)
    if isinstance(common, Mapping):
        own, common = {**common, **own}, None
    for name in own:
        if name not in shapes:
            raise unknown("modality for hidden:", name, shapes)

    def default(width: int) -> int:
        if rule != "disagreement":
            return 10 * outputs
        return max(60, (20 if width > 16 else 10) * outputs)  # A border in more dimensions.

    sizes = {name: own.get(name, common or default(math.prod(shapes[name]))) for name in shapes}
    if rule == "disagreement" and min(sizes.values()) < outputs:
        raise InputError(
            f"Under the rule 'disagreement', hidden must be at least outputs ({outputs}), "
            f"since each neuron stands for one output; got {min(sizes.values())}."
        )
    return sizes
