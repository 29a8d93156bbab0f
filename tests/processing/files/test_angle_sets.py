"""Whole images behind a turning polarizer, however they were saved."""

import json
import os

import cv2
import numpy as np
import pytest
import scipy.io
import tifffile

from polarlab.app.cli.main import main
from polarlab.app.workflows.batch.planning import plan_batch
from polarlab.app.workflows.batch.settings import ExportSettings
from polarlab.app.workflows.datasets.browse import list_dataset, planes_of
from polarlab.processing import InputError, Invalid
from polarlab.processing.files.inputs import ImportPreset, LayoutNeededError, find_inputs, open_input
from polarlab.processing.files.scenes.fitting import fitted_image
from polarlab.processing.files.scenes.ground_truth import open_ground_truth
from polarlab.processing.measuring.regions import measure

USUAL = (0, 45, 90, 135)
SONY = np.tile([[90, 45], [135, 0]], (24, 24))
SHADE = cv2.GaussianBlur(np.random.default_rng(0).uniform(0, 1, (48, 48)), (0, 0), 2) * np.repeat([1, 0.5], 24)
RGGB = np.tile([[0.9, 0.6], [0.6, 0.3]], (24, 24))


def behind(angle_deg, dolp=0.4, aop_deg=25):
    return SHADE * (1 + dolp * np.cos(2 * np.radians(np.subtract(angle_deg, aop_deg))))


def codes(light):
    return np.rint(255 * np.clip(light, 0, 1)).astype(np.uint8)


def save(folder, pattern, angles=USUAL, light=behind):
    paths = [folder / pattern.format(angle, index) for index, angle in enumerate(angles)]
    for path, angle in zip(paths, angles, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), codes(light(angle)))
    return paths


def items(path, **stated):
    with open_input(path, ImportPreset.of(stated)) as opened:
        return list(opened)


def assert_right(image):
    s0, s1, s2 = (each.mean((0, 1)) for each in (image.s0, image.s1, image.s2))
    np.testing.assert_allclose(np.hypot(s1, s2) / s0, 0.4, atol=0.003)
    np.testing.assert_allclose(np.degrees(np.arctan2(s2, s1)) / 2, 25, atol=0.3)


@pytest.mark.parametrize(
    ("pattern", "angles"),
    [
        ("vase{}.bmp", USUAL),
        ("vase_{}.png", (-45, 0, 45, 90)),
        ("{}deg_vase.tif", (0, 60, 120)),
        ("vase_{}.pgm", range(0, 360, 30)),
        ("vase_{}.png", (3, 38, 81, 122, 160)),
        ("gt_{}/vase.png", USUAL),
        ("vase/gt_{}/vase.bmp", USUAL),
        ("{0}/vase_{0}.png", (0, 45, 90)),
        ("vase/{}/shot_{}.png", USUAL),
        ("vase/{1}_{0}deg.png", USUAL),
    ],
)
def test_a_set_is_one_scene_at_every_door(tmp_path, pattern, angles):
    paths = save(tmp_path, pattern, angles)
    assert find_inputs([tmp_path]) == find_inputs(paths) == paths[:1]
    for path in (tmp_path, paths[0], paths[-1]):
        assert_right(*items(path))
    truth = open_ground_truth(tmp_path)
    assert [scene.name.partition("/")[0] for scene in truth.scenes] == ["vase"]
    assert not any("Left out" in note for note in truth.notes)
    expected = np.stack([behind(angle) for angle in USUAL], 2)[..., None]
    np.testing.assert_allclose(planes_of(list_dataset(tmp_path).entries[0]).planes, expected, atol=1.5 / 255)


def test_folders_of_angles_hold_many_scenes_and_miss_none_unnoticed(tmp_path, capsys):
    for scene in ("0", "1", "2"):
        paths = save(tmp_path, f"gt_{{}}/{scene}.png")
    assert main(["evaluate", str(tmp_path), "--method", "bilinear", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["scenes"]) == len(find_inputs([tmp_path])) == 3
    paths[1].unlink()
    with pytest.raises(InputError, match="no image at 45°"):
        open_ground_truth(tmp_path)


def test_scenes_that_are_numbered_like_angles_stay_scenes(tmp_path):
    for scene in USUAL:
        save(tmp_path / str(scene), "{}.png")
    assert [{file.parent.name for file in scene.files} for scene in open_ground_truth(tmp_path).scenes] == [
        {str(scene)} for scene in USUAL
    ]


def test_doubtful_names_wait_for_the_user(tmp_path):
    first, *_ = save(tmp_path, "frame_{}.png", (0, 60, 120))
    with pytest.raises(LayoutNeededError, match="--angles 0,60,120"):
        items(first)
    assert_right(*items(first, angles="0,60,120"))
    assert len(find_inputs([tmp_path], ImportPreset(layout="imx250mzr"))) == 3
    assert_right(*items(save(tmp_path, "a/shot{1}.png", (90, 45, 135, 0))[2], angles="90,45,135,0"))
    with pytest.raises(InputError, match="unlike --angles"):
        items(save(tmp_path, "b/{}.png")[0], angles="0,30,60,90")
    with pytest.raises(InputError, match="too close together"):
        items(save(tmp_path, "c/{}deg.png", (0, 5, 10))[0])


@pytest.mark.parametrize(
    "light",
    [lambda a: behind(SONY, 0.4, a), lambda a: behind(SONY, 0.1, 90), lambda a: behind(a) * behind(SONY, 1, a) / SHADE],
    ids=["a turning sample", "a still scene", "a turning polarizer"],
)
def test_mosaics_are_no_angle_images(tmp_path, light):
    paths = save(tmp_path, "{}.png", light=lambda angle: light(angle) / 2)
    tifffile.imwrite(tmp_path / "all.tif", [codes(light(angle) / 2) for angle in USUAL], photometric="minisblack")
    for path, stated in (paths[0], {}), (tmp_path, {}), (tmp_path / "all.tif", {"angles": USUAL}):
        with pytest.raises(LayoutNeededError, match="--layout"):
            items(path, **stated)
    assert find_inputs(paths, ImportPreset(layout="imx250mzr")) == paths
    with pytest.raises(InputError, match="mosaic"):
        open_ground_truth(tmp_path).scenes[0].load()


@pytest.mark.parametrize("layout", ["imx250mzr", "imx250myr"])
def test_angle_images_veto_a_layout_but_unpolarized_mosaics_do_not(tmp_path, layout):
    with pytest.raises(InputError, match="whole angle images"):
        items(save(tmp_path / "a", "{}.png")[0], layout=layout)
    for level in (0, 1, 9):
        paths = save(tmp_path / f"level-{level}", "{}.png", light=lambda _, level=level: level * SHADE)
        assert find_inputs(paths, ImportPreset(layout=layout)) == paths


@pytest.mark.parametrize("angles", [USUAL, (0, 60, 120)])
def test_planes_with_a_bayer_pattern(tmp_path, angles, caplog):
    first, *_ = save(tmp_path, "{}.png", angles, lambda angle: RGGB * behind(angle))
    (image,) = items(first, layout="imx250myr")
    assert_right(image)
    np.testing.assert_allclose(image.s0.mean((0, 1)) / (2 * SHADE.mean()), [0.9, 0.6, 0.3], rtol=0.02)
    assert not caplog.text
    assert_right(*items(first))
    assert "Bayer" in caplog.text
    with pytest.raises(InputError, match="--layout imx250myr or"):
        items(first, layout="90,45,135,0:GRBG")
    with pytest.raises(InputError, match="--bayer"):
        open_ground_truth(tmp_path).scenes[0].load()
    np.testing.assert_array_equal(open_ground_truth(tmp_path, bayer="bggr").scenes[0].load(), image.channels[..., ::-1])


@pytest.mark.parametrize("angles", [(90, 45, -45, 0), (0, 60, 120), (0, 30, 60, 90, 120, 150)])
def test_angles_within_a_file(tmp_path, angles):
    planes = codes([behind(angle) for angle in angles])
    tifffile.imwrite(tmp_path / "pages.tif", np.tile(planes, (2, 1, 1)), photometric="minisblack", metadata=None)
    tifffile.imwrite(tmp_path / "rgb.tif", planes[..., None].repeat(3, 3), photometric="rgb", metadata=None)
    images = items(tmp_path / "pages.tif", angles=angles)
    assert len(images) == 2
    scenes = open_ground_truth(tmp_path, angles=angles).scenes
    assert [scene.name for scene in scenes] == ["pages-000000", "pages-000001", "rgb"]
    for image in (*images, *(scene.image() for scene in scenes)):
        assert_right(image)
    with pytest.raises(InputError, match="do not make 5 angles"):
        items(tmp_path / "pages.tif", angles="0,20,40,60,80")


def test_a_fit_is_marked_by_what_was_measured():
    angles, random = np.array([0, 60, 120]), np.random.default_rng(0)

    def marks(s0, dolp, aop_deg):
        light = s0 / 2 * (1 + dolp * np.cos(2 * np.radians(angles - aop_deg)))
        planes = np.float32(random.normal(light[:, None], 0.004, (32, 32, 3, 1)).clip(0, 1))
        return fitted_image(planes, tuple(angles), None, {}, simulated=False).validity

    assert (marks(1.2, 0.8, 60) & Invalid.CLIPPED).all()
    assert not marks(1.2, 0.8, 90).any()  # I90 passes white, but no sample does.
    assert np.mean(marks(0.05, 1, 90) & Invalid.CUT_OFF > 0) > 0.9


@pytest.mark.parametrize(
    ("angles", "bayer", "flicker"),
    [((0, 30, 60), None, 1), ((0, 60, 120), "RGGB", 1), (USUAL, "GBRG", 1), (range(0, 180, 36), None, 1.04)],
)
def test_intervals_hold_the_truth(angles, bayer, flicker):
    random, light = np.random.default_rng(0), 0.3 * (1 + 0.4 * np.cos(2 * np.radians(np.array(angles) - 25)))
    light[1] *= flicker
    found = []
    for _ in range(40):
        planes = np.float32(random.normal(light[:, None], 0.01, (24, 24, len(light), 1)))
        found.append(measure(fitted_image(planes, tuple(angles), bayer, {}, simulated=False), (2, 2, 20, 20)))
    errors, spans = np.array([(each.dolp - 0.4, each.dolp_interval[..., 1] - each.dolp) for each in found]).swapaxes(
        0, 1
    )
    assert np.mean(np.abs(errors) <= spans) >= 0.87
    assert spans.mean() < 3 * np.sqrt(np.mean(errors**2))


def test_a_folder_is_not_listed_for_each_of_its_sets_and_yet_new_files_count(tmp_path, monkeypatch):
    content = save(tmp_path, "a_{}.png")[0].read_bytes()
    for scene, angle in np.ndindex(100, 4):
        (tmp_path / f"s{scene}_{45 * angle}.png").write_bytes(content)
    calls, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: calls.append(path) or scandir(path))
    monkeypatch.setattr("polarlab.processing.files.scenes.angle_sets._KEPT_S_PER_NAME", 1)
    assert len(find_inputs([tmp_path])) == 101
    assert calls.count(tmp_path) == 1
    save(tmp_path, "b_{}.png")
    os.utime(tmp_path, (0, 0))
    assert len(find_inputs([tmp_path])) == 102


def test_channels_that_are_named_by_angles_are_ground_truth(tmp_path):
    metadata = {"axes": "CYX", "Channel": {"Name": [f"I{angle}" for angle in USUAL]}}
    planes = codes([behind(angle) for angle in USUAL])
    tifffile.imwrite(tmp_path / "vase.ome.tif", planes, photometric="minisblack", metadata=metadata)
    for path in (tmp_path, tmp_path / "vase.ome.tif"):
        assert_right(open_ground_truth(path).scenes[0].image())


def test_a_fit_keeps_its_marks_and_interval_through_an_export(tmp_path):
    paths = save(tmp_path, "in/vase_{}.png", range(0, 180, 36), lambda a: (1.45 + 0.06 * (a == 36)) * behind(a))
    assert main(["convert", *map(str, paths), "-o", str(tmp_path / "out")]) == 0
    (exported,) = (tmp_path / "out").iterdir()
    (before,), (after,) = items(paths[0]), items(exported)
    assert before.validity.any()
    np.testing.assert_array_equal(after.validity, before.validity)
    region = (28, 4, 16, 40)
    np.testing.assert_allclose(measure(after, region).dolp_interval, measure(before, region).dolp_interval, atol=1e-4)


def test_a_large_batch_of_sets_is_sized_by_its_first(tmp_path):
    for scene in range(40):
        save(tmp_path, f"in/{scene}_{{}}.bmp")
    plan = plan_batch([tmp_path / "in"], tmp_path / "out", ExportSettings())
    assert len({job.source.stem for job in plan.jobs}) == 40
    assert all(target.source is job.source for job in plan.jobs for target in job.targets)
    (size_bytes,) = {job.targets[0].size_bytes for job in plan.jobs}
    assert size_bytes > 48 * 48 * 4


@pytest.mark.parametrize("pattern", ["vase_{}.png", "{}/vase.png", "{0}/vase_{0}.png"])
def test_images_named_by_their_states_are_one_scene(tmp_path, pattern):
    for state, angle in {"H": 0, "V": 90, "D": 45, "A": -45}.items():
        (path := tmp_path / pattern.format(state)).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(path), codes(behind(angle)))
    assert len(find_inputs([tmp_path])) == 1
    for door in (tmp_path, path):
        assert_right(*items(door))


@pytest.mark.parametrize(("angles", "is_noted"), [(USUAL, False), ((0, 60, 120), False), ((0, 20, 75, 130), True)])
def test_only_unusual_angles_get_a_note(tmp_path, angles, is_noted):
    with open_input(save(tmp_path, "vase_{}.png", angles)[0]) as opened:
        assert bool(opened.notes) == is_noted


@pytest.mark.parametrize("suffix", [".npy", ".mat", ".tif"])
@pytest.mark.parametrize(("axes", "wrong"), [("HWAC", "HWCA"), ("HWCA", "HWAC"), ("ACHW", "CAHW")])
def test_angles_and_colours_may_share_an_axis(tmp_path, axes, wrong, suffix):
    planes = codes(np.stack([behind(angle)[..., None] * [1, 0.8, 0.5] for angle in USUAL], 2))
    moved = planes.transpose(["HWAC".index(letter) for letter in axes])
    merged = moved.reshape((48, 48, 12) if axes[0] == "H" else (12, 48, 48))
    path = tmp_path / f"vase{suffix}"
    writers = {".npy": np.save, ".tif": tifffile.imwrite, ".mat": lambda to, data: scipy.io.savemat(to, {"vase": data})}
    writers[suffix](path, merged)
    for stated in ({}, {"axes": wrong})[(axes, suffix) == ("ACHW", ".tif") :]:
        with pytest.raises(InputError, match=f"state --axes {axes}") as refusal:
            items(path, angles=USUAL, **stated)
        assert f"state --axes {wrong}" not in str(refusal.value)
    (image,) = items(path, angles=USUAL, axes=axes)
    np.testing.assert_allclose(image.channels, planes / 255, atol=1e-6)
