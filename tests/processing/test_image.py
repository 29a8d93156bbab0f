from dataclasses import replace

import numpy as np
import pytest

from polarlab.processing import InputError, Invalid, PolarImage, demosaic
from polarlab.processing.files.export_reading import open_export
from polarlab.processing.files.exports import write_export


def even(*values):
    return [np.full((4, 6), value) for value in values]


def test_stated_stokes_values_stay_exact_in_a_changed_copy():
    image = replace(PolarImage.from_stokes(*even(1, 1e-9, -2e-9)), method="other")
    assert (image.s1 == np.float32(1e-9)).all()
    assert (image.s2 == np.float32(-2e-9)).all()
    assert image.s3 is None


def test_stokes_values_give_the_channels_of_ideal_analysers_and_never_clip():
    image = PolarImage.from_stokes(*even(4, 2, -1, 3))
    assert image.channels[0, 0, :, 0].tolist() == [3, 1.5, 1, 2.5]
    assert image.s3.shape == (4, 6, 1)
    assert not image.validity.any()


def test_circular_polarization_counts_towards_impossible_light():
    assert not PolarImage.from_stokes(*even(1, 0.9, 0)).validity.any()
    assert (PolarImage.from_stokes(*even(1, 0.9, 0, 0.9)).validity == Invalid.IMPOSSIBLE).all()


def test_measured_channels_are_kept_with_what_stokes_values_cannot_hold():
    channels = np.tile(np.float32([0.5, 0.25, 0.25, 0.125]), (4, 6, 1))
    image = PolarImage.from_channels(channels)
    assert np.array_equal(image.channels[..., 0], channels)
    assert (image.s0.max(), image.s1.max(), image.s2.max(), image.s3) == (0.5625, 0.25, 0.125, None)


def test_demosaicing_holds_seven_planes_until_more_are_read():
    image = demosaic(np.full((16, 16), 0.5), "imx250mzr", "bilinear")
    assert sum(each.size for each in vars(image).values() if isinstance(each, np.ndarray)) == 7 * 16 * 16


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (even(1, 0, 0, np.nan), "NaN or infinite"),
        ([*even(1, 0, 0), np.zeros((2, 2))], "one shape"),
        ([np.ones((4, 4, 2))] * 3, "are shaped"),
    ],
)
def test_unusable_stokes_values_are_refused(values, words):
    with pytest.raises(InputError, match=words):
        PolarImage.from_stokes(*values)


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".mat", ".exr", ".ome.tif", ".png16.json"])
@pytest.mark.parametrize("colours", [1, 3])
def test_every_numeric_export_keeps_s3(tmp_path, suffix, colours):
    values = np.random.default_rng(0).uniform(-0.4, 0.4, (4, 4, 6, colours))
    values[0] += 1.2
    PolarImage.from_stokes(*values).save(tmp_path / f"a{suffix}")
    with open_export(tmp_path / f"a{suffix}") as file:
        image = file.read()
        assert (file.provenance.version, "right-handed" in file.provenance.conventions["s3"]) == (3, True)
    np.testing.assert_allclose([image.s0, image.s1, image.s2, image.s3], values, atol=1e-4)


def test_an_export_without_s3_does_not_speak_of_it(tmp_path):
    write_export(tmp_path / "a.npz", PolarImage.from_stokes(*even(1, 0, 0)))
    with np.load(tmp_path / "a.npz") as arrays:
        assert "s3" not in str(arrays["provenance"])
