"""Figures for paper: their size, their annotations, their text and their presets."""

import json
import re
from dataclasses import replace
from io import BytesIO
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from polarlab import FigureSettings, InputError, PolarImage, demosaic
from polarlab.processing.applications import Handedness, Reference, Specimen
from polarlab.processing.display import ColourMap, DisplaySettings
from polarlab.processing.experiments import Photoelasticity
from polarlab.processing.figures.contents import FigurePage
from polarlab.processing.files.figure import write_figure
from polarlab.processing.render.colour_maps import colour_table
from polarlab.processing.render.drawing import Bitmap, Lettering
from support.polariscope import empty_like, frame_of

PAPER = FigureSettings("dolp", width_mm=85, dpi=150, font_pt=7, provenance=False)
VIRIDIS = colour_table(ColourMap.VIRIDIS).astype(int)


def image_of(dolp, colours=1):
    channels = 0.3 * (1 + np.asarray(dolp)[..., None, None] * np.array([1, 0, -1, 0])[:, None] * np.ones(colours))
    return PolarImage.from_channels(channels.astype(np.float32))


def parts_of(image, settings, experiment=None):
    page = FigurePage(image, settings, None, experiment)
    return page, [*page.parts, *page.contents(image, page.record)]


def words_of(parts):
    return [part.text for part in parts if isinstance(part, Lettering)]


@pytest.mark.parametrize(("width_mm", "dpi"), [(85, 150), (180.5, 97)])
def test_each_format_is_as_wide_as_asked_and_keeps_text_as_text(tmp_path, width_mm, dpi):
    text = r"$\alpha$ <b> & 5% образец"
    settings = replace(PAPER, width_mm=width_mm, dpi=dpi, caption=text)
    for suffix in ("png", "pdf", "svg"):
        write_figure(tmp_path / f"a.{suffix}", image_of(np.zeros((8, 30))), None, settings)
    png, pdf, svg = (
        Image.open(BytesIO((tmp_path / "a.png").read_bytes())),
        (tmp_path / "a.pdf").read_bytes(),
        ElementTree.parse(tmp_path / "a.svg"),
    )
    points = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1], svg.getroot().get("width").removesuffix("pt")
    inches = [png.width / png.info["dpi"][0], *(float(each) / 72 for each in points)]
    assert 25.4 * np.array(inches) == pytest.approx(width_mm, abs=0.03)
    caption = next(each for each in svg.findall(".//{*}text") if each.text == text)
    assert re.search(r"\b7px", caption.get("style"))
    assert b"/FontFile2" in pdf
    assert b"/ToUnicode" in pdf


@pytest.mark.parametrize("seed", range(16))
def test_nothing_overlaps_or_is_cut(seed):
    random = np.random.default_rng(seed)
    names = ["s0", "dolp@green", "aop", "composite", "s1", "polarizer@112.5@blue", "glare-free", "i0", "i45"]
    settings = replace(
        PAPER,
        view=",".join(random.permutation(names)[: random.integers(1, 10)]),
        display=DisplaySettings(dolp_top=0.01234, stokes_top=123.4, brightness=0.37),
        width_mm=(85, 180)[seed % 2],
        dpi=100,
        font_pt=random.uniform(6, 9),
        columns=int(random.integers(1, 5)),
        letters="(a)",
        title="A long title " * 12,
        caption="words " * 40 + "W" * 150,
        provenance=True,
    )
    page, parts = parts_of(image_of(random.random([(20, 30), (90, 8), (8, 90)][seed % 3]) * 1.3, 3), settings)
    texts = [each for each in parts if isinstance(each, Lettering)]
    boxes = [(*each.span, each.baseline - 0.76 * each.size_px, each.baseline + 0.2 * each.size_px) for each in texts]
    pictures = [each for each in parts if isinstance(each, Bitmap)]
    boxes += [(x, x + pixels.shape[1], y, y + len(pixels)) for x, y, pixels in pictures]
    assert all(min(box) >= 0 and box[1] <= page.width and box[3] <= page.height for box in boxes)
    assert not [
        (a, b) for a, b in combinations(boxes, 2) if a[0] < b[1] and b[0] < a[1] and a[2] < b[3] and b[2] < a[3]
    ]
    assert not any("…" in each.text for each in texts)


@pytest.mark.parametrize("binning", [1, 2])
def test_the_scale_bar_is_as_long_as_a_feature_of_its_length(binning):
    dolp = np.zeros((100, 300))
    dolp[:, 120:160] = 0.8
    image = replace(image_of(dolp), settings={"binning": binning})
    settings = replace(PAPER, crop=(50, 10, 190, 60), scale_bar=True, pixel_size_um=12.5 / binning)
    page, parts = parts_of(image, settings)
    panel = page.pixels(parts)[page.places[0].slices].astype(int)
    feature_px = (np.abs(panel[0] - VIRIDIS[204]).max(axis=1) < 3).sum()
    assert "500 µm" in words_of(parts)
    assert (panel == 255).all(axis=2).sum(axis=1).max() == pytest.approx(feature_px, abs=1)


def test_the_inset_magnifies_the_part_in_its_frame_and_each_bar_lies_under_its_panel():
    dolp = np.zeros((100, 120))
    dolp[70:80, 30:35], dolp[70:80, 35:40] = 0.4, 0.8
    settings = replace(PAPER, view="aop,dolp", crop=(20, 10, 90, 80), inset=(30, 70, 10, 10))
    page, parts = parts_of(image_of(dolp), settings)
    *_, inset = pictures = [each for each in parts if isinstance(each, Bitmap)]
    assert np.abs(inset.pixels[5, [0, -1]] - VIRIDIS[[102, 204]]).max() <= 2
    assert inset.x > page.places[1].x + page.places[1].width / 2
    for place in page.places:
        under = [each for each in pictures if each.y > place.y + place.height and each.x == place.x]
        assert under[0].pixels.shape[1] == place.width


def test_the_key_names_only_the_marks_that_occur():
    dolp = np.zeros((20, 30))
    assert not {"clipped", "dark", "faulty"} & set(words_of(parts_of(image_of(dolp), PAPER)[1]))
    image = PolarImage.from_channels(np.where(np.arange(30)[:, None, None] == 4, 1, image_of(dolp).channels))
    assert {"clipped", "dark", "faulty"} & set(words_of(parts_of(image, PAPER)[1])) == {"clipped"}


def test_a_retardance_panel_reads_true_on_its_bar_and_simulation_is_said_without_a_caption():
    frame = frame_of(np.full((48, 64), 50.0), 30.0, (48, 64), wavelengths_nm=(535,))
    reference = Reference(replace(empty_like(frame, wavelengths_nm=(535,)), simulated=True))
    experiment = Photoelasticity(reference, Handedness.RIGHT, (535,), Specimen(5, 50), 130)
    settings = replace(PAPER, view="retardance,s0", display=DisplaySettings(retardance_top=200))
    image = demosaic(replace(frame, simulated=True), method="bilinear")
    page, parts = parts_of(image, settings, experiment)
    assert {"200 nm", "SIMULATED DATA"} <= set(words_of(parts))
    assert np.abs(np.median(page.tiles(image)[0], axis=(0, 1)) - VIRIDIS[64]).max() <= 3
    with pytest.raises(InputError, match="needs a reference"):
        parts_of(image, settings)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"crop": (0, 0, 31, 5)}, "inside this 30×20"),
        ({"crop": (0, 0, 10, 10), "inset": (9, 9, 2, 2)}, "outside"),
        ({"inset": (0, 0, 20, 15)}, "would not magnify"),
        ({"view": "channels", "columns": 7, "font_pt": 12}, "no room"),
        ({"width_mm": float("nan")}, "width in mm"),
        ({"width_mm": 900, "dpi": 2400}, "pixels wide"),
        ({"width_px": 900}, "both"),
        ({"view": "dolp@45"}, "cannot take @45"),
    ],
)
def test_what_would_mislead_or_not_fit_is_refused(choices, cause):
    with pytest.raises(InputError, match=cause):
        parts_of(image_of(np.zeros((20, 30))), replace(PAPER, **choices))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "Update Polarlab"),
        ({"format": "other"}, "not a figure preset"),
        ({"figure": {"widht_mm": 85}}, "widht_mm"),
        ({"figure": {"font_pt": 0}}, "size in points"),
    ],
)
def test_a_preset_comes_back_whole_or_is_refused(tmp_path, change, cause):
    settings = replace(PAPER, inset=(1, 2, 3, 4), inset_corner="top-left", display=DisplaySettings(dolp_map="magma"))
    settings.save(path := tmp_path / "preset.json")
    assert FigureSettings.load(path) == settings
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        FigureSettings.load(path)


def test_a_lone_clipped_pixel_is_marked_wide_enough_to_print():
    channels = np.full((30, 1500, 4, 1), 0.3, np.float32)
    channels[15, 700] = 1
    image = PolarImage.from_channels(channels)
    page = FigurePage(image, replace(PAPER, width_mm=30, dpi=1200))
    is_marked = (page.tiles(image)[0] == page.choices[0].legend(PAPER.display, page.layout).marks.clipped).all(axis=2)
    assert is_marked.any(axis=1).sum() >= 4  # A quarter of a point.
