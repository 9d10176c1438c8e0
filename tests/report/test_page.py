import base64
import html
import re
import shutil
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from matplotlib import colormaps

from tfmuq import InputError, report
from tfmuq.report import _page

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def page(tmp_path):
    def write(analysis):
        report.write_report(analysis, tmp_path / "report.html")
        return (tmp_path / "report.html").read_text("utf-8")

    return write


@pytest.fixture
def named(analysis, awkward_name):
    """Three frames, the second failed, with a user's text wherever it can go."""
    mask = np.zeros((60, 80), int)
    mask[10:30, 20:40], mask[35:50, 20:40] = 1, 2
    beads = np.random.default_rng(0).poisson(5, mask.shape)
    series = analysis(
        range(3),
        failed=[1],
        cells=[awkward_name, "cell 2"],
        title=awkward_name,
        reference=beads,
        images=[beads] * 3,
        masks=[mask] * 3,
        names={1: awkward_name},
        labels=[awkward_name] * 3,
        notes={awkward_name: awkward_name},
        frame_interval=600.0,
    )
    series.quality.loc[1, "message"] = awkward_name
    return series


def test_the_verdict_comes_before_the_numbers_and_the_maps(analysis, page):
    text = page(analysis(range(3), failed=[0]))
    parts = (
        "1 of 3 frames failed.",
        "Frame 0: It is blank.",
        "95%: 19.0 to 21.0",
        "<img",
    )
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_users_text_stays_text(named, page, awkward_name):
    text = page(replace(named, notes={"File": "caf\udce9.tif"}))
    assert "<b id" not in text
    assert text.count("</script>") == 1
    assert html.unescape(re.search("<h1>(.*)</h1>", text)[1]) == awkward_name


def test_a_map_has_the_colours_of_its_legend_in_every_frame(analysis, page):
    series = analysis(range(2))
    text = page(series)
    assert "<span>38 Pa</span>" in text
    _, *encoded = re.findall(r'alt="Traction" [^>]*base64,([^"]*)', text)
    for uri, t in zip(encoded, series.traction, strict=True):
        expected = colormaps["inferno"](t.magnitude[0] / 38)[..., :3]
        shown = imagecodecs.png_decode(base64.b64decode(uri)) / 255
        np.testing.assert_allclose(shown, expected, atol=0.025)


def test_a_long_series_is_thinned_but_hides_no_failure(analysis, page, monkeypatch):
    monkeypatch.setattr(_page, "_MOST_FRAMES", 6)
    text = page(analysis(range(40), failed=[13, 17]))
    assert text.count("<template") == 6
    assert "the slider holds 6 of the 40 frames" in text
    assert "<b>Frame 13</b>" in text
    assert re.search("<span>17</span>.*Failed.*It is blank", text)


def test_a_ruined_image_or_analysis_still_gives_a_page(analysis, named, page):
    class Ruined(list):
        def __getitem__(self, index):
            if index == 1:
                raise InputError("damaged")
            return super().__getitem__(index)

    assert page(replace(named, images=Ruined(named.images))).count("image/jpeg") == 3
    assert "The analysis failed." in page(analysis(range(2), failed=[0, 1]))


def test_the_methods_say_what_was_done_and_no_more(analysis, results):
    u, t = results()
    measured = report.methods_paragraph(analysis(traction=None, summary=None))
    assert "8 px windows spaced 4 px" in measured
    assert "modulus" not in measured
    thin = {"method": "adaptive", "young": 500.0, "poisson": 0.45, "thickness": 30.0}
    inverted = replace(t, settings=thin | {"young_std": 50.0})
    imported = analysis(displacement=[replace(u, settings={})], traction=[inverted])
    text = report.methods_paragraph(imported)
    for part in "imported", "30 µm thick", "0.5 kPa", "ratio of 0.45", "0.05 kPa":
        assert part in text
    assert "windows" not in text
    assert "surface, by assumption" in text
    assert "smoothed" not in text
    more = {"bead_depth": "0-1", "smoothing": 2.5, "table_window": 0.0}
    text = report.methods_paragraph(
        analysis(traction=[replace(t, settings=thin | more)])
    )
    for part in "0 to 1 µm below", "deviation of 2.5 µm", "values at points":
        assert part in text


def test_the_page_says_what_was_found_of_the_optics(analysis, results, tmp_path):
    found = {"resolution": 1.2, "magnification": 0.002, "shear": 0.0, "bead_layer": 0.9}
    fields = {name: np.array([value]) for name, value in found.items()}
    t = replace(results()[1], **fields, line_wander=np.zeros(1))
    report.write_report(analysis(traction=[t]), tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "1.2 µm (FWHM)" in text
    assert "magnification +0.200%" in text
    assert "The beads lay in the top 0.9 µm of the gel, as found" in text
    assert "Scan lines" not in text


def test_a_masked_map_has_no_signal_and_no_holes_outside(results):
    t = results()[1]
    inside = np.arange(16) < 8
    names = "tx", "ty", "tx_std", "ty_std"
    masked = replace(t, **{name: getattr(t, name) * inside for name in names})
    assert (report.is_significant(masked) == inside).all()


def test_the_page_cites_what_the_citation_file_does(analysis, page):
    citation = (Path(__file__).parents[2] / "CITATION.cff").read_text("utf-8")
    cited = re.findall(
        r'(?:title|doi|start|journal|family-names): "?([^"}\n]+)', citation
    )
    text = page(analysis())
    assert len(cited) == 10
    assert [part for part in cited if part.strip() not in text] == []


def test_the_page_works_offline_in_a_browser(named, page, tmp_path, awkward_name):
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    page(named)
    address, events = (tmp_path / "report.html").as_uri(), []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=OFFLINE)
        tab = browser.new_page(viewport={"width": 390, "height": 800})
        for event in "console", "pageerror":
            tab.on(event, lambda message: events.append(str(message)))
        tab.on("request", lambda r: r.url.startswith("data:") or events.append(r.url))
        tab.goto(address)
        first = tab.get_attribute(".traction img", "src")
        tab.keyboard.press("ArrowRight")
        assert tab.inner_text(".traction .map") == "This frame failed"
        tab.fill("#slider", "2")
        assert tab.inner_text(".player b") == "Frame 2 · 20 min"
        assert "29.0 to 31.0" in tab.inner_text(".cards")
        assert tab.get_attribute(".traction img", "src") != first
        assert tab.evaluate("document.querySelector('.traction use').getBBox().width")
        tab.click("[data-stop='0']")
        assert tab.get_attribute(".traction img", "src") == first
        assert tab.inner_text("h1") == awkward_name
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
    assert events == [address]
