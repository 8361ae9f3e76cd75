"""The HTML report, as a file and in a browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

import modalsim
from modalsim.cli import app

NAME, CLASS = "<script>window.ran = 1</script> $x_$", "</text><img src=x> & $"


class Farm(modalsim.Environment):
    """An image, a spectrum and a point."""

    def __init__(self, labelled=True):
        self.labelled = labelled

    def sample(self, n, rng):
        cause = rng.integers(2, size=n)
        inputs = {
            NAME: rng.normal(cause[:, None, None], 0.2, (n, 3, 3)),
            "sound": rng.normal(cause[:, None], 0.2, (n, 9)),
            "smell": rng.normal(cause[:, None], 0.2, (n, 2)),
        }
        return modalsim.Stimuli(inputs, np.array([CLASS, "cow"])[cause] if self.labelled else None)


class Own(modalsim.ModalityAgent):
    pass


def read(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def table_rows(page):
    return [[cell.text for cell in row.select("td")] for row in page.select("tr")]


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    model = modalsim.SelfTeachingModel(
        Farm, rule="feedback", hidden=4, record="weights", stimuli_per_step=20, trial=0
    )
    for _ in range(6):
        model.step()
    modalsim.save_run(model, folder)
    return model, modalsim.report(folder)


@pytest.fixture(scope="module")
def opened(replayed):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(offline=True)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(replayed[1].as_uri())
        yield page, requests, errors


def test_the_page_needs_nothing_outside_itself(opened, replayed):
    _, requests, errors = opened
    assert [url for url in requests if not url.startswith("data:")] == [replayed[1].as_uri()]
    assert errors == []


def test_names_stay_text_in_the_browser(opened):
    page, _, _ = opened
    assert page.evaluate("window.ran") is None
    assert page.locator("img").count() == 0
    assert f"Modality: {NAME}" in page.locator("h2").all_text_contents()
    assert {NAME, CLASS} <= set(page.locator("svg text").all_text_contents())


def test_the_slider_replays_every_kind_of_modality(opened):
    page, _, _ = opened
    figures = page.locator("section:has(input) svg").all()
    assert len(figures) == 3
    assert page.locator("output").text_content() == "after 120 stimuli"
    last = [figure.screenshot() for figure in figures]

    page.locator("input").fill("0")
    assert page.locator("output").text_content() == "after 20 stimuli"
    assert page.locator("[id^=moment-]:visible").count() == 3
    assert all(figure.screenshot() != shot for figure, shot in zip(figures, last, strict=True))

    page.get_by_role("button").click()
    page.get_by_text("after 120 stimuli", exact=True).wait_for()
    assert page.get_by_role("button").text_content() == "Play"


def test_a_run_shows_its_scores(replayed):
    model, path = replayed
    accuracy = model.evaluate().loc["sound", "accuracy"]
    assert ["sound", f"{accuracy:.3f}", "1000"] in table_rows(read(path))


def test_a_run_without_steps_labels_or_its_classes_has_a_report(tmp_path):
    model = modalsim.SelfTeachingModel(
        Farm(labelled=False), rule="feedback", outputs=2, modality_agent=Own, trial=0
    )
    model.train(1000)
    modalsim.save_run(model, tmp_path)
    page = read(modalsim.report(tmp_path))
    outputs = modalsim.read_results(tmp_path, "samples").groupby("sample")["output"]
    assert f"agree on {(outputs.min() == outputs.max()).sum()} of the 300" in page.text
    assert not page.select("input")
    assert len(page.select("svg")) == 6


def test_a_sweep_shows_each_condition_and_stays_readable(tmp_path):
    def fragile(model):
        if model.trial == 0:
            raise ValueError("<b>broken</b>")
        return 1

    grid = {"environment": "xor", "t_val": [0.5, 2], "modalities": [3, 4]}
    with pytest.warns(UserWarning, match="failed"):
        runs = modalsim.sweep(grid, 4, 1000, every=500, reporters={"x": fragile}, out=tmp_path)
    page = read(modalsim.report(tmp_path))
    starts = [[cell.split()[0] for cell in row[:5]] for row in table_rows(page)]
    assert ["2", "4", "4", "1", "0.750"] in starts
    assert ["ValueError: <b>broken</b>", "4"] in table_rows(page)
    assert {"t_val", "Stimuli seen"} <= {label.text for label in page.select("svg text")}
    assert len(pd.read_parquet(tmp_path)) == len(runs)


def test_the_command_replaces_only_its_own_reports(tmp_path):
    modalsim.sweep({"environment": "xor"}, trials=2, stimuli=10, out=tmp_path / "sweep")
    for _ in range(2):
        result = CliRunner().invoke(app, ["report", str(tmp_path / "sweep")])
        assert result.output == f"Wrote {tmp_path / 'sweep' / '_report.html'}\n"
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(modalsim.InputError, match="not a report"):
        modalsim.report(tmp_path / "sweep", tmp_path / "mine.html")
    assert (tmp_path / "mine.html").read_text() == "mine"


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(modalsim.InputError, match="not a result folder"):
        modalsim.report(tmp_path)
    assert not list(tmp_path.iterdir())


class Bands(modalsim.Environment):
    """Its modalities and its option are named like columns of a summary."""

    def __init__(self, runs=1):
        self.blur = runs

    def sample(self, n, rng):
        cause = rng.integers(2, size=n)
        inputs = {"low": rng.normal(cause, self.blur), "high": rng.normal(cause, 0.1)}
        return modalsim.Stimuli(inputs, cause)


def test_names_like_a_summarys_own_overwrite_nothing(tmp_path):
    parameters = {"environment": Bands, "rule": "feedback", "runs": [0.1, 0.5]}
    reporters = {"success": lambda model: 7}
    rows = modalsim.sweep(parameters, 3, 200, reporters=reporters, out=tmp_path)
    mean = modalsim.summarize(rows[rows["runs"] == 0.5]).iloc[0]
    shown = next(row for row in table_rows(read(modalsim.report(tmp_path))) if row[:1] == ["0.5"])
    assert [" ".join(cell.split()) for cell in shown[1:5]] == [
        "3",
        "7.000 (7.000 to 7.000)",
        f"{mean.accuracy:.3f} ({mean.accuracy_low:.3f} to {mean.accuracy_high:.3f})",
        f"{rows['accuracy_low'][3:].mean():.3f}",
    ]
    drawn = modalsim.plot.curves(rows, "runs", "success").lines[0]
    assert drawn.get_xydata().tolist() == [[0.1, 7], [0.5, 7]]
    with pytest.raises(modalsim.InputError, match="overwrite the summary's column 'success_low'"):
        modalsim.summarize(rows, of="success")
