"""Polygons, spreads, lengths and files of regions, against answers worked out by hand."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from matplotlib.path import Path as Peer

import polarlab
from polarlab import Ellipse, InputError, Line, Polygon, RawFrame, Rectangle, RegionSet, measure_with_spread
from polarlab.processing.core.layout import Layout
from polarlab.processing.experiments import Experiment
from polarlab.processing.lengths import area_in_words, length_in_words, parse_pixel_size_um, scale_bar
from polarlab.processing.measuring.shapes import parse_shape

LAYOUTS = pytest.mark.parametrize("layout", ["imx250mzr", "imx250myr"])
Y, X = np.mgrid[:128, :128] + 0.5
MOST = Rectangle(8, 8, 112, 112)
BOW_TIE = Polygon([(8, 8), (68, 68), (68, 8), (8, 68)])
HOOK = Polygon([(5, 5), (70, 5), (70, 10), (10, 10), (10, 60), (70, 60), (70, 65), (5, 65)])
SLIVER = Polygon([(5, 5), (75, 58), (75, 66)])


def frame_of(layout, s0, dolp, aop_deg, shot=0.01, seed=0):
    layout = Layout.parse(layout)
    angles = [s0 / 2 * (1 + dolp * np.cos(2 * np.radians(aop_deg - each))) + 0 * X for each in (0, 45, 90, 135)]
    light = layout.mosaic(np.stack(angles, -1)[..., None].repeat(layout.colours, 3))
    noise = shot * np.sqrt(light + 0.01) * np.random.default_rng(seed).standard_normal(light.shape)
    return RawFrame((light + noise).astype(np.float32), layout, 1.0)


def test_areas():
    shapes = BOW_TIE, HOOK, SLIVER, Ellipse(0, 0, 20, 10)
    assert [each.area_px for each in shapes] == pytest.approx([1800, 900, 280, 50 * np.pi], rel=1e-4)


def test_any_polygon_holds_what_a_peer_finds_and_survives_its_text():
    rng = np.random.default_rng(1)
    for count in (3, 4, 7, 30):
        polygon = Polygon(rng.uniform(0, 128, (count, 2)).round(3))
        inside = Peer(polygon.vertices).contains_points(np.c_[X.ravel(), Y.ravel()]).reshape(X.shape)
        assert (polygon.contains(X[:1], Y[:, :1]) == inside).all()
        assert (polygon.contains(X.diagonal(), Y.diagonal()) == inside.diagonal()).all()
        assert polygon.area_px == pytest.approx(inside.sum(), abs=25)
        assert parse_shape(str(polygon)) == polygon


@LAYOUTS
def test_a_polygon_around_a_rectangle_measures_as_that_does(layout):
    frame = frame_of(layout, 0.2 + X / 200, 0.4, Y / 3)
    box = polarlab.measure(frame, Rectangle(9, 6, 41, 30))
    polygon = polarlab.measure(frame, Polygon([(9, 6), (50, 6), (50, 36), (9, 36)]))
    assert (polygon.stokes == box.stokes).all()
    assert (polygon.covariance == box.covariance).all()


@LAYOUTS
def test_intervals_hold_for_thin_concave_and_crossed_polygons(layout):
    """Each lies on texture, or on a bright part of its own shape before another polarization."""
    held = []
    for seed, polygon in enumerate([BOW_TIE, HOOK, SLIVER] * 8):
        rough = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal(X.shape), (0, 0), 2)
        inside = polygon.contains(X, Y)
        part = cv2.GaussianBlur(inside.astype(float), (0, 0), 0.8) if seed % 2 else 1
        own, behind = np.clip(0.7 + rough, 0.1, 1.2) * part, 0.2 * (1 - part)
        vector = 0.3 * own * np.exp(0.7j) + 0.6 * behind * np.exp(2.5j)
        frame = frame_of(layout, own + behind, abs(vector) / (own + behind), np.angle(vector, deg=True) / 2, seed=seed)
        low, high = polarlab.measure(frame, polygon).dolp_interval.T
        truth = abs(vector[inside].sum()) / (own + behind)[inside].sum()
        held += list((low <= truth) & (truth <= high))
    assert np.mean(held) >= 0.87


def test_a_polygon_thinner_than_the_mosaic_gives_a_mark_and_no_number():
    hair = Polygon([(5, 20), (75, 20), (75, 21), (5, 21)])
    region = Experiment().measure(frame_of("imx250mzr", 0.8, 0.3, 20), {"hair": hair}).regions["hair"]
    assert "too small" in region.marks[0]
    assert np.isnan([region.values[key] for key in ("dolp", "dolp_spread", "aop_spread_deg")]).all()


@LAYOUTS
@pytest.mark.parametrize(("s0", "dolp", "aop_deg"), [(0.8, 0, 0), (0.8, 0.3, 179.8), (0.8, 1, 0), (0.05, 0.5, 60)])
def test_all_the_spread_of_an_even_region_is_noise(layout, s0, dolp, aop_deg):
    _, spread = measure_with_spread(frame_of(layout, s0, dolp, aop_deg), MOST)
    for key, deviation in spread.deviations.items():
        assert spread.noise[key] == pytest.approx(deviation, rel=0.13)
    assert (spread.deviations["aop_deg"] > 38).all() if dolp == 0 else (spread.deviations["aop_deg"] < 3).all()


@LAYOUTS
def test_a_slope_of_brightness_spreads_s0_alone(layout):
    _, spread = measure_with_spread(frame_of(layout, 0.1 + X / 100, 0.2, 10, shot=0), MOST)
    assert spread.deviations["s0"] == pytest.approx(1.08 / 12**0.5, rel=0.05)
    assert spread.deviations["dolp"].max() < 1e-5
    assert spread.noise["s0"].max() < 1e-5


@LAYOUTS
def test_angles_spread_across_the_wrap(layout):
    _, spread = measure_with_spread(frame_of(layout, 0.8, 0.5, np.where(X < 64, 175, 3)), MOST)
    assert spread.deviations["aop_deg"] == pytest.approx(4, abs=0.1)
    assert spread.noise["aop_deg"].max() < 0.6
    for edges, shares in spread.histograms["aop_deg"]:
        assert shares.sum() == pytest.approx(1)
        assert [shares[abs(edges[1:] - peak) < 2].sum() for peak in (175, 183)] == pytest.approx([0.5, 0.5], abs=0.04)


def test_unequal_gains_under_uneven_light_are_not_noise():
    frame = frame_of("imx250mzr", 0.2 + X / 200, 0.3, 20)
    flawed = RawFrame(frame.pixels * np.tile(np.float32([[1.15, 1], [1, 1]]), (64, 64)), frame.layout, 1.0)
    (_, sound), (_, spread) = (measure_with_spread(each, MOST) for each in (frame, flawed))
    assert spread.noise["s0"] == pytest.approx(sound.noise["s0"], rel=0.1)


def test_a_glint_is_left_out_of_the_spread():
    frame = frame_of("imx250mzr", 0.8, 0.3, 20)
    glint = RawFrame(np.where(np.hypot(X - 60, Y - 60) < 9, 1, frame.pixels), frame.layout, 1.0)
    (_, plain), (statistics, spread) = (measure_with_spread(each, MOST) for each in (frame, glint))
    assert statistics.marks.all()
    assert spread.deviations["dolp"] == pytest.approx(plain.deviations["dolp"], rel=0.03)


def test_a_binned_export_has_the_sizes_of_its_frame_and_tells_no_noise(tmp_path):
    frame = frame_of("imx250mzr", 0.8, 0.3, 20)
    polarlab.demosaic(frame, method="bilinear").save(tmp_path / "binned.npz", binning=2)
    with polarlab.open(tmp_path / "binned.npz") as opened:
        binned = opened[0]
    for source, side in ((frame, 2), (binned, 1)):
        shapes = {"box": Rectangle(4, 4, 40 * side, 20 * side), "line": Line(0, 0, 30 * side, 40 * side)}
        box, line = Experiment().measure(source, shapes, pixel_size_um=12.5).regions.values()
        assert (box.values["area_mm2"][0], line.values["length_mm"][0]) == pytest.approx((0.5, 1.25))
        assert polarlab.line_profile(source, shapes["line"], 12.5).distance_mm[-1] == pytest.approx(1.25)
    assert box.values["dolp_spread"] > 0
    assert np.isnan(box.values["dolp_spread_noise"])


def test_lengths_are_read_and_worded():
    assert [parse_pixel_size_um(each) for each in ("12.5um", "0,0125 mm", "12.5 μm", "1.25e4nm")] == [12.5] * 4
    assert [length_in_words(each) for each in (0.5, 999.99, 25_400)] == ["500 nm", "1 mm", "25.4 mm"]
    assert [area_in_words(each) for each in (156.25, 250_000)] == ["156.2 µm²", "0.25 mm²"]
    assert [scale_bar(2448, 12.5), scale_bar(400, 10), scale_bar(900, None)] == [
        (400, "5 mm"),
        (100, "1 mm"),
        (200, "200 px"),
    ]


@pytest.mark.parametrize("text", ["12.5", "0um", "-1um", "nan um", "1e999m", "1,250 mm", "3 Mm", "3 px", "2km", ""])
def test_a_doubtful_pixel_size_is_refused(text):
    with pytest.raises(InputError):
        parse_pixel_size_um(text)


def test_stored_regions_open_and_fit_one_size(tmp_path):
    regions = RegionSet.load(Path(__file__).parents[2] / "samples" / "regions-v1.json")
    assert regions.shapes == {"cell": MOST, "tie": BOW_TIE, "µ": Ellipse(1, 2, 30, 40), "cut": Line(0, 0, 30, 40.5, 6)}
    regions.save(tmp_path / "again.json")
    assert RegionSet.load(tmp_path / "again.json") == regions
    frame = frame_of("imx250mzr", 0.8, 0.3, 20)
    assert Experiment().measure(frame, regions).regions["cell"].values["area_mm2"] == pytest.approx(1.96)
    with pytest.raises(InputError, match="128×128, and this one is 128×126"):
        Experiment().measure(RawFrame(frame.pixels[:126], frame.layout, 1.0), regions)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2, "new": 1}, "Update Polarlab"),
        ({"format": "other"}, "not a file of regions"),
        ({"pixel_size": 3}, "pixel_size: Extra"),
        ({"pixel_size_um": 0}, "pixel_size_um"),
        ({"shapes": {"a": "rectangle 60,0,8,8"}}, "inside"),
        ({"shapes": {"a": "polygon 0,0,4,4,8,8"}}, "less than a pixel"),
        ({"shapes": {"a": "polygon 0,0,4,4,8"}}, "shapes.a: .* three or more"),
        ({"shapes": {"a": [1, 2, 3, 4]}}, "Begin with rectangle"),
        ({"shapes": {"a": "ellipse 0,0,4,4", "twin": "ellipse 0,0,8,8"}}, "twice"),
    ],
)
def test_a_faulty_file_of_regions_is_refused_in_one_line(tmp_path, change, cause):
    text = json.dumps(RegionSet(width=64, height=64).model_dump() | change)
    (tmp_path / "bad.json").write_text(text.replace("twin", "a"))
    with pytest.raises(InputError, match=rf"^.*bad\.json: .*{cause}.*$"):
        RegionSet.load(tmp_path / "bad.json")
