"""Raw frames inside arrays, videos and other programs' containers."""

import io
import itertools
import struct
import subprocess
import sys
import zipfile
from fractions import Fraction
from pathlib import Path

import av
import h5py
import imagecodecs
import numpy as np
import pytest
import scipy.io
from astropy.io import fits
from PIL import Image

from polarlab import demosaic
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset, find_inputs, open_input
from polarlab.processing.files.raw.arrays import ArrayNeededError
from polarlab.processing.files.raw.axes import AxisOrderNeededError
from polarlab.processing.files.raw.containers import array_shapes
from polarlab.processing.files.reading import open_stack
from polarlab.processing.storage.decoding import decoding

SAMPLES = Path(__file__).parents[2] / "samples"
ANGLES = (0, 45, 90, 135)


def clip(count=5, height=32, width=48, dtype=np.uint8, cell=((65, 96), (57, 88))):
    """DoLP 0.3 at 30°, with noise that tells every frame from the others."""
    noise = np.random.default_rng(count).integers(-2, 3, (count, height, width))
    return (np.tile(cell, (height // 2, width // 2)) + noise).astype(dtype)


def stored(path, **options):
    with decoding(path):
        stack = open_stack(path, ImportPreset.of(options))
        try:
            return np.stack([stack.read(index).pixels for index in range(stack.count)]).squeeze()
        finally:
            stack.close()


def save_hdf5(path, arrays, **storage):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **storage)


def save_mat73(path, arrays):
    """As MATLAB does: a header of text, reversed axes, a class for each variable, and 16-bit characters."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            is_text = isinstance(values, str)
            samples = np.frombuffer(values.encode("utf-16-le"), "<u2")[None] if is_text else values
            dataset = file.create_dataset(name, data=samples.T, compression="gzip")
            kind = "char" if is_text else {"float32": "single", "float64": "double"}.get(values.dtype.name)
            dataset.attrs["MATLAB_class"] = np.bytes_(kind or values.dtype.name)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_fits(path, arrays, kind=fits.ImageHDU, rows="TOP-DOWN", **compression):
    header = fits.Header({"ROWORDER": rows} if rows else {})
    units = [kind(values, name=name, **compression) for name, values in arrays.items()]
    fits.HDUList([fits.PrimaryHDU(header=header), *units]).writeto(path)


SAVERS = {
    "plain.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "plain.mat": scipy.io.savemat,
    "packed.mat": lambda path, arrays: scipy.io.savemat(path, arrays, do_compression=True),
    "v73.mat": save_mat73,
    "plain.h5": save_hdf5,
    "gzip.h5": lambda path, arrays: save_hdf5(path, arrays, compression="gzip", shuffle=True, fletcher32=True),
    "lzf.hdf5": lambda path, arrays: save_hdf5(path, arrays, compression="lzf"),
    "plain.fits": save_fits,
    "rice.fits": lambda path, arrays: save_fits(path, arrays, fits.CompImageHDU),
}


def saved(folder, name, **arrays):
    SAVERS[name](folder / name, arrays)
    return folder / name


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


def test_fits_rows_run_as_the_file_says_and_a_file_that_does_not_say_gets_a_note(tmp_path):
    frames = clip(dtype="u2") * 400
    save_fits(tmp_path / "up.fits", {"RAW": frames[:, ::-1]}, rows="BOTTOM-UP")
    assert np.array_equal(stored(tmp_path / "up.fits"), frames)
    fits.writeto(tmp_path / "silent.fit", frames)
    with open_input(tmp_path / "silent.fit", ImportPreset(layout="imx250mzr", bits=16)) as opened:
        assert np.array_equal(opened[0].pixels, frames[0])
        assert "ROWORDER" in opened.notes[0]
    for index, frame in enumerate(frames):
        fits.writeto(tmp_path / f"frame{index}.fits", frame)
    with open_input(tmp_path / "frame0.fits", ImportPreset(layout="imx250mzr", bits=16, series=True)) as opened:
        assert "ROWORDER" in opened.notes[-1]


def test_fits_scales_apply_and_rounded_or_missing_samples_are_refused(tmp_path):
    frame = clip(1, dtype="i2")[0]
    unit = fits.PrimaryHDU(frame)
    unit.header.update(BSCALE=0.5, BZERO=10)
    unit.writeto(tmp_path / "scaled.fits")
    assert np.array_equal(stored(tmp_path / "scaled.fits"), frame / 2 + 10)
    fits.writeto(tmp_path / "blank.fits", frame, fits.Header({"BLANK": 65}))
    save_fits(tmp_path / "rounded.fits", {"RAW": np.float32(frame / 255)}, fits.CompImageHDU)
    save_fits(
        tmp_path / "smooth.fits", {"RAW": frame}, fits.CompImageHDU, compression_type="HCOMPRESS_1", hcomp_scale=4
    )
    for name, cause in (("blank", "missing"), ("rounded", "lossy"), ("smooth", "lossy")):
        with pytest.raises(InputError, match=cause):
            stored(tmp_path / f"{name}.fits")


@pytest.mark.parametrize("keyword", [b"NAXIS", b"NAXIS2", b"TFIELDS"])
def test_a_fits_header_with_absurd_counts_is_refused_at_once(tmp_path, keyword):
    content = (path := saved(tmp_path, "rice.fits", RAW=clip())).read_bytes()
    place = content.rindex(keyword.ljust(8) + b"= ") + 10
    path.write_bytes(content[:place] + b"999999999".rjust(20) + content[place + 20 :])
    with pytest.raises(InputError, match="damaged"):
        stored(path)


def save_avi(path, frames, codec, form, source="gray", times=None, **options):
    with av.open(path, "w") as video:
        stream = video.add_stream(codec, rate=10, options=options)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], form
        for index, samples in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(samples, format=source)
            frame.pts, frame.time_base = times[index] if times else index, Fraction(1, 10)
            video.mux(stream.encode(frame))
        video.mux(stream.encode(None))
    return path


@pytest.mark.parametrize(
    ("codec", "form"),
    [
        *(("rawvideo", form) for form in ("gray", "bgr24")),
        *(("ffv1", form) for form in ("gray", "gray12le", "gray16le", "bgr0")),
        ("huffyuv", "rgb24"),
        ("ffvhuff", "gray"),
        ("png", "gray"),
        ("utvideo", "gbrp"),
    ],
)
def test_lossless_video_gives_its_frames_in_any_order(tmp_path, codec, form):
    is_deep = form.endswith("le")
    frames = clip(30, dtype="u2") * 37 if is_deep else clip(30)
    path = save_avi(tmp_path / "a.avi", frames, codec, form, form if is_deep else "gray")
    stack = open_stack(path, ImportPreset())
    assert (stack.count, stack.notes, stack.read(0).bits) == (30, (), 12 if "12" in form else None)
    for index in (29, 0, 1, 17, 17, 18, 3):
        assert (stack.read(index).pixels == frames[index, ..., None]).all()
    stack.close()


def test_a_windows_bitmap_video_is_read_from_the_bottom_up_through_its_palette(tmp_path):
    def chunk(kind, *parts):
        return kind + struct.pack("<I", sum(map(len, parts))) + b"".join(parts)

    frames = clip()
    main = struct.pack("<14I", 100_000, 0, 0, 0, 5, 0, 1, 0, 48, 32, 0, 0, 0, 0)
    stream = b"vidsDIB " + struct.pack("<12I", 0, 0, 0, 1, 10, 0, 5, 0, 0, 0, 0, 0)
    bitmap = struct.pack("<IiiHH6I", 40, 48, 32, 1, 8, 0, 0, 0, 0, 256, 0)
    palette = b"".join(bytes([code, code, code, 0]) for code in range(256))
    streams = chunk(b"LIST", b"strl", chunk(b"strh", stream), chunk(b"strf", bitmap, palette))
    movie = chunk(b"LIST", b"movi", *(chunk(b"00db", frame[::-1].tobytes()) for frame in frames))
    (path := tmp_path / "a.avi").write_bytes(
        chunk(b"RIFF", b"AVI ", chunk(b"LIST", b"hdrl", chunk(b"avih", main), streams), movie)
    )
    with open_input(path, ImportPreset(layout="imx250mzr")) as opened:
        for index in (3, 4, 0, 2):
            assert np.array_equal(opened[index].pixels, frames[index])


@pytest.mark.parametrize(("code", "form", "dtype"), [(b"Y16 ", "gray16le", "u2"), (b"BY8 ", "gray", "u1")])
def test_video_under_a_cameras_own_code_for_plain_samples(tmp_path, code, form, dtype):
    frames = clip(dtype=dtype)
    content = (path := save_avi(tmp_path / "a.avi", frames, "rawvideo", form, form)).read_bytes()
    place = content.index(b"strf") + 24
    path.write_bytes(content[:place] + code + content[place + 4 :])
    assert np.array_equal(stored(path), frames)


def test_dropped_video_frames_are_noted(tmp_path):
    path = save_avi(tmp_path / "a.avi", clip(), "ffv1", "gray", times=[0, 1, 2, 5, 6])
    assert np.array_equal(stored(path), clip())
    with open_input(path, ImportPreset(layout="imx250mzr")) as opened:
        assert "dropped" in opened.notes[0]


@pytest.mark.parametrize(
    ("codec", "form", "cause"),
    [("mjpeg", "yuvj420p", "lossy"), ("mpeg4", "yuv420p", "lossy"), ("ffv1", "yuv420p", "shifts and rounds")],
)
def test_video_that_changes_the_samples_is_refused(tmp_path, codec, form, cause):
    with pytest.raises(InputError, match=cause):
        stored(save_avi(tmp_path / "a.avi", clip(), codec, form))


def test_damaged_video_is_not_patched_from_other_frames(tmp_path):
    path = save_avi(tmp_path / "a.avi", clip(5, 64, 64), "ffv1", "gray", level="3", slicecrc="1")
    whole = path.read_bytes()
    for content in (whole[:-3000], whole[:-1000] + bytes([whole[-1000] ^ 1]) + whole[-999:]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            stored(path)


def test_a_playlist_named_avi_is_not_followed(tmp_path):
    save_avi(tmp_path / "real.avi", clip(), "rawvideo", "gray")
    for start in (b"", b"RIFF\4\0\0\0AVI \n"):
        (path := tmp_path / "a.avi").write_bytes(start + b"ffconcat version 1.0\nfile real.avi\n")
        with pytest.raises(InputError, match=r"no AVI|damaged"):
            stored(path)


@pytest.mark.parametrize("seed", range(20))
def test_jpeg_2000_opens_exactly_when_nothing_was_lost(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame = clip(1, 96, 130)[0] if seed % 2 else rng.integers(0, 4096, (96, 130), np.uint16)
    settings = {
        "progression": ("LRCP", "RLCP", "RPCL", "PCRL", "CPRL")[seed % 5],
        "num_resolutions": int(rng.integers(1, 5)),
        "codeblock_size": [(16, 16), (64, 64), (8, 32)][rng.integers(3)],
        "precinct_size": [None, (64, 64)][rng.integers(2)],
        "tile_size": [None, (64, 64), (80, 48)][rng.integers(3) * (seed % 2)],  # Pillow spoils 16-bit tiles.
        "quality_layers": [[0], [20, 8, 0], [8, 4], [3]][rng.integers(4)],
    }
    path = tmp_path / ("a.j2k" if seed % 3 else "a.jp2")
    Image.fromarray(frame).save(path, **{key: value for key, value in settings.items() if value})
    if np.array_equal(imagecodecs.jpeg2k_decode(path.read_bytes()), frame):
        assert np.array_equal(stored(path), frame)
    else:
        with pytest.raises(InputError, match="lossy"):
            stored(path)


def test_jpeg_2000_states_its_depth_and_the_irreversible_kind_is_refused(tmp_path):
    frame, path = clip(1, dtype="u2")[0] * 16, tmp_path / "a.jp2"
    path.write_bytes(imagecodecs.jpeg2k_encode(frame, bitspersample=12, reversible=True))
    with open_input(path, ImportPreset(layout="imx250mzr")) as opened:
        assert opened[0].white_level == 4095
        assert np.array_equal(opened[0].pixels, frame)
    Image.fromarray(frame).save(path, irreversible=True)
    with pytest.raises(InputError, match="lossy"):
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
