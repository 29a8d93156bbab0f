from dataclasses import replace

import h5py
import imagecodecs
import numpy as np
import pytest
import tifffile
from scipy import io

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.dataset.format import PlaneDetails
from polarlab.processing.files.dataset.scene import CapturedPlane, CapturedScene
from polarlab.processing.files.dataset.writer import DatasetWriter
from polarlab.processing.files.exports import write_export
from polarlab.processing.files.plan import Plan
from polarlab.processing.files.scenes.ground_truth import open_ground_truth
from polarlab.processing.images.image import PolarImage
from support.datasets import DETAILS, captured

ANGLES = (0, 45, 90, 135)
CODES = np.random.default_rng(0).integers(0, 256, (6, 8, 4, 3), np.uint8)


def save(folder, pattern, codes=CODES):
    for index, angle in enumerate(ANGLES):
        path, image = folder / pattern.format(angle), np.ascontiguousarray(codes[:, :, index].squeeze())
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() == ".png":
            path.write_bytes(imagecodecs.png_encode(image))
        else:
            tifffile.imwrite(path, image, photometric="rgb" if image.ndim == 3 else "minisblack")


def names(folder, **options):
    return [scene.name for scene in open_ground_truth(folder, **options).scenes]


@pytest.mark.parametrize(
    "pattern", ["猫_2/{}.png", "猫_2_{}.PNG", "猫_2-{:03}.tif", "猫_2/猫_2_{}deg.TIFF", "猫_2/I{}.png"]
)
@pytest.mark.parametrize("codes", [CODES, CODES[..., :1], CODES * np.uint16(257)], ids=["rgb", "grey", "16-bit"])
def test_folders_as_users_name_them(tmp_path, pattern, codes):
    save(tmp_path, pattern, codes)
    (scene,) = open_ground_truth(tmp_path).scenes
    assert scene.name == "猫_2"
    np.testing.assert_allclose(scene.load(), CODES[..., : codes.shape[3]] / 255, atol=1e-7)


def test_a_single_scene_is_read_lazily_and_its_faults_are_named(tmp_path):
    folder = tmp_path / "cup"
    save(folder, "{}.png", CODES * np.uint16(16) + 1)
    (scene,) = open_ground_truth(folder).scenes
    assert scene.name == "cup"
    with pytest.raises(InputError, match="--bits"):
        scene.load()
    assert open_ground_truth(folder, bits=12).scenes[0].load().max() > 0.99
    (folder / "90.png").write_bytes((folder / "90.png").read_bytes()[:60])
    with pytest.raises(InputError, match=r"90\.png.*damaged"):
        open_ground_truth(folder).scenes[0].load()
    (folder / "90.png").rename(folder / "045.png")
    with pytest.raises(InputError, match="both claim 45"):
        open_ground_truth(folder)
    (folder / "045.png").unlink()
    assert "fitted to 0°, 45° and 135°" in open_ground_truth(folder).notes[0]
    save(tmp_path, "mug/{}.png")
    with pytest.raises(InputError, match="no image at 90"):
        open_ground_truth(tmp_path)
    (folder / "135.png").unlink()
    with pytest.raises(InputError, match="0° and 45° only"):
        open_ground_truth(folder)


def save_mat(path, arrays, version):
    if version == 5:
        io.savemat(path, arrays)
    else:
        with h5py.File(path, "w", userblock_size=512) as file:
            file.update({name: array.T for name, array in arrays.items()})


@pytest.mark.parametrize("version", [5, 7.3])
def test_mat_layouts(tmp_path, version):
    save_mat(tmp_path / "b.mat", {f"RGB_{a}": CODES[:, :, k] / 255 for k, a in enumerate(ANGLES)}, version)
    ones = np.ones((6, 8, 3))
    save_mat(tmp_path / "a.mat", {"Itot": ones, "DoLP": ones / 2, "AoLP": 135 * ones}, version)
    save_mat(tmp_path / "other.mat", {"x": ones}, version)
    truth = open_ground_truth(tmp_path)
    kaust, tokyo = (scene.load() for scene in truth.scenes)
    np.testing.assert_allclose(kaust[5, 7, :, 1], [0.5, 0.25, 0.5, 0.75], atol=1e-7)
    np.testing.assert_allclose(tokyo, CODES / 255, atol=1e-7)
    assert "other.mat" in truth.notes[0]


def test_tags_and_flags_choose_scenes(tmp_path):
    tags = {"a": ["Train", "glass"], "b": ["train"], "c": ["test", "glass"], "d": []}
    plan = Plan.of({"scenes": [{"name": name, "tags": own} for name, own in tags.items()]})
    with DatasetWriter(tmp_path, plan) as writer:
        for name in tags:
            writer.add(name, replace(captured(plan), details=DETAILS.model_copy(update={"flagged": name == "b"})))
    assert names(tmp_path) == ["a", "c", "d"]
    assert open_ground_truth(tmp_path).notes == ("Left out 1 of 4 scenes as flagged by the checks: b.",)
    assert names(tmp_path, split="train", include_flagged=True) == ["a", "b"]
    assert names(tmp_path, split="test", tags=["GLASS"]) == ["c"]
    assert names(tmp_path, split="test", tags=["train"]) == ["a"]
    assert names(tmp_path / "d") == ["d"]
    with pytest.raises(InputError, match="The tags are"):
        names(tmp_path, tags=["wood"])


def test_other_angles_are_fitted(tmp_path):
    plan = Plan.of({"scenes": ["a"], "angles_deg": [0.0, 60.0, 120.0]})
    images = np.broadcast_to(np.float32([0.75, 0.375, 0.375])[:, None], (6, 8, 3, 3))
    with DatasetWriter(tmp_path, plan) as writer:
        writer.add("a", replace(captured(plan), images=images))
    np.testing.assert_allclose(open_ground_truth(tmp_path).scenes[0].load()[0, 0, :, 0], [0.75, 0.5, 0.25, 0.5], 1e-4)


def test_a_dataset_of_mosaics_is_refused(tmp_path):
    frame = RawFrame.from_array(np.ones((8, 8), np.uint8), "imx250myr")
    with DatasetWriter(tmp_path, Plan.of({"kind": "mosaic", "scenes": ["a"]})) as writer:
        writer.add("a", CapturedScene(DETAILS, [CapturedPlane(frame, PlaneDetails(role="mosaic"))]))
    with pytest.raises(InputError, match="holds mosaics"):
        open_ground_truth(tmp_path)


def test_the_scaled_planes_of_an_export_are_not_taken_for_angle_images(tmp_path):
    write_export(tmp_path / "a.png16.json", PolarImage.from_channels(CODES[..., 0] / 100 - 0.5), "png16")
    with pytest.raises(InputError, match=r"Open its \.png16\.json"):
        open_ground_truth(tmp_path / "a.png16").scenes[0].load()


def test_a_mat_file_cannot_take_its_images_from_another_file(tmp_path):
    (tmp_path / "other").write_bytes(bytes(48))
    with h5py.File(tmp_path / "a.mat", "w") as file:
        for angle in ANGLES:
            file.create_dataset(f"RGB_{angle}", (8, 6), np.uint8, external=[(str(tmp_path / "other"), 0, 48)])
    with pytest.raises(InputError, match="kept in other files"):
        open_ground_truth(tmp_path / "a.mat").scenes[0].load()
