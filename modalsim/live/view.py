"""The page that Solara serves. Each browser tab gets a model of its own."""

from collections.abc import Callable
from typing import Any

import solara
from mesa.visualization import SolaraViz
from mesa.visualization.utils import update_counter

from modalsim.live.controls import Controls
from modalsim.live.panels import Panel, panels, picture, status
from modalsim.model import SelfTeachingModel

page: solara.Element
"""The `View` to serve. Solara looks for this name, and the server sets it."""

_STYLE = ".modalsim-panel { width: 100%; height: 390px; object-fit: contain; margin: 0 }"


@solara.component
def View(controls: Controls) -> Any:
    first = solara.use_memo(controls.model, [])
    model: solara.Reactive[SelfTeachingModel] = solara.use_reactive(first)
    components = solara.use_memo(lambda: [(_component(p), n) for p, n in panels(first)], [])
    with solara.Column() as view:
        solara.Title(f"modalsim: {controls.title}")
        solara.Style(_STYLE)
        Status(model.value)
        SolaraViz(model, components=components, model_params=controls.inputs, name=controls.title)
    return view


@solara.component
def Status(model: SelfTeachingModel) -> Any:
    update_counter.get()
    text = f"{status(model)}. Press Reset to apply changed parameters."
    return solara.Text(text, style="padding: 8px 16px 0")


def _component(panel: Panel) -> Callable[[SelfTeachingModel], Any]:
    @solara.component
    def Picture(model: SelfTeachingModel) -> Any:
        png = solara.use_memo(lambda: picture(panel, model), [model, update_counter.get()])
        return solara.Image(png, classes=["modalsim-panel"])

    return Picture
