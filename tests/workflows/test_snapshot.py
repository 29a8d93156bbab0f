import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from threading import Event

import numpy as np
import pytest
import tifffile
from PIL import Image

from polarlab.app.workflows.live.saving.snapshot import save_raw, save_snapshot, snapshot_bytes
from polarlab.processing import CancelledError, InputError, Layout, PolarlabError, RawFrame
from polarlab.processing.files.inputs import find_inputs
from polarlab.processing.files.reading import LayoutNeededError, find_frames, read_frame
from polarlab.processing.images.products import DEFAULT_PRODUCTS

FRAME = RawFrame(
    np.random.default_rng(0).integers(0, 4096, (17, 22), np.uint16),
    Layout.parse("imx250myr+1+2"),
    white_level=4095,
    black_level=12,
    exposure_s=0.0125,
    gain_db=3.5,
    time_s=1_800_000_000.123456,
    frame_id=np.int64(41),
    pixel_format="BayerRG12",
    sensor_offset=(1, 2),
    source="カメラ <1>",
    simulated=True,
)


@pytest.mark.parametrize("frame", [FRAME, FRAME.mirrored(), replace(FRAME, pixels=FRAME.normalized())])
def test_a_snapshot_reopens_with_everything(tmp_path, frame):
    reopened = read_frame(save_raw(frame, tmp_path / "снимки"))
    for field in fields(RawFrame):
        np.testing.assert_equal(getattr(reopened, field.name), getattr(frame, field.name))


def test_another_library_reads_the_pixels_and_metadata(tmp_path):
    with Image.open(save_raw(FRAME, tmp_path)) as image:
        np.testing.assert_array_equal(image, FRAME.pixels)
        header = json.loads(image.tag_v2[270])
    assert (header["format"], header["version"], header["frame"]["exposure_s"]) == ("polarlab-raw", 1, 0.0125)


def test_products_name_their_raw_file(tmp_path):
    path = save_snapshot(FRAME, tmp_path, products=DEFAULT_PRODUCTS, method="bilinear")
    with np.load(path.with_suffix(".npz"), allow_pickle=False) as products:
        provenance = json.loads(products["provenance"].item())
        assert products["channels"].shape == (17, 22, 4, 3)
    assert provenance["source"] == {"name": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    assert provenance["frame"]["simulated"] is True


def test_the_raw_frame_survives_a_cancel(tmp_path):
    cancel = Event()
    cancel.set()
    with pytest.raises(CancelledError):
        save_snapshot(FRAME, tmp_path, products=DEFAULT_PRODUCTS, cancel=cancel)
    path, _ = sorted(tmp_path.iterdir(), key=lambda each: each.suffix != ".tif")
    np.testing.assert_array_equal(read_frame(path).pixels, FRAME.pixels)


def test_a_failure_of_the_products_says_that_the_raw_frame_is_safe(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise PolarlabError("The disk is full.")

    monkeypatch.setattr("polarlab.app.workflows.live.saving.snapshot.save_image", fail)
    with pytest.raises(PolarlabError, match=r"raw frame is saved.*disk is full"):
        save_snapshot(FRAME, tmp_path, products=DEFAULT_PRODUCTS, method="bilinear")
    assert len(find_frames(tmp_path)) == 1


def test_a_plain_sensor_has_no_products(tmp_path):
    path = save_snapshot(replace(FRAME, layout=Layout.parse("mono")), tmp_path, products=DEFAULT_PRODUCTS)
    assert set(tmp_path.iterdir()) == {path, path.with_suffix(".thumbnail.jpg")}


def test_a_snapshot_is_its_raw_frame_and_a_thumbnail_that_is_no_input(tmp_path):
    pixels = np.zeros((480, 640), np.uint8)
    pixels[:, 320:] = 200
    path = save_snapshot(RawFrame.from_array(pixels, "imx250mzr"), tmp_path)
    assert sorted(each.suffix for each in tmp_path.iterdir()) == [".jpg", ".tif"]
    assert find_inputs([tmp_path]) == [path]
    with Image.open(path.with_suffix(".thumbnail.jpg")) as picture:
        assert picture.size == (320, 240)
        assert picture.getpixel((80, 120))[0] < 5 < 250 < picture.getpixel((240, 120))[0]


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 2)])
def test_any_shape_has_a_thumbnail(tmp_path, shape):
    path = save_snapshot(RawFrame.from_array(np.zeros(shape, np.uint8), "mono"), tmp_path)
    assert path.with_suffix(".thumbnail.jpg").stat().st_size


@pytest.mark.parametrize("layout", ["imx250myr", "imx250mzr"])
@pytest.mark.parametrize("products", [(), ("dolp", "aop"), DEFAULT_PRODUCTS])
def test_the_size_that_is_shown_is_the_size_on_disk(tmp_path, layout, products):
    frame = RawFrame.from_array(np.full((240, 320), 100, np.uint8), layout)
    save_snapshot(frame, tmp_path, products=products, method="bilinear")
    assert 0 < sum(each.stat().st_size for each in tmp_path.iterdir()) - snapshot_bytes(frame, products) < 30_000


def test_simultaneous_snapshots_never_collide(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(lambda index: save_raw(replace(FRAME, frame_id=index), tmp_path), range(12)))
    assert [read_frame(path).frame_id for path in paths] == list(range(12))


def test_the_recorded_layout_wins_with_a_warning(tmp_path, caplog):
    assert read_frame(save_raw(FRAME, tmp_path), layout="imx250mzr").layout == FRAME.layout
    assert "not imx250mzr" in caplog.text


def test_metadata_that_an_editor_carried_over_is_not_trusted(tmp_path):
    description = tifffile.tiffcomment(save_raw(FRAME, tmp_path))
    tifffile.imwrite(tmp_path / "flipped.tif", FRAME.pixels[::-1], description=description, metadata=None)
    with pytest.raises(LayoutNeededError, match="edited"):
        read_frame(tmp_path / "flipped.tif")


@pytest.mark.parametrize(
    ("old", "new", "cause"), [('"version": 1', '"version": 2', "Update Polarlab"), ("gain_db", "gain", "damaged")]
)
def test_unknown_metadata_is_refused(tmp_path, old, new, cause):
    path = save_raw(FRAME, tmp_path)
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_frame(path)
