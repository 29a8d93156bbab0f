"""Which axis of an array is which."""

import itertools

import numpy as np
import pytest
from PIL import Image

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset, open_input
from polarlab.processing.files.raw.axes import AxisOrderNeededError
from support.containers import ANGLES, clip, save_hdf5, saved, stored


@pytest.mark.parametrize("axes", ["".join(each) for each in itertools.permutations("NHW")])
def test_any_stated_order_of_axes_is_followed(tmp_path, axes):
    frames = clip(6)
    turned = frames.transpose(["NHW".index(letter) for letter in axes])
    np.save(tmp_path / "a.npy", turned)
    for path in (tmp_path / "a.npy", saved(tmp_path, "v73.mat", raw=turned), saved(tmp_path, "plain.mat", raw=turned)):
        assert np.array_equal(stored(path, axes=axes), frames)


@pytest.mark.parametrize("count", [5, 12, 32, 40, 200])
def test_frames_are_never_taken_along_the_wrong_axis(tmp_path, count):
    frames = clip(count)
    last = frames.transpose(1, 2, 0)
    np.save(path := tmp_path / "a.npy", last)
    with pytest.raises(AxisOrderNeededError, match="--axes HWN") as refusal:
        stored(path)
    assert (refusal.value.shape, refusal.value.likely) == (last.shape, "HWN")
    np.save(path, frames)
    assert np.array_equal(stored(path), frames)
    for arranged, axes in ((last, "HWN"), (frames, "NHW")):
        path = saved(tmp_path, "plain.mat", raw=arranged)
        try:
            found = stored(path)
        except AxisOrderNeededError as error:
            found = stored(path, axes=error.likely)
            assert (error.likely, count > 12) == (axes, True)  # noqa: PT017
        assert np.array_equal(found, frames)


def test_a_few_frames_from_matlabs_camera_toolbox_are_no_colours(tmp_path):
    path = saved(tmp_path, "plain.mat", raw=clip(3).transpose(1, 2, 0)[:, :, None])
    assert np.array_equal(stored(path), clip(3))


def test_axes_that_the_shape_and_the_samples_contradict_are_refused(tmp_path):
    np.save(path := tmp_path / "a.npy", clip(12).transpose(1, 2, 0))
    with pytest.raises(AxisOrderNeededError, match="seems to be HWN"):
        stored(path, axes="NHW")
    for axes, cause in (("HW", "does not fit"), ("HWC", "12 colours"), ("HWA", "12 angles")):
        with pytest.raises(InputError, match=cause):
            stored(path, axes=axes)


@pytest.mark.parametrize("order", ["AHWC", "HWAC", "HWCA", "ACHW"])
def test_angles_come_as_pages_whichever_axis_holds_them(tmp_path, order):
    planes = np.random.default_rng(0).random((4, 16, 24, 3))
    np.save(path := tmp_path / "a.npy", planes.transpose(["AHWC".index(letter) for letter in order]))
    assert np.array_equal(stored(path, angles=ANGLES), planes)


def test_options_for_arrays_are_pointed_out_only_where_they_do_not_apply(tmp_path):
    frame, preset = clip(1)[0], ImportPreset(layout="imx250mzr", axes="HW", array="raw")
    Image.fromarray(frame).save(tmp_path / "a.png")
    np.save(tmp_path / "a.npy", frame)
    save_hdf5(tmp_path / "a.h5", {"raw": frame})
    for name, unused in (("a.png", "--axes, --array are not used."), ("a.npy", "--array is not used."), ("a.h5", "")):
        with open_input(tmp_path / name, preset) as opened:
            assert np.array_equal(opened[0].pixels, frame)
            assert opened.unused_options(opened[0]).rpartition("so ")[2].replace(" and", ",") == unused
