"""Faint polarization comes through the learned methods."""

from types import SimpleNamespace

import numpy as np
import pytest

from polarlab.processing import Layout, RawFrame, demosaic
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR
from polarlab.processing.demosaic import DENOISING_METHODS
from polarlab.processing.demosaic.model import load_model
from polarlab.processing.demosaic.plain.blocks import as_pixels, inputs_of, to_blocks
from polarlab.processing.demosaic.plain.faint import PlainFaint
from polarlab.processing.demosaic.solvers import wiener_for
from polarlab.processing.demosaic.tiles import Mosaic
from polarlab.processing.demosaic.tuned.faint import margin_for
from polarlab.processing.learning.scenes import generate_scene
from polarlab.processing.noise import IMX250
from support.lit import exposed, light

learned_methods = pytest.mark.parametrize("method", DENOISING_METHODS)
both_sensors = pytest.mark.parametrize("layout", [IMX250MYR, IMX250MZR], ids=str)


def share_kept(layout, method, side, dolp=0.03, s0=0.2, *, gain_db=0, ground=0.0, aop_deg=30, kind="patch", **options):
    """Of the patches' polarization, two pixels in from their rims. Two frames of opposite sign share their noise."""
    y, x = np.mgrid[:200, :200] % (side + 17 + side % 2) - 8
    y = np.full_like(y, 2) if kind == "line" else y
    patches, cores = ((np.minimum(y, x) >= rim) & (np.maximum(y, x) < side - rim) for rim in (0, 2))
    colours = slice(1) if kind == "red" else slice(None)
    found, truth = [], []
    for sign in 1, -1:
        scene = light(layout, np.full(x.shape, s0), ground, aop_deg)
        scene[..., colours] = light(layout, s0, ground + sign * dolp * patches, aop_deg)[..., colours]
        image = demosaic(exposed(layout, layout.mosaic(scene), gain_db), method=method, **options)
        found.append(image.channels[cores][..., colours].mean((0, 2)))
        truth.append(scene[cores][..., colours].mean((0, 2)))
    swing = truth[0] - truth[1]
    return (found[0] - found[1]) @ swing / (swing @ swing)


@learned_methods
@both_sensors
@pytest.mark.parametrize(
    ("side", "options", "min_share"),
    [
        (8, {}, 0.8),
        (16, {}, 0.9),
        (8, {"noise": None}, 0.8),
        (32, {"dolp": 0.1, "gain_db": 24}, 0.9),
        (32, {"dolp": 0.1, "gain_db": 24, "noise": None}, 0.9),
        (9, {"dolp": 0.01, "s0": 1.2, "aop_deg": 112}, 0.8),
        (12, {"dolp": 0.05, "s0": 0.04, "aop_deg": 157}, 0.85),
        (8, {"ground": 0.5}, 0.8),
        (6, {"kind": "line"}, 0.8),
        (24, {"kind": "red"}, 0.85),
    ],
    ids=str,
)
def test_faint_patches_keep_their_polarization(layout, method, side, options, min_share):
    assert min_share <= share_kept(layout, method, side, **options) < 1.1


@learned_methods
def test_stronger_smoothing_is_a_choice_that_the_image_states(method):
    frame = exposed(IMX250MYR, np.full((96, 96), 0.1, np.float32))
    kept, smoothed = (demosaic(frame, method=method, keep_faint=choice) for choice in (True, False))
    assert (kept.settings["keep_faint"], smoothed.settings["keep_faint"]) == (True, False)
    assert smoothed.s1.std() < kept.s1.std() < 0.7 * demosaic(frame, method="wiener").s1.std()


@pytest.mark.parametrize("name", ["imx250myr", "imx250mzr", "0,90,45,135:RGGB"])
@pytest.mark.parametrize("noise", [None, IMX250.noise_at(0), IMX250.noise_at(30)], ids=["exact", "0dB", "30dB"])
def test_the_kernels_follow_the_definition(name, noise):
    layout, rng = Layout.parse(name), np.random.default_rng(0)
    scene = generate_scene(rng, 64)[..., : layout.colours].repeat(2, 0).repeat(2, 1)
    samples = IMX250.noise_at(6).added_to(layout.mosaic(scene), rng)
    plain, kept = (demosaic(samples, layout, "admm", noise=noise, keep_faint=k).channels for k in (False, True))
    mosaic, margin = Mosaic(RawFrame.from_array(samples, layout), None, noise), margin_for(noise)
    planes = to_blocks(plain.reshape(*samples.shape, -1).transpose(2, 0, 1))
    method = SimpleNamespace(margin=8, channels=lambda inputs: planes)
    step = PlainFaint(method, layout, wiener_for(layout, load_model()), margin)
    expected = as_pixels(step.channels(inputs_of(mosaic, mosaic.bounds.grown(8))))
    assert np.abs(kept - plain).max() > 1e-3
    np.testing.assert_allclose(kept[margin:-margin, margin:-margin], expected, atol=2e-6)


@learned_methods
def test_a_dim_noisy_colour_keeps_its_dolp(method):
    scene = light(IMX250MYR, np.full((160, 160), 0.6), 0.1)
    scene[..., 2] = light(IMX250MYR, np.full((160, 160), 0.02), 0.9)[..., 2]

    def region_dolp(method, seed):
        image = demosaic(exposed(IMX250MYR, IMX250MYR.mosaic(scene), 24, seed, black_level=400), method=method)
        s0, s1, s2 = (values[12:-12, 12:-12, 2].mean() for values in (image.s0, image.s1, image.s2))
        return np.hypot(s1, s2) / s0

    # One frame's noise moves the figure by 0.013, which the linear method sees too.
    assert abs(np.mean([region_dolp(method, seed) - region_dolp("wiener", seed) for seed in range(4)])) < 0.012
