"""Files that version 0.1.0 wrote must open whole. Never make a sample anew: add one for each new version.

The other samples are opened by the tests of their own formats.
"""

import shutil

import numpy as np
import pytest

from polarlab.app.workflows.devices.settings import load_settings, settings_file
from polarlab.app.workflows.library.verify import verify
from polarlab.app.workflows.meta import train as training
from polarlab.drivers.motors import Mounting
from polarlab.processing.applications.reference import Reference
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.files.export_reading import open_export
from polarlab.processing.files.figure import read_picture_record
from polarlab.processing.files.inputs import open_input
from polarlab.processing.metaoptics.design_file import load_design, save_design
from polarlab.processing.metaoptics.library import load_library
from polarlab.processing.metaoptics.recipe_file import load_recipe
from polarlab.processing.metaoptics.scenes.files import open_sources
from polarlab.processing.metaoptics.scoring import expose
from support.samples import SAMPLES

# Half polarized at 0°, with green half and blue a quarter of red.
MOSAIC = np.tile(np.kron([[4, 2], [2, 1]], [[250, 500], [500, 750]]), (2, 2))
APPLE = 0.5 + 0.01 * np.arange(4)[:, None] + 0.1 * np.arange(3)


def assert_is_the_frame(frame, frame_id=7):
    np.testing.assert_array_equal(frame.pixels, MOSAIC)
    assert (frame.layout, frame.white_level, frame.sensor_offset) == (IMX250MYR, 4095, (4, 8))
    assert (frame.exposure_s, frame.gain_db, frame.time_s, frame.frame_id) == (0.004, 1.5, 1e9, frame_id)
    assert (frame.source, frame.serial_number, frame.pixel_format) == ("カメラ", "42", "BayerRG12p")
    assert frame.simulated


@pytest.mark.parametrize("name", ["snapshot-v1.tif", "mosaics-v1"])
def test_a_snapshot_and_a_dataset_of_mosaics(name):
    with open_input(SAMPLES / name) as (frame,):
        assert_is_the_frame(frame)
    assert name != "mosaics-v1" or verify(SAMPLES / name).whole


def test_a_reference():
    assert_is_the_frame(Reference.load(SAMPLES / "reference-v1.npz").frame)


@pytest.mark.parametrize("name", ["stack-v1.h5", "stack-v1.ome.tif"])
def test_a_colour_stack(name):
    with open_export(SAMPLES / name) as stack:
        assert len(stack) == 2
        for index in range(2):
            assert_is_the_frame(stack.read(index), 7 + index)
            image = stack.read(index, prefer_raw=False)
            np.testing.assert_allclose(image.dolp, 0.5, atol=1e-5)
            np.testing.assert_allclose(image.s0 * 4095 / (4000, 2000, 1000), 1, atol=1e-5)


@pytest.mark.parametrize("name", ["picture-v1.pdf", "picture-v1.svg"])
def test_a_vector_figure(name):
    record = read_picture_record(SAMPLES / name)
    assert (record.picture["view"], record.provenance.frame.source) == ("dolp", "カメラ")


@pytest.mark.parametrize("kind", ["tokyo", "kaust", "mosaics"])
def test_an_exported_dataset(kind):
    expected = np.broadcast_to(APPLE, (6, 8, 4, 3))
    with open_input(SAMPLES / "dataset-exports-v1" / kind) as scenes:
        assert list(scenes.scene_names) == ["apple"]
        if kind == "mosaics":
            np.testing.assert_allclose(scenes[0].normalized(), IMX250MYR.mosaic(expected), atol=2e-5)
        else:
            np.testing.assert_allclose(scenes[0].channels, expected, atol=2e-5)


def test_device_settings():
    settings_file().parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(SAMPLES / "devices-v1.json", settings_file())
    settings = load_settings()
    assert settings.mounting("k10cr-55000001") == Mounting(12.5, -1)
    assert (settings.wheel("fw-1").slot_names, settings.wheel("fw-1").fast) == (("Rot", "Grün"), True)
    assert settings.camera("cam-1").layout == "imx250mzr"
    assert (settings.ports, settings.connected) == (("COM5",), {"wheel": "fw-1"})
    assert [path.name for path in settings.producers] == ["maker.cti"]


def test_an_atom_library():
    library = load_library(SAMPLES / "atoms-v1.npz")
    assert library.checksum.startswith("db9a7b6adbea432b")
    assert (library.materials.wavelengths_um, library.table.transmission.shape) == ((0.4358, 0.5461, 0.7), (3, 8))


def test_a_design_and_its_recipe():
    design = load_design(SAMPLES / "design-v1.npz")
    assert design.recipe == load_recipe(SAMPLES / "recipe-v1.toml")
    assert (design.mask.a_um.shape, len(design.metalenses)) == ((9, 9), 2)
    assert design.distances_um == pytest.approx([2499.81137211, 2499.84616493])


def test_a_design_and_a_simulation_keep_their_handedness(tmp_path):
    # 0.2.0 counted left-handed light as positive. These are its numbers, with the sign of S3 turned.
    scene = np.broadcast_to(np.array([0.5, 0.3, 0, -0.4], np.float32)[:, None, None], (1, 1, 4, 16, 16))
    save_design(tmp_path / "again.npz", load_design(SAMPLES / "design-v1.npz"))
    for design in map(load_design, (SAMPLES / "design-v1.npz", tmp_path / "again.npz")):
        means = expose(design, design.system(), scene).estimate.mean((0, 1, 3, 4))
        assert means == pytest.approx([0.66272, -0.52697, -0.32028, -0.23214], abs=1e-4)
    [image] = open_sources(SAMPLES / "simulation-v1.npz").images
    assert image.load().mean((0, 2, 3)) == pytest.approx([0.22074, -0.00124, -0.18162, -0.08576], abs=1e-4)


def test_a_training_goes_on_from_its_checkpoint(tmp_path):
    output, notes = tmp_path / "design.npz", []
    shutil.copy(SAMPLES / "checkpoint-v1.npz", training.checkpoint_of(output))
    design = training.train(load_recipe(SAMPLES / "recipe-v1.toml"), output, on_note=notes.append)
    assert notes == ["Resuming from step 2 of 4."]
    np.testing.assert_allclose(design.history, load_design(SAMPLES / "design-v1.npz").history, rtol=1e-2)
