"""Finding the frames among a container's arrays, and refusing damaged ones."""

import io
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

from polarlab import demosaic
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset, find_inputs, open_input
from polarlab.processing.files.raw.arrays import ArrayNeededError
from polarlab.processing.files.raw.containers import array_shapes
from support.containers import ANGLES, SAVERS, clip, save_mat73, saved, stored

SAMPLES = Path(__file__).parents[2] / "samples"


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("name", SAVERS)
def test_the_one_picture_among_small_tables_is_read_sample_for_sample(tmp_path, name, dtype):
    frames = clip(dtype=dtype)
    found = stored(saved(tmp_path, name, matrix=np.eye(3, dtype="i2"), RAW=frames))
    assert found.dtype == dtype
    assert np.array_equal(found, frames)


@pytest.mark.parametrize("name", SAVERS)
def test_a_container_opens_as_frames_alone_and_in_its_folder(tmp_path, name):
    path = saved(tmp_path, name, RAW=clip())
    np.savez(tmp_path / "times.npz", times=np.arange(5.0))
    assert find_inputs([tmp_path]) == [path]
    with open_input(path, ImportPreset(layout="imx250mzr")) as opened:
        assert (len(opened), opened.notes) == (5, ())
        assert np.array_equal(opened[3].pixels, clip()[3])


@pytest.mark.parametrize("name", ["plain.npz", "packed.mat", "v73.mat", "plain.h5", "plain.fits"])
def test_one_of_several_arrays_must_be_chosen(tmp_path, name):
    path = saved(tmp_path, name, DARK=clip(1)[0] // 20, LIGHT=clip())
    assert array_shapes(path) == {"DARK": (32, 48), "LIGHT": (5, 32, 48)}
    for options in ({}, {"array": "other"}):
        with pytest.raises(ArrayNeededError, match="--array") as refusal:
            stored(path, **options)
        assert refusal.value.names == ("DARK", "LIGHT")
    assert np.array_equal(stored(path, array="LIGHT"), clip())


def test_numbered_arrays_are_one_series_in_the_order_of_their_numbers(tmp_path):
    frames = clip(12)
    path = saved(tmp_path, "plain.h5", **{f"run/frame_{index}": frame for index, frame in enumerate(frames)})
    with pytest.raises(ArrayNeededError, match=r"run/frame_\*"):
        stored(path)
    assert np.array_equal(stored(path, array="/run/frame_*"), frames)
    assert np.array_equal(stored(path, array="frame_7"), frames[7])


def test_arrays_named_by_angles_follow_the_stated_angles(tmp_path):
    planes = clip(4)
    path = saved(tmp_path, "plain.npz", **dict(zip(("I_0", "I_45", "I_90", "I_-45"), planes, strict=True)))
    with pytest.raises(InputError, match="--angles"):
        stored(path)
    assert np.array_equal(stored(path, angles=ANGLES), planes)
    assert np.array_equal(stored(path, angles=ANGLES[::-1], array="I_*"), planes[::-1])
    with pytest.raises(InputError, match="different orders"):
        stored(path, angles=ANGLES, array="I_45,I_0,I_90,I_-45")


@pytest.mark.parametrize("pattern", ["cup_{}.mat", "cup_{}.npz", "gt_{}/cup.h5"])
def test_containers_named_by_angles_are_one_scene_but_exports_are_not(tmp_path, pattern):
    paths = [tmp_path / pattern.format(angle) for angle in ANGLES]
    for path, level in zip(paths, (88, 96, 65, 57), strict=True):
        path.parent.mkdir(exist_ok=True)
        SAVERS[f"plain{path.suffix}"](path, {"picture": np.full((32, 48), level, np.uint8)})
    assert find_inputs(paths) == paths[:1]
    with open_input(paths[2]) as opened:
        image = opened[0]
    assert image.channels[0, 0, :, 0] * 255 == pytest.approx([88, 96, 65, 57])
    exports = [tmp_path / "exports" / pattern.format(angle) for angle in ANGLES]
    for path in exports:
        path.parent.mkdir(exist_ok=True, parents=True)
        image.save(path)
    assert find_inputs(exports) == exports


@pytest.mark.parametrize("compressed", [False, True])
def test_frames_are_found_in_matlabs_structs_and_cells(tmp_path, compressed):
    frames, cells, path = clip(3), np.empty(3, object), tmp_path / "a.mat"
    cells[:] = list(frames)
    variables = {"run": {"note": "text", "mask": frames[0] > 0, "raw": frames[1], "gain": 2}, "shots": cells}
    scipy.io.savemat(path, variables, do_compression=compressed)
    assert list(array_shapes(path)) == ["run/raw", "shots/1", "shots/2", "shots/3"]
    assert np.array_equal(stored(path, array="run.raw"), frames[1])
    assert np.array_equal(stored(path, array="shots{3}"), frames[2])
    assert np.array_equal(stored(path, array="shots/*"), frames)


def test_cells_of_version_7_3_and_files_of_version_4(tmp_path):
    frames = clip(3)
    save_mat73(path := tmp_path / "a.mat", {f"#refs#/{index}": frame for index, frame in enumerate(frames)})
    with h5py.File(path, "r+") as file:
        file["shots"] = np.array([[file[f"#refs#/{index}"].ref] for index in (2, 0, 1)], h5py.ref_dtype)
        file["shots"].attrs["MATLAB_class"] = np.bytes_("cell")
    assert np.array_equal(stored(path, array="shots/*"), frames[[2, 0, 1]])
    scipy.io.savemat(path, {"raw": frames[0] / 255}, format="4")
    assert np.array_equal(stored(path), frames[0] / 255)


def test_products_and_polarlabs_own_archives_are_no_frames(tmp_path):
    for path in (saved(tmp_path, "plain.npz", dolp=clip(1)[0]), *SAMPLES.glob("*.npz")):
        assert array_shapes(path) == {}
        with pytest.raises(InputError, match="raw frame"):
            stored(path)


def test_a_pickle_in_an_archive_is_never_loaded(tmp_path):
    with pytest.raises(InputError, match="pickled"):
        stored(saved(tmp_path, "plain.npz", raw=np.full((32, 32), None)), array="raw")


@pytest.mark.parametrize("name", ["plain.npz", "packed.npz", "packed.mat", "gzip.h5"])
def test_damage_that_a_checksum_shows_is_refused(tmp_path, name):
    path = saved(tmp_path, name, raw=clip(20, 64, 64))
    content = bytearray(path.read_bytes())
    content[-2000] ^= 4
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        stored(path)


@pytest.mark.parametrize("name", SAVERS)
def test_a_container_that_was_cut_short_is_refused(tmp_path, name):
    path = saved(tmp_path, name, raw=clip(20, 64, 64))
    path.write_bytes(path.read_bytes()[:-4000])
    with pytest.raises(InputError, match="damaged"):
        stored(path)


def test_sizes_past_the_limits_are_refused_before_anything_is_unpacked(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("wide", (10**5, 10**5), "u1", chunks=(64, 64))
        file.create_dataset("deep", (3000, 1024, 1024), "u1", chunks=(3000, 1024, 1024))
    for array, limit in (("wide", "256 megapixels"), ("deep", "2 GiB")):
        with pytest.raises(InputError, match=limit):
            stored(path, array=array)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "u1", "fortran_order": False, "shape": (10**4,) * 3})
    with zipfile.ZipFile(path := tmp_path / "a.npz", "w") as archive:
        archive.writestr("raw.npy", header.getvalue())
    with pytest.raises(InputError, match="damaged"):
        stored(path)


@pytest.mark.parametrize("name", ["packed.mat", "v73.mat"])
def test_an_export_that_matlab_saved_again_opens(tmp_path, name):
    with open_input(saved(tmp_path, "plain.npz", raw=clip(1)), ImportPreset(layout="imx250mzr")) as opened:
        image = demosaic(opened[0], method="bilinear")
    image.save(tmp_path / "export.mat")
    loaded = {key: value for key, value in scipy.io.loadmat(tmp_path / "export.mat").items() if key[0] != "_"}
    # MATLAB sorts the names, and drops a last axis of length 1.
    again = {
        key: str(value[0]) if value.dtype.kind == "U" else value[..., 0] if value.shape[-1] == 1 else value
        for key, value in sorted(loaded.items())
    }
    with open_input(saved(tmp_path, name, **again)) as opened:
        assert opened.kind == "export"
        assert np.array_equal(opened[0].channels, image.channels)


@pytest.mark.skipif(sys.platform != "linux", reason="It forks, and caps memory as only Linux does.")
def test_brief_fuzzing_finds_no_crash_or_hang():
    script = Path(__file__).parents[3] / "benchmarks" / "fuzz_readers.py"
    done = subprocess.run([sys.executable, script, "--cases", "5"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
