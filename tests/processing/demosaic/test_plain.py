"""The tuned CPU kernels against the plain definitions, and the tracing of those into graphs."""

from dataclasses import replace

import numpy as np
import pytest

from polarlab.processing import Layout, NoiseLevel, demosaic
from polarlab.processing.core.simd import RANKED_INDICES
from polarlab.processing.demosaic.agreement import trial_scene
from polarlab.processing.demosaic.method import MethodSetup
from polarlab.processing.demosaic.model import load_model
from polarlab.processing.demosaic.on_gpu import definition_of
from polarlab.processing.demosaic.plain import coding
from polarlab.processing.demosaic.plain.blocks import as_pixels, inputs_of
from polarlab.processing.demosaic.plain.coding import omp
from polarlab.processing.demosaic.tiles import Mosaic
from polarlab.processing.demosaic.tuned.admm import PRESETS, AdmmSettings
from polarlab.processing.gpu.runtime import open_session
from polarlab.processing.gpu.tracing import to_onnx

COLOUR, MONO = Layout.parse("imx250myr"), Layout.parse("imx250mzr")
NOISE = NoiseLevel(0.03, 0.004)
DEFAULT = PRESETS["default"]


def most_alike_with_the_kernels_ties(correlations):
    ranked = np.abs(correlations).view(np.int32) & -RANKED_INDICES | np.arange(len(correlations))[:, None]
    return ranked.argmax(0, keepdims=True)


def plainly(frame, method, noise, admm=DEFAULT, keep_faint=True):
    mosaic = Mosaic(frame, None, noise)
    definition = definition_of(MethodSetup(method, mosaic.layout, load_model(), admm, keep_faint), noise)
    channels = as_pixels(definition.channels(inputs_of(mosaic, mosaic.bounds.grown(definition.margin))))
    assert channels.dtype == np.float32
    return channels[frame.bounds.relative_to(mosaic.bounds).slices]


@pytest.mark.parametrize("noise", [None, NOISE], ids=["exact", "noisy"])
@pytest.mark.parametrize("keep_faint", [False, True])
@pytest.mark.parametrize(
    "layout",
    [COLOUR, MONO, COLOUR.cropped(1, 3), Layout.parse("0,45,90,135"), Layout.parse("0,90,135,45")],
    ids=str,
)
def test_neural_is_its_definition(layout, noise, keep_faint):
    frame, _ = trial_scene(layout, (70, 52), noise)
    tuned = demosaic(frame, method="neural", noise=noise, keep_faint=keep_faint, device="cpu").channels
    np.testing.assert_allclose(tuned, plainly(frame, "neural", noise, keep_faint=keep_faint), atol=3e-6)


@pytest.mark.parametrize("noise", [None, NOISE], ids=["exact", "noisy"])
@pytest.mark.parametrize("layout", [COLOUR.cropped(2, 1), MONO], ids=str)
@pytest.mark.parametrize(
    "settings",
    [DEFAULT, replace(PRESETS["paper"], most_iterations=5, tolerance=0.02), AdmmSettings(rho_polarimetric=0)],
    ids=["default", "paper", "chromatic"],
)
def test_admm_is_its_definition(layout, noise, settings, monkeypatch):
    monkeypatch.setattr(coding, "most_alike", most_alike_with_the_kernels_ties)
    frame, _ = trial_scene(layout, (190, 144), noise)
    tuned = demosaic(frame, method="admm", noise=noise, admm=settings, device="cpu").channels
    differs = np.abs(tuned - plainly(frame, "admm", noise, settings, settings.fit_samples)) > 1e-5
    # Rounding may still tip a choice of atom. The frame is large enough for one such patch to be a small share.
    assert differs.mean() < 0.02


def test_omp_finds_the_least_squares_code_of_a_sparse_signal():
    random = np.random.default_rng(1)
    atoms = random.normal(size=(80, 64)).astype(np.float32)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    codes = np.zeros((80, 30), np.float32)
    for column in codes.T:
        column[random.choice(80, 3, replace=False)] = 4, -2, 1
    codes[:, 0] = 0
    np.testing.assert_allclose(omp(atoms.T @ codes, atoms, 3, np.float32(0), None), codes, atol=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: a[1, 2:5:2][None] - a[-1, :2],
        lambda a: np.where((a > 0.7) | ~(a >= 0.2), 1 / a, -1),
        lambda a: np.pad(a, ((1, 0), (0, 2), (0, 0)), constant_values=-1).mean(1),
        lambda a: np.take_along_axis(a, a.argmax(1, keepdims=True), 1) * np.arange(4),
        lambda a: np.eye(3)[::-1] @ np.concatenate([a, a[:0], np.ones((3, 6, 4))], 0)[np.array([4, 0, 1])][:, 0],
    ],
)
def test_a_graph_computes_what_was_traced(function):
    values = np.random.default_rng(2).random((3, 6, 4), np.float32)
    graph = to_onnx(lambda a: {"result": function(a)}, {"a": values.shape})
    (result,) = open_session(graph).run(None, {"a": values})
    assert result.shape == function(values).shape
    np.testing.assert_allclose(result, function(values), rtol=1e-6)


@pytest.mark.parametrize("function", [lambda a: a if a > 0 else -a, np.sin, np.sort, np.asarray])
def test_what_cannot_be_traced_is_refused(function):
    with pytest.raises(TypeError):
        to_onnx(lambda a: {"result": function(a)}, {"a": (1,)})
