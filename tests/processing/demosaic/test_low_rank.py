"""The low-rank coder, against closed forms, a general optimizer and planted answers."""

import numpy as np
import pytest
from scipy.optimize import minimize

from polarlab.processing import Region, demosaic
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR
from polarlab.processing.demosaic.model import load_model
from polarlab.processing.demosaic.tuned.low_rank import (
    LowRankCoder,
    LowRankSettings,
    LowRankSolver,
    shrink_singular_values,
)
from polarlab.processing.learning.scenes import generate_scene
from polarlab.processing.noise import NoiseLevel

every_view = pytest.mark.parametrize(("name", "stride"), [("wide", 4), ("paper", 2), ("polarimetric", 4)])
both_sensors = pytest.mark.parametrize("layout", [IMX250MYR.cropped(1, 3), IMX250MZR], ids=str)


def converged(atoms, error_weight):
    return LowRankSolver(atoms, LowRankSettings(error_weight, steps=400, penalty_growth=1.01))


def orthonormal_rows(rng, count, size):
    return np.linalg.qr(rng.normal(size=(size, count)))[0].T


def coder_and_image(name, stride, side=64):
    dictionary = load_model().for_sensor(3).dictionaries[name]
    image = np.random.default_rng(0).random((side, side, dictionary.patches.shape[3]), np.float32)
    return LowRankCoder(dictionary, stride, balanced=name == "wide"), image


def approximated(coder, image, offset=(0, 0), wanted=None):
    out = np.zeros_like(image)
    wanted = np.ones((len(image) // 4, image.shape[1] // 4), bool) if wanted is None else wanted
    coder.add_approximation(image, wanted, offset, out)
    return out


@pytest.mark.parametrize("amount", [0.01, 2.5, 20])
@pytest.mark.parametrize("rank", [2, 16])
def test_singular_values_shrink_and_their_vectors_stay(amount, rank):
    rng = np.random.default_rng(1)
    left, right, values = orthonormal_rows(rng, rank, 40).T, orthonormal_rows(rng, rank, 16), np.linspace(1, 9, rank)
    shrunk = shrink_singular_values((left * values @ right).astype(np.float32), amount)
    np.testing.assert_allclose(shrunk, left * np.maximum(values - amount, 0) @ right, atol=1e-5)


def test_costly_errors_leave_the_projection_on_the_atoms():
    rng = np.random.default_rng(2)
    atoms, signals = rng.normal(size=(50, 10)) @ rng.normal(size=(10, 32)), rng.normal(size=(32, 16))
    fit, error = converged(atoms, 1e3).split(signals.astype(np.float32))
    assert not error.any()
    np.testing.assert_allclose(fit, atoms.T @ np.linalg.lstsq(atoms.T, signals)[0], atol=1e-4)


@pytest.mark.parametrize(
    ("value", "error_weight", "is_error"), [(3, 0.9, True), (3, 1.1, False), (-3, 0.9, False), (-3, 1.1, False)]
)
def test_a_lone_value_is_an_error_if_it_is_positive_and_lambda_is_below_one(value, error_weight, is_error):
    # With orthonormal atoms it costs |value| in X, and λ·value in E.
    signals = np.zeros((16, 16), np.float32)
    signals[5, 7] = value
    atoms = orthonormal_rows(np.random.default_rng(3), 16, 16)
    fit, error = converged(atoms, error_weight * np.sqrt(16)).split(signals)
    np.testing.assert_allclose(error, signals * is_error, atol=1e-3)
    np.testing.assert_allclose(fit, signals * (not is_error), atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_low_rank_matrix_is_parted_from_sparse_errors(seed):
    rng = np.random.default_rng(seed)
    atoms = rng.normal(size=(256, 192))
    truth = atoms.T @ rng.normal(size=(256, 2)) @ rng.normal(size=(2, 16)) / 16
    spikes = rng.uniform(2, 6, truth.shape) * (rng.random(truth.shape) < 0.03)
    fit, error = converged(atoms, 1.0).split((truth + spikes).astype(np.float32))
    np.testing.assert_allclose(fit, truth, atol=1e-2)
    np.testing.assert_allclose(error, spikes, atol=1e-2)


def test_the_cost_is_as_low_as_a_general_optimizer_finds():
    rng = np.random.default_rng(4)
    atoms, signals = rng.normal(size=(20, 8)), rng.normal(size=(8, 16))
    atoms -= atoms.mean(1, keepdims=True)
    strengths = np.linalg.svd(atoms, compute_uv=False)[:7]
    to_codes, weight = np.linalg.pinv(atoms.T, 1e-6) * np.exp(np.log(strengths).mean()), 0.6 / np.sqrt(8)

    def cost_and_gradient(error, smoothing=0.0):
        left, values, right = np.linalg.svd(to_codes @ (signals - error.reshape(8, 16)), full_matrices=False)
        smooth = np.hypot(values[:7], smoothing)
        gradient = weight - to_codes.T @ (left[:, :7] * values[:7] / smooth) @ right[:7]
        return smooth.sum() + weight * error.sum(), gradient.ravel()

    best = minimize(cost_and_gradient, np.zeros(128), (1e-3,), jac=True, bounds=[(0, None)] * 128, tol=1e-12).x
    fit, error = converged(atoms, 0.6).split(signals.astype(np.float32))
    least = cost_and_gradient(best)[0]
    assert least < 0.97 * cost_and_gradient(np.zeros(128))[0]
    assert error.min() == 0
    assert cost_and_gradient(error)[0] == pytest.approx(least, rel=1e-3)
    np.testing.assert_allclose(fit, signals - error - (signals - error).mean(0), atol=1e-3)
    quick = LowRankSolver(atoms, LowRankSettings(0.6)).split(signals.astype(np.float32))[1]
    assert cost_and_gradient(quick)[0] == pytest.approx(least, rel=0.02)


@every_view
def test_a_uniform_image_comes_back(name, stride):
    coder, image = coder_and_image(name, stride)
    image[:] = image[0, 0] - 0.3
    inner = np.s_[coder.reach() : -coder.reach(), coder.reach() : -coder.reach()]
    np.testing.assert_allclose(approximated(coder, image, (3, 1))[inner], image[inner], atol=1e-6)


@every_view
def test_exposure_only_scales_the_result(name, stride):
    coder, image = coder_and_image(name, stride, 32)
    plain = approximated(coder, image)
    for scale in 2.0**-40, 2.0**70:
        assert np.array_equal(approximated(coder, image * scale), plain * scale)
    np.testing.assert_allclose(approximated(coder, image * 0.013) / 0.013, plain, atol=1e-4)


@every_view
@pytest.mark.parametrize("corner", [20, 24, 28, 32])
def test_a_block_needs_only_its_reach_and_its_place(name, stride, corner):
    coder, image = coder_and_image(name, stride)
    whole = approximated(coder, image, (3, 1))
    first, last = corner - coder.reach(), corner + 4 + coder.reach()
    wanted = np.pad([[True]], coder.reach() // 4)
    part = approximated(coder, image[first:last, first:last].copy(), (3 - first, 1 - first), wanted)
    block = np.s_[coder.reach() : -coder.reach()]
    assert np.array_equal(part[block, block], whole[corner : corner + 4, corner : corner + 4])


def test_noise_alone_makes_it_singular_value_thresholding_for_orthonormal_atoms():
    rng = np.random.default_rng(5)
    atoms, signals = orthonormal_rows(rng, 36, 48), rng.normal(size=(48, 16))
    left, values, right = np.linalg.svd(atoms @ signals, full_matrices=False)
    noise = np.median(values) / (LowRankSettings().noise_weight * (np.sqrt(36) + np.sqrt(16)))
    fit, _ = converged(atoms, 1e3).split(signals.astype(np.float32), noise)
    np.testing.assert_allclose(fit, atoms.T @ (left * np.maximum(values - np.median(values), 0) @ right), atol=1e-4)


def recovered(raw, layout, **options):
    return demosaic(raw, layout, "admm", admm="low-rank", **options)


def scene_for(layout, seed, side=48):
    return generate_scene(np.random.default_rng([98, seed]), side)[..., : layout.colours]


@both_sensors
@pytest.mark.parametrize("noise", [None, NoiseLevel(0.03, 0.01)])
def test_the_preset_is_exact_on_uniform_scenes(layout, noise):
    values = np.random.default_rng(6).uniform(-0.5, 2, (4, layout.colours)).astype(np.float32)
    scene = np.broadcast_to(values, (9, 23, *values.shape))
    image = recovered(layout.mosaic(scene), layout, noise=noise)
    assert image.settings["coder"] == "low-rank"
    np.testing.assert_allclose(image.channels, scene, atol=1e-5)


@both_sensors
def test_the_preset_leaves_no_seams_and_ignores_exposure(layout):
    raw = layout.mosaic(np.tile(scene_for(layout, 0), (3, 4, 1, 1)))[:117, :170]
    whole = recovered(raw, layout)
    np.testing.assert_allclose(layout.mosaic(whole.channels), raw, atol=1e-5)
    for region in Region(101, 93, 9, 7), Region(169, 0, 1, 1):
        part = recovered(raw * 2.0**-9, layout, region=region, threads=1)
        assert np.array_equal(part.channels * 2.0**9, whole.channels[region.slices])


def psnr(truth, image):
    return -10 * np.log10(np.mean((image.channels - truth)[8:-8, 8:-8] ** 2))


def test_the_preset_improves_on_its_start():
    """The floors lie 0.3 dB under the measured mean and worst gain."""
    gains_db = []
    for seed in range(4):
        scene = scene_for(IMX250MYR, seed)
        raw = IMX250MYR.mosaic(scene)
        gains_db.append(psnr(scene, recovered(raw, IMX250MYR)) - psnr(scene, demosaic(raw, IMX250MYR, "wiener")))
    assert np.mean(gains_db) > 1.2
    assert min(gains_db) > -0.3


def test_the_preset_removes_stated_noise_from_a_ramp():
    y, x = np.mgrid[:48, :48]
    ramp, noise = (0.2 + 0.004 * x + 0.002 * y).astype(np.float32), NoiseLevel(0.04, 0.005)
    raw = noise.added_to(ramp, np.random.default_rng(7))
    kept, removed = (psnr(ramp[..., None, None], recovered(raw, IMX250MYR, noise=level)) for level in (None, noise))
    assert removed > kept + 6
