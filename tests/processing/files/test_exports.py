import ast
import io
import json
import struct
import zipfile
import zlib
from dataclasses import replace
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import OpenEXR
import pyfive
import pytest
import zarr
from PIL import Image

from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import demosaic
from polarlab.processing.files.export_reading import is_export, open_export, read_export, read_provenance
from polarlab.processing.files.exports import open_export_writer, write_export
from polarlab.processing.images.formats import FORMATS, numeric_formats
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.products import EXPORT_PRODUCTS, choose_products
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.images.validity import Invalid
from support.samples import SAMPLES

SOURCE = SourceFile(name='偏光 <a> &amp; "b".tif', sha256="ab" * 32)
EXPORTS = SAMPLES / "exports-v1"
ARRAYS = {"S0": "s0", "S1": "s1", "S2": "s2", "DoLP": "dolp", "AoP": "aop", "validity": "validity"}


@pytest.fixture(params=numeric_formats())
def kind(request):
    return request.param


@pytest.fixture
def path(tmp_path, kind):
    return tmp_path / f"данные 1.5{FORMATS[kind].suffix}"


def noisy_frame(layout="imx250myr", seed=0):
    pixels = np.random.default_rng(seed).integers(0, 4096, (12, 16), np.uint16)
    return replace(RawFrame.from_array(pixels, layout, white_level=3000, black_level=500), frame_id=seed)


def uniform(intensities):
    return PolarImage.from_channels(np.broadcast_to(np.float32(intensities)[:, None], (4, 6, 4, 3)))


def plane_of(arrays, label):
    layer, _, colour = label.partition(".")
    if layer == "raw":
        return arrays["raw"]
    values = arrays[ARRAYS[layer]] if layer in ARRAYS else arrays["channels"][:, :, int(layer[1:]) // 45]
    return values[..., "RGB".index(colour or "R")]


def npz_by_hand(path):
    """The NPY layout: 8 bytes of magic, a header's length, the header, and the samples."""
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            end = 10 + struct.unpack_from("<H", content, 8)[0]
            header = ast.literal_eval(content[10:end].decode())
            order = "F" if header["fortran_order"] else "C"
            arrays[name[:-4]] = np.frombuffer(content[end:], header["descr"]).reshape(header["shape"], order=order)
    return json.loads(arrays["provenance"].item()), lambda label: plane_of(arrays, label)


def mat_by_hand(path):
    """MAT version 5: after 128 bytes, tagged matrices of flags, dimensions, a name and column-major samples."""

    def elements(content):
        while content:
            tag, size = struct.unpack_from("<II", content)
            start, size, padded = (4, tag >> 16, 4) if tag >> 16 else (8, size, -(-size // 8) * 8)
            if tag == 15:  # Compressed, and not padded.
                yield from elements(zlib.decompress(content[start : start + size]))
                padded = size
            else:
                yield tag & 0xFFFF, content[start : start + size]
            content = content[start + padded :]

    arrays = {}
    for _, matrix in elements(path.read_bytes()[128:]):
        _, (_, shape), (_, name), (tag, samples) = elements(matrix)
        values = np.frombuffer(samples, {2: "u1", 4: "<u2", 7: "<f4", 16: "u1"}[tag])
        arrays[name.decode()] = values.reshape(np.frombuffer(shape, "<i4"), order="F")
    return json.loads(arrays["provenance"].tobytes()), lambda label: plane_of(arrays, label)


def hdf5_in_pyfive(path):
    with pyfive.File(str(path)) as file:
        arrays = {name: file[name][...] for name in file}
        return json.loads(file.attrs["provenance"]), lambda label: plane_of(arrays, label)


def tiff_in_pillow(path):
    with Image.open(path) as tiff:
        xml = ElementTree.fromstring(tiff.tag_v2[270])
        names, planes = [channel.get("Name") for channel in xml.findall(".//{*}Channel")], {}
        for page, name in enumerate(names):
            tiff.seek(page)
            planes[name] = np.array(tiff)
    return json.loads(xml.find(".//{*}Description").text), planes.get


def png_in_opencv(path):
    sidecar = json.loads(path.read_text())

    def plane(label):
        stored = sidecar["planes"][label]
        codes = cv2.imdecode(np.fromfile(path.with_suffix("") / stored["file"], np.uint8), cv2.IMREAD_UNCHANGED)
        assert codes.dtype == np.uint16
        return codes * stored["scale"] + stored["offset"]

    return sidecar["provenance"], plane


def exr_in_ffmpeg(path):
    def decode(layer):
        decoder = av.CodecContext.create("exr", "r")
        decoder.options = {"layer": layer}
        return (decoder.decode(av.Packet(path.read_bytes())) or decoder.decode(None))[0]

    def plane(label):
        layer, _, colour = label.partition(".")
        frame = decode(layer)
        samples = frame.planes["GBR".index(colour or "G")]
        dtype = "<f2" if "f16" in frame.format.name else "<f4"
        return np.frombuffer(bytes(samples), dtype).reshape(frame.height, -1)[:, : frame.width]

    attribute = path.read_bytes().partition(b"polarlab\0string\0")[2]
    return json.loads(attribute[4 : 4 + struct.unpack_from("<I", attribute)[0]]), plane


def ome_zarr_in_zarr(path):
    with zarr.storage.ZipStore(path, mode="r") as store:
        group = zarr.open_group(store, mode="r")
        image = group.attrs["ome"]
        (level,) = image["multiscales"][0]["datasets"]
        names = [channel["label"] for channel in image["omero"]["channels"]]
        return group.attrs["polarlab"], dict(zip(names, group[level["path"]][0], strict=True)).get


ELSEWHERE = {
    "ome-zarr": ome_zarr_in_zarr,
    "npz": npz_by_hand,
    "ome-tiff": tiff_in_pillow,
    "png16": png_in_opencv,
    "mat": mat_by_hand,
    "hdf5": hdf5_in_pyfive,
    "exr": exr_in_ffmpeg,
}


def tolerance(kind, label=""):
    return 0 if kind != "png16" or label.startswith(("raw", "val")) else 0.0014 if "AoP" in label else 4e-5


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(("layout", "count"), [("imx250myr", 31), ("imx250mzr", 11)])
def test_every_plane_reads_back_in_another_library(kind, path, layout, count, compress):
    image = demosaic(noisy_frame(layout), method="bicubic")
    assert image.channels.min() < 0 < 1 < image.channels.max()
    write_export(path, image, kind, products=EXPORT_PRODUCTS, source=SOURCE, source_frame=7, compress=compress)
    provenance, plane = ELSEWHERE[kind](path)
    arrays = {name: getattr(image, name) for name in ("channels", *ARRAYS.values())} | {"raw": image.frame.pixels}
    assert len(set(provenance["planes"])) == count
    for label in provenance["planes"]:
        np.testing.assert_allclose(plane(label), plane_of(arrays, label), rtol=0, atol=tolerance(kind, label))
    assert (provenance["source"], provenance["source_frame"]) == (SOURCE.model_dump(), 7)
    assert (provenance["frame"]["layout"], provenance["method"]) == (layout, "bicubic")
    assert (provenance["calibration"], provenance["simulated"], provenance["version"]) == (None, False, 3)


@pytest.mark.parametrize("products", ["channels,dolp,aop", "stokes,dolp,aop"])
@pytest.mark.parametrize(("light", "dolp", "aop"), [((0.75, 0.5, 0.25, 0.5), 0.5, 0), ((50, 0, 50, 100), 1, 135)])
def test_linearity_and_angle_range(kind, path, products, light, dolp, aop):
    write_export(path, uniform(light), kind, products=choose_products(products))
    (provenance, plane), image = ELSEWHERE[kind](path), read_export(path)
    assert "[0, 180)" in provenance["conventions"]["aop"]
    for dolps, aops in ((plane("DoLP.G"), plane("AoP.G")), (image.dolp, image.aop)):
        np.testing.assert_allclose(dolps, dolp, atol=1e-4)
        np.testing.assert_allclose(aops, aop, atol=2e-3)


def test_a_region_comes_back_as_raw_with_its_layout_or_as_the_image(kind, path):
    frame, region = replace(noisy_frame(), simulated=True), Region(1, 3, 9, 8)
    image = demosaic(frame, method="bilinear", region=region)
    write_export(path, image, kind, products=EXPORT_PRODUCTS)
    raw, whole, expected = read_export(path), read_export(path, prefer_raw=False), frame.cropped(region)
    np.testing.assert_array_equal(raw.pixels, expected.pixels, strict=True)
    assert (raw.layout, raw.sensor_offset, raw.black_level, raw.simulated) == (expected.layout, (1, 3), 500, True)
    np.testing.assert_allclose(whole.channels, image.channels, rtol=0, atol=tolerance(kind))
    np.testing.assert_array_equal(whole.validity, image.validity, strict=True)
    write_export(path, whole, kind, overwrite=True)
    again = read_provenance(path)
    assert (again.method, again.simulated, again.frame.layout) == ("bilinear", True, "imx250myr")
    assert not list(path.parent.rglob("raw.png"))


def test_a_range_keeps_each_frame_and_its_provenance(kind, path):
    with open_export_writer(path, kind, 3, products=["raw", "dolp"], request={"job": 1}) as writer:
        for index in range(3):
            writer.write(demosaic(noisy_frame(seed=index), method="bilinear"), SOURCE, 10 + index)
    seen = []
    for output in FORMATS[kind].paths(path, 3):
        assert read_provenance(output).request == {"job": 1}
        with open_export(output) as file:
            seen += [(file.read(index), file.provenance_of(index).source_frame) for index in range(len(file))]
    assert [(frame.frame_id, place) for frame, place in seen] == [(0, 10), (1, 11), (2, 12)]
    assert all(np.array_equal(frame.pixels, noisy_frame(seed=frame.frame_id).pixels) for frame, _ in seen)


@pytest.mark.parametrize("kind", ["hdf5", "ome-tiff", "ome-zarr"])
@pytest.mark.parametrize(("frames", "cause"), [(1, "Only 1 of 2"), (2, "differ in size")])
def test_an_unfinished_stack_leaves_nothing(kind, path, frames, cause):
    def export():
        with open_export_writer(path, kind, 2, products=["raw"]) as writer:
            for width in (8, 12)[:frames]:
                writer.write(noisy_frame().cropped(Region(0, 0, width, 8)))

    with pytest.raises(InputError, match=cause):
        export()
    assert not list(path.parent.iterdir())


def test_a_plain_frame_has_raw_alone_and_nothing_is_overwritten(kind, path):
    frame = noisy_frame("mono")
    with pytest.raises(InputError, match="raw alone"):
        write_export(path, frame, kind)
    with pytest.raises(InputError, match="no raw mosaic"):
        write_export(path, uniform((1, 1, 1, 1)), kind, products=["raw"])
    assert not list(path.parent.iterdir())
    write_export(path, frame, kind, products=["raw"])
    with pytest.raises(PolarlabError, match="already exists"):
        write_export(path, noisy_frame("mono", 1), kind, products=["raw"])
    np.testing.assert_array_equal(read_export(path).pixels, frame.pixels, strict=True)


def test_a_file_cut_short_is_refused(kind, path):
    write_export(path, demosaic(noisy_frame(), method="bilinear"), kind, products=["channels"])
    whole = path.read_bytes()
    for length in np.random.default_rng(0).integers(0, len(whole) - 8, 20):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="данные"):
            read_export(path)
        assert read_provenance(path) is None


def test_changed_bytes_give_the_same_image_or_a_plain_error(kind, path):
    write_export(path, uniform((1, 1, 1, 1)), kind, products=["stokes"])
    sound = read_export(path).channels
    whole, random, refused = path.read_bytes(), np.random.default_rng(1), 0
    for _ in range(100):
        changed = np.frombuffer(whole, np.uint8).copy()
        changed[random.integers(0, len(whole), 2)] = random.integers(0, 256, 2)
        path.write_bytes(changed)
        try:
            np.testing.assert_array_equal(read_export(path).channels, sound)
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize("kind", ["npz", "ome-tiff", "png16", "mat", "hdf5", "exr"])
def test_the_samples_of_version_1_open(kind):
    path = EXPORTS / f"frame{FORMATS[kind].suffix}"
    assert is_export(path)
    np.testing.assert_allclose(read_export(path).dolp, 0.5, atol=1e-4)


def test_png_angles_wrap_and_changed_planes_or_scales_are_refused(tmp_path):
    path = tmp_path / "a.png16.json"
    write_export(path, uniform((1, 0.5 - 2e-6, 0, 0.5)), "png16")
    assert png_in_opencv(path)[1]("AoP.R").max() == 0
    text = path.read_text()
    path.write_text(text.replace('"offset": 0.0', '"offset": 0.5'))
    with pytest.raises(InputError, match="do not match"):
        read_export(path)
    path.write_text(text)
    (tmp_path / "a.png16/I0.R.png").write_bytes((tmp_path / "a.png16/I90.R.png").read_bytes())
    with pytest.raises(InputError, match=r"I0\.R\.png was changed"):
        read_export(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": 2}, "Update"), ({"region": [0, 0, 10**5, 10**5]}, "limit"), ({"region": [0, 0, 9, 9]}, "match")],
)
def test_a_description_is_checked_before_decoding(tmp_path, change, cause):
    write_export(tmp_path / "a.npz", image := uniform((1, 1, 1, 1)))
    described = json.dumps(read_provenance(tmp_path / "a.npz").model_dump() | change)
    np.savez(tmp_path / "b.npz", provenance=described, channels=image.channels, validity=image.validity)
    with pytest.raises(InputError, match=cause):
        read_export(tmp_path / "b.npz")


def foreign_exr(path, layers, compression=OpenEXR.ZIP_COMPRESSION):
    arrays = {name: np.full((4, 6, *depth), value, np.float32) for name, (value, *depth) in layers.items()}
    OpenEXR.File({"compression": compression}, arrays).write(stream := io.BytesIO())
    path.write_bytes(stream.getvalue())
    return path


@pytest.mark.parametrize(("name", "depth"), [("S{}", (3,)), ("S{}", ()), ("view.s{}.Y", ())])
def test_foreign_exr_layers_are_chosen_by_name(tmp_path, name, depth):
    layers = {name.format(index): (value, *depth) for index, value in enumerate((1, 0, 0.5, 0.3))}
    image = read_export(foreign_exr(tmp_path / "a.EXR", layers | {"RGBA": (9, 4)}))
    np.testing.assert_allclose(image.dolp, 0.5)
    np.testing.assert_allclose(image.aop, 45)
    assert image.channels[0, 0, :, 0].tolist() == [0.5, 0.75, 0.5, 0.25]


def test_foreign_exr_without_sound_stokes_layers_is_refused(tmp_path):
    path, layers = tmp_path / "a.exr", dict.fromkeys(("S0", "S1", "S2"), (1, 3))
    with pytest.raises(InputError, match="no Stokes layers"):
        read_export(foreign_exr(path, {"RGBA": (1, 4)}))
    with pytest.raises(InputError, match="could be S0"):
        read_export(foreign_exr(path, layers | {"other.S0": (1, 3)}))
    with pytest.raises(InputError, match="lossy"):
        read_export(foreign_exr(path, layers, OpenEXR.DWAA_COMPRESSION))
    with pytest.raises(InputError, match="NaN"):
        read_export(foreign_exr(path, layers | {"S1": (np.nan, 3)}))


@pytest.mark.parametrize(
    ("light", "expected"),
    [((0.5, 0.25, 0, 0.25), 0), ((1, 0.5, 0, 0.5), Invalid.CLIPPED), ((0, 0, 0, 0), 2), ((0.5, 0.5, 0, 0), 4)],
)
def test_validity_of_whole_channels(light, expected):
    assert (uniform(light).validity == expected).all()
