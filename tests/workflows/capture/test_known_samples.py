"""From the motors to the numbers: whole captures of samples with edges, against what stood on the bench.

The plates are 10° off a quarter wave in green, further in red or blue, and their axes are 2° off.
"""

from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np
import pytest

import polarlab
from polarlab.app.workflows.acquire.rig import CAMERA_PLATE, LIGHT_PLATE
from polarlab.app.workflows.capture.run import CaptureRun
from polarlab.app.workflows.capture.simulation import plate_rig, rig_of, simulated_rig
from polarlab.app.workflows.capture.state import CapturePhase
from polarlab.app.workflows.datasets.browse import list_dataset, mueller_of
from polarlab.drivers.catalogue import simulated
from polarlab.drivers.motors import Mounting
from polarlab.drivers.simulated import sunlit
from polarlab.drivers.simulated.plates.bench import PlateBench
from polarlab.drivers.simulated.plates.samples import ELLIPSES, PARTS, patch_region
from polarlab.processing.files.dataset.reader import Dataset
from polarlab.processing.files.plan import Plan
from support.motors import emulated_bus, emulated_rotator, needs_terminal

SIZE = 192, 96
ONCE = {"retries": 0, "frames": 1}
GREEN = {"camera": "mono", "filters": [{"name": "G", "slot": 2}]}
MOUNTINGS = {CAMERA_PLATE: Mounting(17.0, -1), LIGHT_PLATE: Mounting(203.5, 1)}


def capture(plan, folder, rig):
    state = CaptureRun(plan, folder, unattended=True).run(rig)
    assert state.phase is CapturePhase.FINISHED, state.activity
    assert [finding.sentence for outcome in state.stored for finding in outcome.verdict.faults] == []


@contextmanager
def mounted_rig(plan, model):
    """Each plate sits anyhow in its mount, as its rotator has been told. Two ELL14s share a port."""
    layout = "mono" if plan.camera == "mono" else "imx250myr"
    bench = PlateBench(*SIZE, layout=layout, generator=plan.kind == "mueller", speed_up=3000)
    plates = {CAMERA_PLATE: bench.camera_plate, LIGHT_PLATE: bench.light_plate}
    with plate_rig(bench) as rig, ExitStack() as stack:
        stages = [plates[role].stage for role in rig.rotators]
        if model == "simulated":
            rotators = rig.rotators.values()
        elif model == "ELL14":
            rotators = stack.enter_context(emulated_bus(*stages))[0]
        else:
            rotators = [stack.enter_context(emulated_rotator(stage, model=model))[0] for stage in stages]
        by_role = dict(zip(rig.rotators, rotators, strict=True))
        for role, rotator in by_role.items():
            rotator.mounting = plates[role].true_mounting = MOUNTINGS[role]
        yield replace(rig, rotators=by_role)


def patch_mean(values, validity, index):
    """Of the unmarked pixels, which must be nearly all."""
    box = patch_region(index, *SIZE).slices
    valid = validity[box] == 0
    assert valid.mean() > 0.9
    return np.array([values[box][:, :, colour][valid[..., colour]].mean(0) for colour in range(valid.shape[2])])


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        ("simulated", {"calibrate": False}),
        pytest.param("K10CR1", GREEN, marks=needs_terminal),
        pytest.param("PRM1Z8", {}, marks=needs_terminal),
    ],
)
def test_every_state_of_polarization_is_within_a_hundredth(tmp_path, model, keys):
    plan = Plan.of(ONCE | keys | {"kind": "stokes", "scenes": ["ellipses"]})
    with mounted_rig(plan, model) as rig:
        capture(plan, tmp_path, rig)
    with polarlab.open(tmp_path) as scenes:
        (image,) = scenes
    stokes = np.stack([image.s0, image.s1, image.s2, image.s3], -1)
    for index, (name, truth) in enumerate(ELLIPSES.items()):
        found = patch_mean(stokes, image.validity, index)
        assert np.abs(found / found[:, :1] - truth).max() < 0.01, name


@pytest.mark.parametrize(
    ("model", "keys"),
    [pytest.param("ELL14", {}, marks=needs_terminal), ("simulated", GREEN)],
)
def test_every_element_of_every_part_is_within_its_limit(tmp_path, model, keys):
    plan = Plan.of(ONCE | keys | {"kind": "mueller", "scenes": ["parts"]})
    with mounted_rig(plan, model) as rig:
        capture(plan, tmp_path, rig)
    image = mueller_of(list_dataset(tmp_path).entries[0])
    for index, (name, matrices) in enumerate(PARTS.items()):
        truth = np.broadcast_to(matrices, (3, 4, 4))[slice(1, 2) if keys else slice(3)]
        assert np.abs(patch_mean(image.mueller, image.validity, index) - truth).max() < 0.015, name


def test_a_bracket_holds_90_db_without_a_seam(tmp_path):
    size, plan = (768, 96), Plan.of(ONCE | {"kind": "hdr", "scenes": ["sunlit"]})
    with simulated_rig(plan, size) as rig:
        capture(plan, tmp_path, rig)
    merged = Dataset(tmp_path).scene("sunlit").mosaic()
    for index, dolp in enumerate(sunlit.STEP_DOLPS):
        assert polarlab.measure(merged, sunlit.step_region(index, *size)).dolp == pytest.approx([dolp] * 3, abs=0.01)

    image, ramp = polarlab.demosaic(merged), np.s_[60:90, 16:-16]
    assert not image.validity[ramp].any()
    truth = sunlit.sunlit(*size).stokes()[ramp]
    found = np.stack([image.s0, image.s1, image.s2], 2)[ramp] / truth[:, :, :1]
    by_strip = found.reshape(30, -1, 16, 3, 3).mean((0, 2, 4))
    assert by_strip[:, 0] / by_strip[:, 0].mean() == pytest.approx(1, abs=0.01)
    assert np.hypot(*by_strip.T[1:]) / by_strip[:, 0] == pytest.approx(sunlit.RAMP_DOLP, abs=0.01)


def test_a_connected_light_plate_leaves_the_beam_for_a_stokes_run(monkeypatch):
    bench = PlateBench(16, 16)
    monkeypatch.setattr(simulated, "shared_plates", lambda: bench)
    bench.open_light_plate()
    rig_of(bench.open_camera(), {CAMERA_PLATE: bench.open_camera_plate()}, {}).bench.set_out(0)
    reference = bench.true_stokes()[8, 8, 1]
    assert reference / reference[0] == pytest.approx([1, 1, 0, 0])


def test_the_uneven_noise_of_brackets_is_not_taken_for_a_misfit(tmp_path):
    plan = Plan.of(ONCE | {"kind": "mueller", "hdr": True, "scenes": ["empty"], "tags": ["air"]})
    with simulated_rig(plan, (96, 72), speed_up=5000) as rig:
        capture(plan, tmp_path, rig)
    assert (mueller_of(list_dataset(tmp_path).entries[0]).validity > 0).mean() < 0.01
