import json
import zipfile
import zlib
from dataclasses import replace

import h5py
import numpy as np
import pytest
import scipy.io
import zarr

from polarlab.app.workflows.library.verify import verify
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.demosaic import demosaic
from polarlab.processing.files.export_reading import damage_in, is_export, open_export, read_export, read_provenance
from polarlab.processing.files.exports import open_export_writer, write_export
from polarlab.processing.files.formats import ome_zarr
from polarlab.processing.files.inputs import ImportPreset, open_input
from polarlab.processing.images.formats import FORMATS, numeric_formats
from polarlab.processing.images.products import EXPORT_PRODUCTS
from polarlab.processing.images.slimming.pending import PendingImage
from support.full_disk import files_limited_to
from support.samples import SAMPLES


@pytest.fixture(params=numeric_formats())
def kind(request):
    return request.param


@pytest.fixture
def path(tmp_path, kind):
    return tmp_path / f"a{FORMATS[kind].suffix}"


def noisy_frame(shape=(24, 32), layout="imx250myr", seed=0):
    pixels = np.random.default_rng(seed).integers(1, 4096, shape, np.uint16)
    return RawFrame.from_array(pixels, layout, white_level=4095, black_level=100)


def noisy_image(**options):
    return demosaic(noisy_frame(**options), method="bilinear")


def test_a_checksum_is_zlibs_of_the_array_that_numpy_loads(tmp_path):
    noisy_image().save(tmp_path / "a.npz", products=EXPORT_PRODUCTS)
    with np.load(tmp_path / "a.npz") as arrays:
        found = {name: zlib.crc32(arrays[name]) for name in arrays if name != "provenance"}
        assert json.loads(str(arrays["provenance"]))["checksums"] == found
    assert len(found) == 8


@pytest.mark.parametrize("compress", [False, True])
def test_zeros_anywhere_are_found_or_change_nothing(kind, path, compress):
    write_export(path, noisy_image(), kind, products=EXPORT_PRODUCTS, compress=compress)
    assert verify(path).whole
    target = path.with_suffix("") / "DoLP.G.png" if kind == "png16" else path
    sound, described, whole = read_export(path, prefer_raw=False), read_provenance(path), target.read_bytes()
    found = 0
    for start in np.linspace(0, len(whole) - 300, 12, dtype=int):
        target.write_bytes(whole[:start] + bytes(len(whole[start : start + 4096])) + whole[start + 4096 :])
        if not verify(path).whole:
            found += 1
            assert damage_in(path)
            # With a layout, a file that is no longer known for an export could pass for mosaics.
            with pytest.raises(InputError), open_input(path, ImportPreset(layout="imx250myr")) as opened:
                opened[0]
        else:
            np.testing.assert_array_equal(read_export(path, prefer_raw=False).channels, sound.channels)
            assert read_provenance(path) == described
    assert found >= 8


@pytest.mark.parametrize("kind", ["ome-tiff", "png16", "mat", "hdf5", "exr"])
@pytest.mark.parametrize("change", [(b'level": 100.0', b'level": 900.0'), (b"polarlab-products", b"polarlab-prodacts")])
def test_a_changed_description_is_found(kind, path, change):
    write_export(path, noisy_image(), kind, products=EXPORT_PRODUCTS)
    path.write_bytes(path.read_bytes().replace(*change))
    assert is_export(path)
    assert not verify(path).whole
    with pytest.raises(InputError, match=r"damaged|is wrong"):
        read_export(path)


@pytest.mark.parametrize("sample", [None, "stack-v1.h5"])
def test_zeros_in_the_text_of_an_hdf5_file_do_not_hang_the_reader(tmp_path, sample):
    write_export(path := tmp_path / "a.h5", noisy_image(), "hdf5")
    whole = (SAMPLES / sample if sample else path).read_bytes()
    start = whole.rindex(b"GCOL") + 16
    path.write_bytes(whole[:start] + bytes(2000) + whole[start + 2000 :])
    assert "damaged" in verify(path).problems[-1]


def test_verify_names_the_damaged_frame_and_the_others_open(tmp_path):
    with open_export_writer(path := tmp_path / "a.h5", "hdf5", 3) as writer:
        for seed in range(3):
            writer.write(noisy_image(seed=seed))
    with h5py.File(path, "r+") as file:
        file["aop"][1, 5, 5, 0] += 1
    assert verify(path).problems[0] == "Damaged frames, counted from 0: 1."
    with open_export(path) as file:
        np.testing.assert_array_equal(file.read(2).aop, noisy_image(seed=2).aop)
        with pytest.raises(InputError, match="aop of frame 1 does not match its checksum"):
            file.read(1)


@pytest.mark.parametrize("kind", ["npz", "ome-tiff", "png16", "mat", "hdf5", "exr"])
def test_earlier_exports_open_and_say_whether_they_can_be_checked(kind):
    path = SAMPLES / "exports-v1" / f"frame{FORMATS[kind].suffix}"
    with open_input(path) as opened:
        np.testing.assert_allclose(opened[0].dolp, 0.5, atol=1e-4)
    assert not damage_in(path)
    if kind in ("npz", "png16"):
        assert verify(path).whole
        assert not opened.notes
    else:
        assert "cannot be checked" in opened.notes[0]
        with pytest.raises(InputError, match="opens, but cannot be checked"):
            verify(path)


def test_other_archives_are_checked_by_their_own_crc(tmp_path):
    np.savez(path := tmp_path / "a.npz", stress=np.ones(2000))
    assert verify(path).whole
    path.write_bytes(path.read_bytes().replace(np.ones(2).tobytes(), bytes(16), 1))
    assert "stress.npy" in verify(path).problems[0]


@pytest.mark.parametrize("compress", [False, True])
def test_strips_give_the_numbers_of_the_whole(kind, path, compress, monkeypatch):
    monkeypatch.setattr(ome_zarr, "_MAX_CHUNK_SIDE", 90)
    frame = noisy_frame((262, 262), "imx250mzr") if kind in ("hdf5", "ome-zarr") else noisy_frame((260, 8))

    def solve(region):
        return demosaic(frame, method="bilinear", region=region)

    pending = PendingImage(frame.bounds, solve, solve(frame.bounds._replace(width=1, height=1)))
    whole = path.with_stem(f"whole-{path.stem}")
    write_export(path, pending, kind, products=EXPORT_PRODUCTS, compress=compress)
    write_export(whole, solve(frame.bounds), kind, products=EXPORT_PRODUCTS)
    assert read_provenance(path) == read_provenance(whole)
    np.testing.assert_array_equal(*(read_export(each, prefer_raw=False).channels for each in (path, whole)))
    assert not list(path.parent.glob(".*"))


def test_compression_shrinks_an_even_field(kind, path):
    image, sizes = demosaic(replace(noisy_frame(), pixels=np.full((128, 128), 900, np.uint16)), method="bilinear"), []
    for compress in (False, True):
        write_export(path, image, kind, compress=compress, overwrite=True)
        sizes.append(sum(each.stat().st_size for each in (path, *FORMATS[kind].other_files(path))))
    assert verify(path).whole
    assert sizes[1] < image.channels.nbytes / 8
    assert kind == "png16" or sizes[0] > image.channels.nbytes


@pytest.mark.parametrize("kind", [name for name, each in numeric_formats().items() if each.holds_half])
def test_half_precision_keeps_weak_polarization_and_the_raw_samples(kind, path):
    pixels = np.tile(np.uint16([[3000, 3001], [3001, 3002]]), (4, 4))
    image = demosaic(RawFrame.from_array(pixels, "imx250mzr", white_level=4095), method="bilinear")
    write_export(path, image, kind, products=EXPORT_PRODUCTS, half=True)
    np.testing.assert_allclose(read_export(path, prefer_raw=False).dolp, 2 / 6002, rtol=5e-3)
    np.testing.assert_array_equal(read_export(path).pixels, pixels)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "float16", "float32", "float64"])
def test_every_type_of_raw_sample_passes_its_own_check(kind, path, dtype):
    pixels = (np.random.default_rng(0).random((4, 8)) * 200).astype(dtype)
    write_export(path, replace(noisy_frame(), pixels=pixels), kind, products=["raw"])
    np.testing.assert_allclose(read_export(path).pixels, pixels, atol=0.1 if kind == "png16" else 1e-4)


def test_zarr_reads_a_chunked_recording_also_once_it_is_unzipped(tmp_path, monkeypatch):
    monkeypatch.setattr(ome_zarr, "_MAX_CHUNK_SIDE", 11)
    images = [noisy_image(seed=seed, layout="imx250mzr") for seed in range(2)]
    with open_export_writer(
        path := tmp_path / "a.ozx", "zarr", 2, products=["dolp"], compress=True, half=True
    ) as writer:
        for image in images:
            writer.write(image)
    with zipfile.ZipFile(path) as archive:
        assert (archive.namelist()[0], json.loads(archive.comment)["ome"]["version"]) == ("zarr.json", "0.5")
        archive.extractall(tmp_path / "a.ome.zarr")
    ((_, array),) = zarr.open_group(tmp_path / "a.ome.zarr", mode="r").members()
    assert array.metadata.dimension_names == ("t", "c", "y", "x")
    np.testing.assert_array_equal(array[:, 0], np.float16([each.dolp[..., 0] for each in images]), strict=True)


@pytest.mark.parametrize("compress", [False, True])
def test_scipy_loads_a_mat_file(tmp_path, compress):
    (image := noisy_image(shape=(12, 140))).save(tmp_path / "a.mat", compress=compress)
    found = scipy.io.loadmat(tmp_path / "a.mat")
    np.testing.assert_array_equal(found["channels"], image.channels, strict=True)
    assert json.loads(found["provenance"][0])["method"] == "bilinear"


def test_a_disk_that_takes_no_more_gives_its_cause(kind, path):
    write_export(path, image := noisy_image(), kind)
    before = set(path.parent.rglob("*"))
    for room_bytes in (100, 1400):
        with pytest.raises(PolarlabError, match="File too large"), files_limited_to(room_bytes):
            write_export(path, image, kind, overwrite=True)
    assert set(path.parent.rglob("*")) == before
    assert verify(path).whole
