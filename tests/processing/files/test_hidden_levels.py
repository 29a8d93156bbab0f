"""Samples whose white is not where it seems to be."""

import numpy as np
import pytest

from polarlab import demosaic
from polarlab.processing.files.reading import BitsNeededError, read_frame


def read(tmp_path, pixels, **options):
    np.save(tmp_path / "a.npy", pixels)
    return read_frame(tmp_path / "a.npy", layout="imx250mzr", **options)


def counts(rng, light):
    """12 bits over a black of 100, with the shot noise of a full well of 10,000 electrons."""
    return np.minimum(np.rint(rng.poisson(light * 2.5) / 2.5 + 100), 4095)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
@pytest.mark.parametrize("dark_noise", [0, 1, 5])
@pytest.mark.parametrize("scene", ["ramp", "glint", "all over"])
def test_clipping_is_marked_after_a_dark_frame_was_subtracted(tmp_path, scene, dark_noise, dtype):
    rng = np.random.default_rng(dark_noise)
    level = np.tile(np.linspace(100, {"ramp": 5000, "glint": 1000, "all over": 1000}[scene], 96), (64, 1))
    level[20:26, 20:26] = 4000
    light = (level + 4000 * (scene == "all over")) * np.tile([[0.85, 1.26], [0.74, 1.15]], (32, 48))
    raw = counts(rng, light)
    frame = read(tmp_path, (raw - rng.normal(100, dark_noise, raw.shape)).astype(dtype), bits=12)
    assert (frame.pixels[raw == 4095] == frame.white_level).all()
    assert (frame.pixels[raw < 4030] < frame.white_level).all()
    assert demosaic(frame, method="bilinear").validity[22, 22].all()


@pytest.mark.parametrize("seed", range(10))
def test_bright_light_that_has_not_clipped_is_left_alone(tmp_path, seed):
    rng = np.random.default_rng(seed)
    light = rng.uniform(3400, 3750) * np.tile(np.linspace(seed % 2, 1, 96), (64, 1))
    pixels = counts(rng, light) - 100
    assert np.array_equal(read(tmp_path, pixels, bits=12).pixels, pixels)


def test_empty_low_bits_do_not_settle_the_depth_of_a_dim_frame(tmp_path):
    pixels = np.random.default_rng(0).integers(300, 800, (32, 32), np.uint16) << 4
    with pytest.raises(BitsNeededError, match=r"--bits 14.*--bits 12 --alignment left"):
        read(tmp_path, pixels)
    assert [read(tmp_path, pixels, bits=bits).white_level for bits in (12, 16)] == [65520, 65535]
    with pytest.raises(BitsNeededError, match="--alignment right"):
        read(tmp_path, pixels, bits=14)


def test_a_coarser_depth_that_is_padded_clips_at_its_own_top(tmp_path):
    pixels = np.minimum(np.random.default_rng(0).integers(100, 300, (32, 32), np.uint16), 255) << 4
    assert read(tmp_path, pixels, bits=12).white_level == 4080
