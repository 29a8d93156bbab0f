"""Raw frames in other programs' HDF5 files."""

import h5py
import imagecodecs
import numpy as np
import pytest

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset, open_input
from polarlab.processing.files.raw.axes import AxisOrderNeededError
from support.containers import clip, save_hdf5, saved, stored


@pytest.mark.parametrize("way", ["link", "soft link", "external", "virtual"])
@pytest.mark.parametrize("name", ["a.h5", "a.mat"])
def test_hdf5_never_leads_to_another_file(tmp_path, name, way):
    frame = clip(1)[0]
    other = saved(tmp_path, "plain.h5", raw=frame)
    frame.tofile(tmp_path / "bytes")
    with h5py.File(tmp_path / name, "w") as file:
        if way == "link":
            file["raw"] = h5py.ExternalLink(str(other), "raw")
        elif way == "soft link":
            file["there"], file["raw"] = h5py.ExternalLink(str(other), "/"), h5py.SoftLink("/there/raw")
        elif way == "external":
            file.create_dataset("raw", frame.shape, "u1", external=[(str(tmp_path / "bytes"), 0, frame.size)])
        else:
            layout = h5py.VirtualLayout(frame.shape, "u1")
            layout[...] = h5py.VirtualSource(str(other), "raw", frame.shape)
            file.create_virtual_dataset("raw", layout)
    for options in ({}, {"array": "raw"}, {"array": "there/raw"}):
        with pytest.raises(InputError, match=r"file itself|no one array"):
            stored(tmp_path / name, **options)


def test_hdf5_frames_that_were_never_written_are_not_read_as_black(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("raw", (5, 32, 48), "u1", chunks=(1, 16, 48))[:2] = clip()[:2]
    with open_input(path, ImportPreset(layout="imx250mzr")) as opened:
        assert np.array_equal(opened[1].pixels, clip()[1])
        with pytest.raises(InputError, match="never written"):
            opened[2]


def test_hdf5_that_rounds_or_unpacks_to_the_wrong_length_is_refused(tmp_path):
    save_hdf5(path := tmp_path / "a.h5", {"raw": clip() / 255}, scaleoffset=1)
    with pytest.raises(InputError, match="lossy"):
        stored(path)
    for length in (100, 10**6):
        with h5py.File(path, "w") as file:
            dataset = file.create_dataset("raw", (32, 32), "u1", chunks=(32, 32), compression="gzip")
            dataset.id.write_direct_chunk((0, 0), imagecodecs.zlib_encode(bytes(length)))
        with pytest.raises(InputError, match="damaged"):
            stored(path)


@pytest.mark.parametrize(
    ("order", "axes"), [((2, 1, 0), "WHN"), ((0, 2, 1), "NWH"), (None, "WH")], ids=["last", "first", "one"]
)
def test_a_picture_that_may_be_stored_by_columns_needs_its_axes(tmp_path, order, axes):
    frames = clip(7) if order else clip(1)[0]
    save_hdf5(path := tmp_path / "a.h5", {"raw": frames.transpose(order)})
    with pytest.raises(AxisOrderNeededError, match=f"--axes {axes} if one of them") as refusal:
        stored(path)
    assert refusal.value.likely is None
    assert np.array_equal(stored(path, axes=axes), frames)


def test_a_square_is_in_doubt_unless_h5py_wrote_it(tmp_path):
    frame = clip(1, 32, 32)[0]
    save_hdf5(path := tmp_path / "a.h5", {"raw": frame})
    assert np.array_equal(stored(path), frame)
    save_hdf5(path, {"raw": frame.T}, track_times=True)
    with pytest.raises(AxisOrderNeededError, match="--axes WH"):
        stored(path)
