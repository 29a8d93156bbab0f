"""The real GPU path, on whatever GPU there is. `.ci/run` gives it a software one."""

from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from onnx import TensorProto, helper

from polarlab.processing import CancelledError, Layout, NoiseLevel, Region, demosaic
from polarlab.processing.demosaic import on_gpu
from polarlab.processing.demosaic.agreement import trial_scene
from polarlab.processing.demosaic.method import MethodSetup
from polarlab.processing.demosaic.model import load_model
from polarlab.processing.demosaic.plain.blocks import as_pixels, inputs_of
from polarlab.processing.demosaic.tiles import Mosaic
from polarlab.processing.demosaic.trial import try_method
from polarlab.processing.demosaic.tuned.admm import PRESETS
from polarlab.processing.gpu import GpuError
from polarlab.processing.gpu.networks import StoredNetwork
from polarlab.processing.gpu.sessions import run_on_gpu
from polarlab.processing.gpu.tracing import to_onnx
from polarlab.processing.metaoptics.design_file import load_design

COLOUR, MONO = Layout.parse("imx250myr"), Layout.parse("imx250mzr")
NOISE = NoiseLevel(0.03, 0.004)

pytestmark = pytest.mark.usefixtures("gpu")


def psnr_db(channels, truth):
    return -10 * np.log10(np.mean(np.square(channels - truth), dtype=np.float64))


@pytest.mark.parametrize("method", ["neural", "admm"])
@pytest.mark.parametrize("layout", [COLOUR, MONO], ids=str)
@pytest.mark.parametrize("noise", [None, NOISE], ids=["exact", "noisy"])
def test_it_scores_as_the_cpu_does_and_shows_no_seams(gpu, method, layout, noise, monkeypatch):
    monkeypatch.setattr(on_gpu, "_TILE_SIZES", ((64, 64),) * 2)
    frame, truth = trial_scene(layout, (62, 122) if noise else (122, 62), noise)
    cpu, tiled = (demosaic(frame, method=method, noise=noise, device=device) for device in ("cpu", "gpu"))
    assert (cpu.settings["device"], tiled.settings["device"]) == ("cpu", f"WebGPU: {gpu.name}")
    assert psnr_db(tiled.channels, truth) == pytest.approx(psnr_db(cpu.channels, truth), abs=0.05)

    mosaic = Mosaic(frame, None, noise)
    definition = on_gpu.definition_of(MethodSetup(method, layout, load_model(), PRESETS["default"], True), noise)
    whole = as_pixels(definition.channels(inputs_of(mosaic, mosaic.bounds.grown(definition.margin))))
    differs = np.abs(tiled.channels - whole[frame.bounds.slices]).max((2, 3)) > 1e-5
    # Rounding may tip one choice of atom, but a seam would run through a whole row or column.
    assert max(differs.mean(0).max(), differs.mean(1).max()) <= (0.5 if method == "admm" else 0)


def test_the_large_network_on_a_region_of_a_cropped_and_transposed_layout():
    frame, _ = trial_scene(Layout.parse("0,45,90,135:GRBG+1+0"), (90, 70), None)
    region = Region(33, 9, 57, 30)
    cpu, gpu = (demosaic(frame, method="neural-large", region=region, device=device) for device in ("cpu", "gpu"))
    np.testing.assert_allclose(gpu.channels, cpu.channels, atol=1e-5)


def test_black_stays_black_and_huge_samples_are_no_result():
    assert not demosaic(np.zeros((16, 16)), COLOUR, device="gpu").channels.any()
    with pytest.raises(GpuError, match="no numbers"):
        demosaic(np.random.default_rng(0).random((16, 16)) * 3e38, COLOUR, device="gpu")


def test_an_operator_that_the_gpu_lacks_is_not_left_to_the_cpu():
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 2]) for name in "ab"]
    graph = helper.make_graph([helper.make_node("Hardmax", ["a"], ["b"])], "rare", values[:1], values[1:])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    with pytest.raises(GpuError, match="fallback"):
        run_on_gpu("rare", model.SerializeToString, {"a": np.eye(2, dtype=np.float32)}, 0)


def test_a_buffer_that_cannot_be_had_is_an_error_and_the_gpu_recovers():
    def run(count):
        graph = to_onnx(lambda a: {"b": (a[:, None] * a).sum(0)}, {"a": (count,)})
        return run_on_gpu("outer", lambda: graph, {"a": np.ones(count, np.float32)}, 0)["b"]

    with pytest.raises(GpuError, match="out of memory"):
        run(400_000)
    assert run(8).tolist() == [8] * 8


@pytest.mark.parametrize(("name", "side"), [("stage1-rgb-trained", 32), ("stage2-mono-trained", None)])
def test_decoders_agree_with_the_cpu(gpu, name, side):
    design = load_design(name)
    image = np.random.default_rng(3).random((1, *[side or design.recipe.sensor_px] * 2), np.float32)
    network = StoredNetwork(design.decoder_onnx)
    expected = network.run("stokes", {"image": image}, "cpu")
    np.testing.assert_allclose(network.run("stokes", {"image": image}, "gpu"), expected, atol=1e-4 * expected.max())
    assert network.device == str(gpu)


def test_a_graph_that_disagrees_with_the_cpu_gives_no_result(monkeypatch):
    def slightly_wrong(*arguments):
        return {name: values + np.float32(1e-3) for name, values in run_on_gpu(*arguments).items()}

    monkeypatch.setattr(on_gpu, "run_on_gpu", slightly_wrong)
    monkeypatch.setattr(on_gpu, "_checked", {})
    with pytest.raises(GpuError, match="differ"):
        demosaic(np.zeros((16, 16)), COLOUR, device="gpu")


def test_a_damaged_network_is_an_error():
    model = load_model()
    networks = {name: replace(network, onnx=network.onnx[:999]) for name, network in model.priors[1].networks.items()}
    damaged = replace(model, priors={1: replace(model.priors[1], networks=networks)})
    with pytest.raises(GpuError, match="failed"):
        demosaic(np.ones((8, 8)), MONO, model=damaged, device="gpu")


def test_cancelling():
    cancel = Event()
    cancel.set()
    with pytest.raises(CancelledError):
        demosaic(np.ones((8, 8)), MONO, device="gpu", cancel=cancel)


def test_the_trial_finds_agreement():
    verdict = try_method("neural", (64, 64))
    assert verdict.fault is None
    assert min(verdict.cpu_s, verdict.gpu_s) > 0
