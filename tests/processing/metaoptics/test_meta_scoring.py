import numpy as np
import pytest
from skimage.metrics import structural_similarity

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.images.image import PolarImage
from polarlab.processing.metaoptics import three_sector
from polarlab.processing.metaoptics.data import holds_out_seen_scenes, image_names, load_split
from polarlab.processing.metaoptics.design_file import load_design
from polarlab.processing.metaoptics.library import load_library
from polarlab.processing.metaoptics.recipe import Recipe
from polarlab.processing.metaoptics.recipe_file import load_recipe, shipped_recipe_names
from polarlab.processing.metaoptics.scenes.converting import scene_of
from polarlab.processing.metaoptics.scenes.files import open_sources
from polarlab.processing.metaoptics.scoring import SensorNoise, baseline_scores, expose, mean_polarization, score


def uniform(*stokes, side=16):
    return np.tile(np.float32(stokes)[:, None, None], (1, 1, 1, side, side))


def test_scores_match_hand_values():
    scores = score(uniform(0.5, 0.2, 0, 0), uniform(0.5, 0.4, 0.2, 0))
    assert scores.mse == pytest.approx(0.02)
    assert scores.psnr == pytest.approx(16.9897, abs=1e-4)
    assert scores.skills == (1, pytest.approx(0.75), 0, None)


def test_ssim_of_signed_planes_agrees_with_scikit_image():
    truth, error = np.random.default_rng(0).normal(0, 0.2, (2, 4, 24, 24))
    settings = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1, "channel_axis": 0}
    assert score(truth + error, truth).ssim == pytest.approx(structural_similarity(truth, truth + error, **settings))


def test_baselines_know_the_true_brightness():
    truth = uniform(0.8, 0.4, 0, 0)
    assert baseline_scores(truth).mse == pytest.approx(0.04)
    assert baseline_scores(truth, mean_polarization(uniform(0.4, 0.1, 0, 0))).mse == pytest.approx(0.01)


def test_coherent_light_drops_the_unpolarized_part_and_noise_is_seeded():
    design, scene = load_design("stage1-mono-none"), uniform(0.9, 0.3, 0, 0.4, side=256)
    for light, level in ("coherent", 0.5), ("incoherent", 0.9):
        exposure = expose(design, design.system(), scene, light, noise=SensorNoise(0.01, 1000))
        assert exposure.truth[0, 0, 0] == pytest.approx(level)
        assert exposure.throughput == pytest.approx(1, abs=1e-4)
        assert exposure.coded.std() == pytest.approx(np.sqrt(level / 1000 + 1e-4), rel=0.05)
    first, again, other = (expose(design, design.system(), scene, seed=seed).coded for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_frames_and_images_become_scenes_from_blue_to_red():
    # Red is polarized at 0°, green is unpolarized, and blue is polarized at 135°.
    channels = np.tile(np.float32([[0.8, 0.5, 0.1], [0.4, 0.5, 0], [0, 0.5, 0.1], [0.4, 0.5, 0.2]]), (48, 64, 1, 1))
    expected = np.array([[0.1, 0, -0.1, 0], [0.5, 0, 0, 0], [0.4, 0.4, 0, 0]])
    for source in PolarImage.from_channels(channels), RawFrame.from_array(IMX250MYR.mosaic(channels), IMX250MYR):
        for side, colours in (16, 3), (64, 1):
            scene = scene_of(source, side, colours)
            assert scene.shape == (colours, 4, side, side)
            np.testing.assert_allclose(scene[..., 7, 7], expected[:colours], atol=1e-5)


def test_every_axis_order_gives_the_same_image(tmp_path):
    values = np.random.default_rng(0).random((3, 4, 5, 6), np.float32) * np.float32([1, 0.2, 0.2, 0.2])[:, None, None]
    np.save(tmp_path / "a.npy", values[::-1].transpose(2, 3, 1, 0))
    np.savez(tmp_path / "b.npz", stokes=values[None], axes="NLSHW")
    images = open_sources(tmp_path, "h, w, s, c").images
    assert [np.array_equal(image.load(), values) for image in images] == [True, True]
    for axes, message in (None, "not stated"), ("SHWC", "does not fit"), ("HWX", "no axis order"):
        with pytest.raises(InputError, match=message):
            open_sources(tmp_path, axes)


def test_four_angles_are_not_taken_for_stokes_values(tmp_path):
    np.save(tmp_path / "a.npy", np.full((8, 8, 4), 0.5))
    with pytest.raises(InputError, match="four angles"):
        open_sources(tmp_path, "HWS").images[0].load()


def test_no_image_feeds_two_splits(tmp_path):
    np.save(tmp_path / "all.npy", np.concatenate([uniform(k / 16, 0, 0, 0, side=20) for k in range(1, 13)]))
    recipe = Recipe(sensor_px=16, scenes=60, data=str(tmp_path), data_axes="NLSHW")
    splits = [load_split(recipe, split) for split in ("training", "validation", "test")]
    assert [len(scenes) for scenes in splits] == [51, 6, 3]
    seen = [level for scenes in splits for level in np.unique(scenes[:, 0, 0])]
    assert sorted(seen) == [k / 16 for k in range(1, 13)]


def test_a_start_that_has_seen_the_test_scenes_is_found(tmp_path):
    assert holds_out_seen_scenes(Recipe(scenes=500), Recipe(), ())
    for recipe in Recipe(), Recipe(scenes=4000), Recipe(scenes=500, seed=1):
        assert not holds_out_seen_scenes(recipe, Recipe(), ())
    np.save(tmp_path / "all.npy", np.concatenate(12 * [uniform(1, 0, 0, 0)]))
    first, second = (Recipe(data=str(tmp_path), data_axes="NLSHW", seed=seed) for seed in (0, 1))
    assert not holds_out_seen_scenes(first, first, image_names(first))
    assert holds_out_seen_scenes(second, first, image_names(first))


def test_shipped_recipes_load_and_one_has_the_papers_sizes():
    paper = {name: load_recipe(name) for name in shipped_recipe_names()}["paper-scale"]
    assert (paper.sensor_px, paper.widths, paper.dropout, paper.batch) == (256, (64, 128, 256, 512), 0.1, 4)


def test_a_recipe_from_notepad_finds_its_folder(tmp_path):
    path = tmp_path / "設計.toml"
    path.write_bytes("\ufeffcolours = 'RGB'\r\ndata = 'my\\scenes'\r\nstart_from = 'stage1-rgb-none'\r\n".encode())
    assert load_recipe(path) == Recipe(colours="rgb", data=str(tmp_path / "my/scenes"), start_from="stage1-rgb-none")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step = 5", "Did you mean steps"),
        ("[training]\nsteps = 5", "no sections"),
        ("mask = 'learned'", "mask: It should be 'trained'"),
        ("widths = [0]", "widths: It should be a list of 1 to 5"),
        ("sensor_px = 66", "multiple of 4"),
        ("pitch_um = 0.4", "Use pitch_um = 8"),
        ("dropout = 0,1", "not valid TOML"),
        ("steps =\xa01", "steps =<no-break space>1"),
        ('data = "C:\\new"', "single quotes"),
        ("version = 3", "Update Polarlab"),
    ],
)
def test_a_faulty_recipe_names_the_fix(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "r.toml")


def test_filtering_in_strips_equals_filtering_the_whole_spectrum():
    system, rng = load_design("stage1-rgb-random").system(48), np.random.default_rng(0)
    field = rng.standard_normal((2, 3, 2, 48, 96), np.float32).view(np.complex64)
    before = field.copy()
    spectrum = np.einsum("wijyx,bwjyx->bwiyx", system._jones_transfer, np.fft.fft2(field, (96, 96)))
    np.testing.assert_allclose(system.by_fft(field), np.fft.ifft2(spectrum)[..., :48, :48], atol=1e-5)
    np.testing.assert_array_equal(field, before)


def test_the_three_sector_search_picks_what_trying_every_start_does(monkeypatch):
    monkeypatch.setattr(three_sector, "_CANDIDATES_A_SIDE", 12)
    recipe, library = (
        Recipe(light="incoherent", mask="three-sector", sensor_px=384, focal_mm=150, cell_px=1, widths=(16, 32)),
        load_library(None),
    )
    sides_um = np.linspace(*library.surrogate.side_range_um, 12, dtype=np.float32)
    a_um, b_um = (grid.ravel() for grid in np.meshgrid(sides_um, sides_um))
    t_a, t_b = (t[0] for t in library.surrogate.transmissions(a_um, b_um))
    ramp = np.exp(2j * np.pi * np.arange(32) / 32)[:, None]
    trials = [abs(t_a - a * ramp) ** 2 + abs(t_b - b * ramp.conj()) ** 2 for a in ramp[::2] for b in ramp[::2]]
    best = min(trials, key=lambda errors: errors.min(1).sum()).argmin(1)
    half_wave = np.argmax(abs(t_a - t_b) - abs(t_a + t_b))
    found_a, found_b, _ = three_sector.three_sector_pillars(recipe, library)
    assert set(zip(found_a.flat, found_b.flat, strict=True)) == {(a_um[i], b_um[i]) for i in (*best, half_wave)}
