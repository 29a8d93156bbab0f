"""Figures of two methods and their difference, in Python and on the command line."""

import numpy as np
import pytest
from PIL import Image

import polarlab
from polarlab.app.workflows.batch import ExportSettings, plan_batch, run_batch
from polarlab.processing import InputError, Invalid, PolarImage, RawFrame, Region, demosaic
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.display import ColourMap, DisplaySettings
from polarlab.processing.figures import FigureSettings
from polarlab.processing.figures.contents import FigurePage
from polarlab.processing.files.figure import read_picture_record
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.render.colour_maps import colour_table


def light(dolp=0.4, aop_deg=30, gains=(1, 1, 1), validity=None):
    intensities = 0.3 * (1 + dolp * np.cos(2 * np.radians(np.array([0, 45, 90, 135]) - aop_deg)))
    channels = np.broadcast_to(intensities[:, None] * gains, (8, 12, 4, 3)).astype(np.float32)
    return PolarImage.from_channels(channels, validity=validity)


def read_difference(first, second, view):
    """The value that the legend gives for the colour in the middle of the last panel."""
    both = polarlab.compare(first, second)
    page = FigurePage(both, FigureSettings(view, width_px=400))
    tile, table = page.tiles(both)[-1], colour_table(ColourMap.SIGNED).astype(int)
    entries = np.flatnonzero((table == tile[len(tile) // 2, tile.shape[1] // 2]).all(axis=1))
    legend = page.choices[-1].difference_legend(DisplaySettings(), IMX250MYR)
    return legend.low + entries.mean() / (len(table) - 1) * (legend.high - legend.low)


@pytest.fixture
def frame():
    return RawFrame(np.random.default_rng(1).integers(900, 1100, (40, 48), np.uint16), IMX250MYR, 4095)


@pytest.mark.parametrize(
    ("view", "first", "second", "expected"),
    [
        ("dolp", light(0.43), light(0.4), 0.03),
        ("dolp", light(0.4), light(0.43), -0.03),
        ("aop", light(aop_deg=178), light(aop_deg=3), -5),
        ("aop", light(aop_deg=3), light(aop_deg=178), 5),
        ("composite", light(aop_deg=94), light(aop_deg=88), 6),
        ("s0", light(gains=(1.05, 1.05, 0.9)), light(), -0.06),
    ],
)
def test_the_difference_reads_true_on_its_legend(view, first, second, expected):
    assert read_difference(first, second, view) == pytest.approx(expected, rel=0.03)


def test_the_difference_is_marked_where_either_side_is_invalid():
    flawed = light(validity=np.full((8, 12, 3), Invalid.CLIPPED, np.uint8))
    for both in (polarlab.compare(light(), flawed), polarlab.compare(flawed, light())):
        page = FigurePage(both, FigureSettings("dolp", width_px=400))
        mark = page.choices[0].difference_legend(DisplaySettings(), IMX250MYR).marks.clipped
        is_inked = (page.tiles(both)[-1] == mark).all(axis=2)
        assert is_inked[(0, -1), :].all()
        assert is_inked[:, (0, -1)].all()


def test_only_the_same_pixels_are_compared_and_only_in_a_picture(frame, tmp_path):
    one, two = (demosaic(frame, method="bilinear", region=(x, 0, 8, 8)) for x in (0, 8))
    other = demosaic(RawFrame(frame.pixels + 1, IMX250MYR, 4095), method="bilinear", region=(0, 0, 8, 8))
    for second, cause in ((two, "regions"), (other, "different frames"), (light(), "size"), (frame, "Demosaic")):
        with pytest.raises(InputError, match=cause):
            polarlab.compare(one, second)
    with pytest.raises(InputError, match="is a picture"):
        polarlab.compare(one, one).save(tmp_path / "both.npz")
    with pytest.raises(InputError, match="nothing to compare"):
        polarlab.compare(one, one).save(tmp_path / "both.png", settings=FigureSettings("raw"))
    assert polarlab.compare(one, one).cropped(Region(1, 1, 4, 4)).second.width == 4


def test_a_reduced_figure_says_that_it_subtracts_means():
    both = polarlab.compare(*[PolarImage.from_channels(np.full((8, 400, 4), 0.3, np.float32))] * 2)
    page = FigurePage(both, FigureSettings("dolp", width_px=400))
    assert "of means over" in page.caption(both, Provenance.of(both, None))[-1]


def test_a_batch_draws_what_python_does_and_its_numbers_stay_the_first_methods(frame, tmp_path):
    write_raw_tiff(source := tmp_path / "f.tif", frame)
    figure = FigureSettings("dolp", width_px=480)
    settings = ExportSettings(("figure", "npz"), figure=figure, method="bilinear", compare="wiener")
    assert not run_batch(plan_batch([source], tmp_path / "out", settings)).failures
    assert plan_batch([source], tmp_path / "out", settings).frames_left == 0

    both = polarlab.compare(demosaic(frame, method="bilinear"), demosaic(frame, method="wiener"))
    both.save(tmp_path / "python.png", settings=figure)
    path, top = tmp_path / "out" / "f.dolp.bilinear-vs-wiener.png", FigurePage(both, figure).caption_top
    assert np.array_equal(*(np.asarray(Image.open(each))[:top] for each in (path, tmp_path / "python.png")))
    record = read_picture_record(path)
    assert (record.version, record.provenance.method, record.picture["second"]["method"]) == (2, "bilinear", "wiener")
    assert np.array_equal(np.load(tmp_path / "out" / "f.npz")["dolp"], both.dolp)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [({"compare": "wiener"}, "--format figure"), ({"compare": "admm"}, "admm too"), ({"compare": "nope"}, "nope")],
)
def test_a_comparison_that_would_show_nothing_is_refused(choices, cause):
    with pytest.raises(InputError, match=cause):
        ExportSettings(method="admm", **choices)
