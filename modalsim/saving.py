"""The model file: an .npz of plain arrays with a JSON header. See docs/formats.md."""

import dataclasses
import json
import math
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from modalsim import assembly
from modalsim.agents.modality import ModalityAgent
from modalsim.agents.output import OutputAgent
from modalsim.errors import GIB, InputError, check_size, check_whole
from modalsim.model import SelfTeachingModel
from modalsim.rules.encoding import Encoder
from modalsim.seeds import Seeds
from modalsim.settings import SETTINGS, Settings, choose, hidden_sizes
from modalsim.stimuli import lookup
from modalsim.stimuli.layout import Layout
from modalsim.stimuli.stream import Stream

FORMAT, VERSION = "modalsim model", 1
MAX_SIZE = 3 * GIB
_DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error),
)


def save(model: SelfTeachingModel, path: Path) -> None:
    recipe, agents = model.recipe, [*model.modalities.values(), model.output]
    try:
        options = json.loads(json.dumps(recipe.options, default=_plain))
    except (TypeError, ValueError):  # Arrays or objects: the caller must build the world again.
        options = None
    header = {
        "format": FORMAT,
        "version": VERSION,
        "seen": model.seen,
        "seeds": vars(model.seeds),
        "settings": vars(model.settings),
        "layout": vars(model.layout) | {"classes": [_class_name(c) for c in model.classes]},
        "recipe": vars(recipe) | {"options": options},
        "metadata": model.metadata,
        "agents": [_class_of(agent) for agent in agents],
        "mesa_random": [model.rng.bit_generator.state, model.random.getstate()],
    }
    arrays: dict[str, Any] = {
        key: getattr(owner, name)
        for key, owner, name in _state(model.output.hidden_layers, model.output.layer)
    }
    for index, agent in enumerate(agents):
        arrays |= {f"agent/{index}/{name}": value for name, value in _own_state(agent).items()}
    arrays["header"] = np.frombuffer(json.dumps(header, default=_plain).encode(), np.uint8)

    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("xb") as file:
            np.savez_compressed(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load(
    path: str | Path,
    environment: lookup.EnvironmentLike | None = None,
    *,
    modality_agent: Any = None,
    output_agent: Any = None,
) -> SelfTeachingModel:
    """Open a saved model, which then trains on exactly as an unbroken one would.

    A file names no code to run, so only a registered environment is rebuilt. Without its
    `environment`, any other model predicts but cannot train or be scored.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    model = SelfTeachingModel.__new__(SelfTeachingModel)
    try:
        header, arrays = _read(path)
        parts = _parts(header, arrays)
        stream = partial(_reopen, parts.recipe, parts.seeds, parts.layout, environment)
        model._assemble(parts, stream, modality_agent, output_agent)
        model.seen = check_whole("seen", header["seen"], parts.recipe.start, 2**62)
        model.rng.bit_generator.state, (version, state, gauss) = header["mesa_random"]
        model.random.setstate((version, tuple(state), gauss))
        _restore_agents(model, header["agents"], arrays)
    except InputError as error:
        raise InputError(f"Cannot load {path}: {error}") from None
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a modalsim model ({error}).") from None
    if environment is not None:
        model.environment_agent.stream = stream()
    return model


def _read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with zipfile.ZipFile(path) as archive:
        check_size("Its contents", sum(entry.file_size for entry in archive.infolist()), MAX_SIZE)
    with np.load(path, allow_pickle=False) as file:
        header = json.loads(file["header"].tobytes())
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']!r}")
        if header["version"] != VERSION:
            raise InputError(
                f"its format version is {header['version']!r}, and this modalsim reads version "
                f"{VERSION}. Upgrade modalsim to open a newer file."
            )
        return header, dict(file)


def _parts(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> assembly.Parts:
    """Build blank layers for the header, and fill them with arrays that are sure to fit."""
    stored = header["layout"]
    shapes = {name: tuple(shape) for name, shape in stored["shapes"].items()}
    layout = Layout(shapes, tuple(stored["classes"]), stored["measured"])
    rule = header["settings"]["rule"]
    chosen = choose(
        {k: v for k, v in header["settings"].items() if rule in SETTINGS[k].defaults}, {}
    )
    settings = Settings(**chosen | {"hidden": hidden_sizes(chosen, {}, shapes)})
    seeds = Seeds.of(**header["seeds"])
    blank = [np.eye(2, math.prod(shape)) for shape in shapes.values()]
    hidden, output = assembly.untrained(settings, layout, blank, seeds)

    for m, layer in enumerate(hidden):
        layer.encoder = Encoder.checked(
            len(layer.encoder.mean),
            *(arrays[f"hidden/{m}/encoder/{f}"] for f in vars(layer.encoder)),
        )
        layer.w = np.empty((layer.encoder.features, len(layer.d)))
    for key, owner, name in _state(hidden, output):
        like, array = np.asarray(getattr(owner, name)), arrays[key]
        if (array.shape, array.dtype) != (like.shape, like.dtype):
            raise ValueError(f"{key} is {array.dtype} {array.shape}, not {like.dtype} {like.shape}")
        if not isinstance(owner, Encoder):
            setattr(owner, name, array.copy() if array.ndim else array.item())
    if not output.is_sound(hidden):
        raise ValueError("its neurons are numbered out of range")
    recipe = assembly.Recipe(**header["recipe"])
    return assembly.Parts(settings, seeds, layout, recipe, dict(header["metadata"]), hidden, output)


def _state(hidden: Any, output: Any) -> Iterator[tuple[str, Any, str]]:
    """Each learnt array or number: its key in the file, its owner, and its name there."""
    owners = {"output": output}
    for m, layer in enumerate(hidden):
        owners |= {f"hidden/{m}": layer, f"hidden/{m}/encoder": layer.encoder}
    for prefix, owner in owners.items():
        for field in dataclasses.fields(owner):
            if not dataclasses.is_dataclass(getattr(owner, field.name)):
                yield f"{prefix}/{field.name}", owner, field.name


def _reopen(
    recipe: assembly.Recipe,
    seeds: Seeds,
    layout: Layout,
    environment: lookup.EnvironmentLike | None,
) -> Stream:
    """The run's stimuli from their start. The stream winds forward by itself."""
    advice = "Pass it as modalsim.load(path, environment=...)."
    if environment is None and recipe.name not in lookup.registered():
        raise InputError(
            f"Without its environment a model predicts, but cannot train or be scored. {advice}"
        )
    world = lookup.resolve(recipe.name if environment is None else environment)  # type: ignore[arg-type]
    if isinstance(world, type):
        if recipe.options is None:
            raise InputError(f"The environment's options could not be saved, so build it. {advice}")
        world = lookup.build(world, recipe.options)
    stream = Stream(world, seeds, recipe.manipulations, recipe.start)
    layout.require_same(stream.layout)
    if environment is None and not np.allclose(stream.fingerprint(), recipe.fingerprint, 1e-6, 0):
        raise InputError(
            f"The environment {recipe.name!r} has changed since the model was saved. To go on anyway: {advice}"
        )
    return stream


def _class_of(agent: Any) -> str | None:
    return None if type(agent) in (ModalityAgent, OutputAgent) else type(agent).__name__


def _own_state(agent: Any) -> dict[str, np.ndarray]:
    """What a user's subclass has added to an agent."""
    own = {name: value for name, value in vars(agent).items() if name not in agent.built_in}
    for name, value in own.items():
        if (
            not isinstance(value, int | float | str | np.generic | np.ndarray)
            or np.asarray(value).dtype == object
        ):
            raise InputError(
                f"Only numbers, text and arrays can be saved, but {type(agent).__name__}.{name} "
                f"is a {type(value).__name__}."
            )
    return own


def _restore_agents(model: SelfTeachingModel, saved: list[Any], arrays: Mapping[str, Any]) -> None:
    agents = [*model.modalities.values(), model.output]
    for index, (agent, name) in enumerate(zip(agents, saved, strict=True)):
        if name is None:
            continue
        if name != _class_of(agent):
            keyword = "output_agent" if agent is model.output else "modality_agent"
            raise InputError(f"it was trained with the agent class {name}. Pass it as {keyword}=.")
        for key, array in arrays.items():
            prefix, _, attribute = key.rpartition("/")
            if prefix == f"agent/{index}" and attribute not in agent.built_in:
                vars(agent)[attribute] = array if array.ndim else array.item()


def _class_name(name: Any) -> Any:
    return name if isinstance(name, int | float | str) else str(name)


def _plain(value: Any) -> Any:
    """For JSON: paths, NumPy numbers, and small tables such as a confusion matrix."""
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, np.generic | np.ndarray) and value.size <= 10**6:
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be saved")
