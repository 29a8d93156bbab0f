import numpy as np
import pytest
import tifffile

from polarlab.app.workflows.library.importing import open_or_ask, try_preset
from polarlab.app.workflows.library.listing import describe, list_folder
from polarlab.app.workflows.live.saving.snapshot import save_snapshot
from polarlab.processing import RawFrame
from polarlab.processing.files.inputs import ImportPreset
from support.real_data import DATA, needs_real_data


@pytest.mark.parametrize(("alignment", "white"), [("right", 4095), ("left", 65520)])
def test_the_white_level_that_is_offered_is_the_one_that_is_read(tmp_path, alignment, white):
    tifffile.imwrite(tmp_path / "a.tif", 16 * np.arange(64, dtype=np.uint16).reshape(8, 8))
    trial = try_preset(tmp_path / "a.tif", ImportPreset(bits=12, alignment=alignment))
    assert trial.white_levels[12] == trial.sample.white_level == white


def test_previews_of_layouts_use_the_stored_samples_and_the_reading_is_upright(tmp_path):
    pixels = np.tile(np.array([[50, 100], [100, 150]], np.uint8), (8, 12))
    tifffile.imwrite(tmp_path / "turned.tif", pixels, extratags=[(274, "H", 1, 6)])
    trial = try_preset(tmp_path / "turned.tif", ImportPreset(layout="imx250mzr"))
    np.testing.assert_array_equal(trial.sample.pixels, pixels)
    assert trial.reading.item.pixels.shape == (24, 16)


def test_sound_files_that_give_no_image_have_no_faulty_card(tmp_path):
    frame = RawFrame.from_array(np.full((16, 16), 100, np.uint8), "imx250mzr")
    save_snapshot(frame, tmp_path, products=("dolp", "aop"), method="bilinear")
    scene = np.kron(np.random.default_rng(0).uniform(60, 160, (8, 8)), np.ones((8, 8)))[..., None]
    np.save(tmp_path / "angles.npy", (scene * [1.5, 1.2, 0.5, 0.8]).astype(np.uint8))
    cards = {entry.path.suffix: describe(entry, 64, 48) for entry in list_folder(tmp_path)}
    assert [card.fault for card in cards.values()] == ["", "", ""]
    assert "only DoLP and AoP" in cards[".npz"].notes[0]
    assert "angles" in cards[".npy"].notes[0]


@needs_real_data
def test_every_real_frame_has_its_sensor_preselected():
    found = {path.stem: open_or_ask([path], ImportPreset()).trial.samples.layout for path in (DATA / "raw").iterdir()}
    assert found
    assert all(layout.colours == (3 if name.startswith("colour") else 1) for name, layout in found.items())
