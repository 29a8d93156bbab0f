import errno
import math
import os
import shutil
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from polarlab.app.workflows.acquire.averaging import average
from polarlab.app.workflows.acquire.darks import gathers_light
from polarlab.app.workflows.acquire.rig import Rig
from polarlab.app.workflows.acquire.route import colour_order, path_time_s, quickest_route
from polarlab.app.workflows.capture.estimate import forecast
from polarlab.app.workflows.capture.run import CaptureRun
from polarlab.app.workflows.capture.simulation import bench_rig, simulated_rig
from polarlab.app.workflows.capture.state import CapturePhase, Decision
from polarlab.app.workflows.devices.settings import remember_mounting
from polarlab.drivers.motors import Mounting, wheel_time_s
from polarlab.drivers.simulated.bench import IMX287, Bench
from polarlab.drivers.simulated.faults import BenchFaults
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.files.dataset.reader import Dataset
from polarlab.processing.files.plan import Plan
from support.motors import emulated_rotator, emulated_wheel, needs_terminal

ONE = Plan.of({"scenes": 1, "retries": 0})
POLARIZED = ONE.changed(tags=["polarized"])


def small_bench(width=192, height=144, **faults):
    return Bench(width, height, speed_up=5000, faults=BenchFaults(**faults))


def capture(plan, folder, bench, follow=lambda run, state: None, **options):
    run = CaptureRun(plan, folder, on_change=lambda state: follow(run, state), **{"unattended": True} | options)
    with bench_rig(bench) as rig:
        return run.run(rig)


def only_scene(folder):
    (scene,) = Dataset(folder)
    return scene


def answering(*decisions):
    left = list(decisions)

    def follow(run, state):
        if state.phase in (CapturePhase.WAITING, CapturePhase.REVIEWING):
            assert run.decide(Decision(left.pop(0)))
            assert not run.decide(Decision.SKIP)

    return follow


def assert_true_within_noise(scene, bench):
    details, images = scene.record.details, scene.images()
    for colour, exposure_s in enumerate(details.exposures_s):
        truth = np.stack([bench.truth(angle, colour + 1, exposure_s) for angle in scene.record.angles_deg], -1)
        assert 0.55 < truth.max() < 0.97
        scale = details.extra["reference_exposure_s"] / exposure_s
        # Shot noise, then read noise and rounding of both the plane and its dark, over four frames.
        floor = (IMX287.read_noise_e / IMX287.full_well_e) ** 2 + 1 / 12 / 4031**2
        floor += bench.faults.dark_offset / IMX287.full_well_e  # The offset has shot noise of its own.
        errors = (images[..., colour] / scale - truth) / np.sqrt((truth / IMX287.full_well_e + 2 * floor) / 4)
        assert 0.9 < errors.std() < 1.1
        assert np.abs(errors.mean((0, 1))).max() < 0.15


@pytest.mark.parametrize("plan", [ONE, POLARIZED, POLARIZED.changed(angles_deg=[100, 10, 40, 160, 70])])
def test_planes_are_the_truth_on_one_scale(tmp_path, plan):
    bench = small_bench(transmissions=(0.9, 0.5, 0.2), dark_offset=0.01)
    assert capture(plan, tmp_path, bench).phase is CapturePhase.FINISHED
    scene = only_scene(tmp_path)
    assert scene.record.details.verdict.passed
    assert scene.record.details.exposures_s[2] > 2 * scene.record.details.exposures_s[0]
    assert_true_within_noise(scene, bench)
    lit = [plane for plane in scene.record.planes.values() if plane.role != "dark"]
    for plane in lit:
        assert math.remainder(plane.read_angle_deg - plane.angle_deg, 180) == pytest.approx(0, abs=1e-6)
        assert plane.exposure_s == scene.record.details.exposures_s[plane.read_slot - 1]
        assert plane.started_s > plane.settled_s - 0.02
    first, *_, last = sorted(lit, key=lambda plane: plane.started_s)
    assert (last.role, last.colour, last.angle_deg) == ("repeat", first.colour, first.angle_deg)


@needs_terminal
def test_planes_are_the_truth_through_the_real_motor_drivers(tmp_path):
    bench = Bench(192, 144, speed_up=200)
    with emulated_rotator(bench.stage) as (rotator, _), emulated_wheel(bench.wheel) as (wheel, _):
        rotator.mounting = bench.true_mounting = Mounting(10.0, -1)
        state = CaptureRun(POLARIZED, tmp_path, unattended=True).run(
            Rig(bench.open_camera(), {"rotator": rotator}, {"wheel": wheel}, bench)
        )
    assert state.phase is CapturePhase.FINISHED, state.activity
    scene = only_scene(tmp_path)
    assert_true_within_noise(scene, bench)
    assert scene.record.details.devices[1].settings == {"zero_deg": 10.0, "direction": -1}


@pytest.mark.parametrize("brightest_deg", [0, 45, 90, 135])
def test_the_brightest_angle_sets_the_exposure(tmp_path, brightest_deg):
    bench = small_bench(32, 32)
    bench.show_reference(brightest_deg)
    with bench_rig(bench) as rig:
        rig.rotators["rotator"].home()
        homed_s = bench.stage.worked_s
        CaptureRun(ONE.changed(settle_s=0), tmp_path, unattended=True).run(replace(rig, bench=None))
    means = only_scene(tmp_path).images().mean((0, 1, 3))
    assert means.argmax() == brightest_deg // 45
    assert 0.6 < means.max() < 0.8
    assert bench.stage.worked_s - homed_s <= 5.5 * (4 + brightest_deg // 45) + 1e-6


def test_a_camera_that_rounds_down_keeps_one_exposure_a_colour(tmp_path):
    with bench_rig(small_bench(32, 32, transmissions=(1, 0.5, 0.3))) as rig:
        apply = rig.camera.apply
        rig.camera.apply = lambda wanted: apply(replace(wanted, exposure_s=wanted.exposure_s * 0.99))
        CaptureRun(ONE, tmp_path, unattended=True).run(rig)
    assert len({(plane.colour, plane.exposure_s) for plane in only_scene(tmp_path).record.planes.values()}) == 3


@pytest.mark.parametrize(
    ("faults", "kind"),
    [
        ({"lamp": 2000}, "clipping"),
        ({"lamp": 1e-4}, "underexposure"),
        ({"drift_per_minute": -0.1}, "drift"),
        ({"flicker": 0.03}, "flicker"),
        ({"slip_deg": 45}, "duplicate"),
        ({"wedge_px": 0.6}, "shift"),
        ({"filter_shift_px": (0.8, 0)}, "shift"),
        ({"defocus_px": 2}, "focus"),
    ],
)
def test_each_fault_is_retried_and_then_flagged(tmp_path, faults, kind):
    state = capture(ONE.changed(retries=1), tmp_path, small_bench(320, 240, **faults))
    assert state.phase is CapturePhase.FINISHED, state.activity
    details = only_scene(tmp_path).record.details
    assert (details.flagged, details.attempts) == (True, 2)
    assert kind in details.verdict.kinds


def test_a_fault_that_passes_is_cured_by_the_retry(tmp_path):
    bench = small_bench(flicker=0.05)

    def mend(run, state):
        if state.attempt == 2:
            bench.faults = BenchFaults()

    (outcome,) = capture(ONE.changed(retries=2), tmp_path, bench, mend).stored
    assert (outcome.flagged, outcome.attempts) == (False, 2)


def test_a_wedge_is_corrected_and_its_repeat_is_taken_in_place(tmp_path):
    bench = small_bench(320, 240, wedge_px=0.6)
    state = capture(ONE.changed(correct_shifts=True, scenes=2), tmp_path, bench)
    assert [outcome.flagged for outcome in state.stored] == [False, False]
    for scene in Dataset(tmp_path):
        corrected, original = scene.images(), scene.images(originals=True)
        assert np.std(np.moveaxis(corrected, 2, -1) @ [1, -1, 1, -1]) < np.std(
            np.moveaxis(original, 2, -1) @ [1, -1, 1, -1]
        )
        first, *_, repeat = sorted(scene.record.planes.values(), key=lambda plane: plane.started_s)
        assert repeat.read_stage_deg == first.read_stage_deg


def test_the_operator_retakes_skips_and_accepts(tmp_path):
    follow = answering("capture", "retake", "accept", "skip", "capture", "skip")
    state = capture(ONE.changed(scenes=3), tmp_path, small_bench(64, 48), follow, unattended=False)
    assert [(outcome.scene, outcome.attempts) for outcome in state.stored] == [("scene-001", 2)]
    assert Dataset(tmp_path).remaining == ("scene-002", "scene-003")


def test_a_retake_keeps_the_old_scene_until_a_better_one_is_accepted(tmp_path):
    capture(ONE, tmp_path, small_bench())
    old = only_scene(tmp_path)
    old_images, again = old.images(), {"retake": ["scene-001"]}
    capture(ONE, tmp_path, small_bench(), answering(Decision.CAPTURE, Decision.SKIP), unattended=False, **again)
    assert "earlier one stays" in capture(ONE, tmp_path, small_bench(flicker=0.05), **again).activity
    assert only_scene(tmp_path).record == old.record
    capture(ONE, tmp_path, small_bench(), **again)
    assert only_scene(tmp_path).record.details.started_s > old.record.details.started_s
    assert np.abs(only_scene(tmp_path).images() - old_images).mean() < 0.01


def test_pause_holds_the_rig_and_cancel_ends_the_run(tmp_path):
    bench, paused, worked_s = small_bench(64, 48), threading.Event(), []

    def follow(run, state):
        if state.phase is CapturePhase.CAPTURING and state.scene == "scene-002" and not paused.is_set():
            run.pause()
        elif state.phase is CapturePhase.PAUSED:
            paused.set()
            worked_s.append(bench.worked_s)
            threading.Timer(0.1, lambda: (worked_s.append(bench.worked_s), run.resume())).start()
        elif state.scene == "scene-003" and state.scene_fraction > 0.3:
            run.cancel()

    state = capture(ONE.changed(scenes=4), tmp_path, bench, follow)
    assert worked_s[0] == worked_s[1]
    assert state.phase is CapturePhase.CANCELLED
    assert Dataset(tmp_path).names == ("scene-001", "scene-002")


@pytest.mark.parametrize("device", ["camera", "rotator", "wheel"])
def test_a_pulled_cable_loses_nothing_and_the_run_resumes(tmp_path, device):
    plan, bench = ONE.changed(scenes=3), small_bench(64, 48)

    def pull(run, state):
        if state.scene == "scene-002" and state.scene_fraction > 0.3:
            bench.pull_cable(device)

    state = capture(plan, tmp_path, bench, pull)
    assert state.phase is CapturePhase.FAILED
    assert "cable" in state.activity
    assert "1 of 3 scenes" in state.activity
    assert not list(only_scene(tmp_path).problems())
    bench.plug_in()
    resumed = capture(plan, tmp_path, bench, resume=True)
    assert [outcome.scene for outcome in resumed.stored] == ["scene-002", "scene-003"]
    first, second, _ = (scene.images() for scene in Dataset(tmp_path))
    assert np.abs(first - second).mean() > 0.02


def test_free_space_is_checked_before_and_during(tmp_path, monkeypatch):
    disk, folder, plan = SimpleNamespace(free=1000), tmp_path / "set", ONE.changed(scenes=3)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    assert "too full" in capture(plan, folder, small_bench(64, 48)).activity
    assert not folder.exists()

    def fill(run, state):
        disk.free = 1000 if state.phase is CapturePhase.SAVING else disk.free

    disk.free = 10**9
    state = capture(plan, folder, small_bench(64, 48), fill)
    assert (state.phase, state.scenes_done) == (CapturePhase.FAILED, 1)
    assert "too full" in state.activity
    assert not list(only_scene(folder).problems())


def test_a_disk_that_fills_during_a_save_ends_the_run(tmp_path, monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill(run, state):
        if (state.phase, state.scene) == (CapturePhase.SAVING, "scene-002"):
            monkeypatch.setattr(os, "fsync", refuse)

    state = capture(ONE.changed(scenes=3), tmp_path, small_bench(64, 48), fill)
    assert (state.phase, state.scenes_done) == (CapturePhase.FAILED, 1)
    assert "disk is full" in state.activity
    assert not list(only_scene(tmp_path).problems())


def test_a_dark_slot_that_passes_light_is_refused(tmp_path):
    state = capture(ONE.changed(dark_slot=6), tmp_path, small_bench(64, 48))
    assert "Slot 6 lets light through" in state.activity
    assert not Dataset(tmp_path).names


@pytest.mark.parametrize("leak", [0.005, 0.02, 0.15])
@pytest.mark.parametrize("dark_slot", [5, "none"])
def test_an_even_leak_does_not_pass_for_a_dark(tmp_path, monkeypatch, leak, dark_slot):
    bench = small_bench(32, 32)
    bench.show_reference(30)
    is_covered, response = threading.Event(), bench.response

    def leaky(clock_s):
        is_dark = is_covered.is_set() or bench.wheel.slot(clock_s) == 5
        return np.outer([leak, 0, 0], [1 / 3] * 3) if is_dark else response(clock_s)

    def follow(state):
        if state.activity.startswith("Cover"):
            is_covered.set()
        run.decide(Decision.CAPTURE if state.phase is CapturePhase.WAITING else Decision.ACCEPT)

    monkeypatch.setattr(bench, "response", leaky)
    run = CaptureRun(ONE.changed(dark_slot=dark_slot, settle_s=0), tmp_path, on_change=follow)
    with bench_rig(bench) as rig:
        state = run.run(replace(rig, bench=None))
    assert ("lets light through" if dark_slot == 5 else "Cover the lens fully") in state.activity
    assert not Dataset(tmp_path).names


def test_an_offset_and_hot_pixels_are_no_leak(tmp_path):
    state = capture(ONE, tmp_path, small_bench(dark_offset=0.06, hot_pixels=0.02, lamp=0.3))
    assert state.phase is CapturePhase.FINISHED, state.activity


@pytest.mark.parametrize(
    ("mounting", "stored", "warns"),
    [
        (Mounting(), None, True),
        (Mounting(), Mounting(10.0), True),
        (Mounting(), Mounting(), False),
        (Mounting(10.0), None, False),
    ],
)
def test_a_zero_that_was_never_set_is_warned_of_before_the_first_scene(tmp_path, caplog, mounting, stored, warns):
    run = CaptureRun(
        ONE, tmp_path / "set", on_change=lambda state: state.phase is CapturePhase.WAITING and run.cancel()
    )
    with bench_rig(small_bench(32, 32)) as rig:
        rig.rotators["rotator"].info, rig.rotators["rotator"].mounting = (
            replace(rig.rotators["rotator"].info, simulated=False),
            mounting,
        )
        if stored:
            remember_mounting(rig.rotators["rotator"].info.id, stored)
        state = run.run(rig)
    assert state.phase is CapturePhase.CANCELLED, state.activity
    assert len(state.warnings) == caplog.text.count("turned or mirrored") == warns


def test_scenes_taken_without_a_zero_are_flagged_and_say_why(tmp_path):
    with bench_rig(small_bench(64, 48)) as rig:
        rig.rotators["rotator"].info = replace(rig.rotators["rotator"].info, simulated=False)
        CaptureRun(ONE.changed(retries=2), tmp_path, unattended=True).run(rig)
    details = only_scene(tmp_path).record.details
    assert (details.flagged, details.attempts) == (True, 1)
    assert "turned or mirrored" in details.verdict.faults[0].sentence


@pytest.mark.parametrize("stuck", [None, "polarizer did not turn", "filter did not change"])
def test_a_motor_that_turns_nothing_is_a_fault_on_a_real_rig(tmp_path, monkeypatch, stuck):
    bench = small_bench(96, 72)
    with bench_rig(bench) as rig:
        take = rig.camera.capture
        monkeypatch.setattr(rig.camera, "capture", lambda cancel=None: replace(take(cancel), simulated=False))
        if stuck == "filter did not change":
            respond = bench._response
            monkeypatch.setattr(bench, "_response", lambda polarizer_deg, _: respond(polarizer_deg, 1))
        elif stuck:
            monkeypatch.setattr(bench, "polarizer_deg", lambda *_: 0.0)
        CaptureRun(ONE.changed(darks=False), tmp_path, unattended=True).run(rig)
    sentences = [fault.sentence for fault in only_scene(tmp_path).record.details.verdict.faults]
    assert [stuck in sentence for sentence in sentences] == [True] * bool(stuck)


def test_a_sample_that_clips_in_one_frame_is_white_in_the_mean():
    frames = [RawFrame.from_array(np.full((8, 8), 3000, np.uint16), "mono", white_level=4095) for _ in range(4)]
    frames[2] = replace(frames[2], pixels=np.where(np.eye(8), 4095, frames[2].pixels).astype(np.uint16))
    mean = average(frames).frame
    assert np.array_equal(mean.pixels, np.where(np.eye(8), 4095, 3000))


def test_a_leak_in_one_colour_does_not_pass_for_a_mosaics_dark():
    layout, random = Layout.parse("imx250myr"), np.random.default_rng(0)

    def dark(red):
        counts = random.normal(100, 1, (64, 64)) + red * (layout.colour_indices(64, 64) == 0)
        return RawFrame(counts.round(), layout, 4095.0)

    shot = SimpleNamespace(average=average([dark(0)]))
    engine = SimpleNamespace(exposure_s=0.01, take=lambda step: shot, set_exposure=lambda exposure_s: True)
    assert [gathers_light(dark(red), engine) for red in (0, 12, 100)] == [False, True, True]


def test_darks_can_be_taken_under_a_lens_cap(tmp_path):
    bench = small_bench(dark_offset=0.01)
    follow = answering(Decision.CAPTURE, Decision.CAPTURE, Decision.ACCEPT)
    capture(ONE.changed(dark_slot="none"), tmp_path, bench, follow, unattended=False)
    bench.show_table(1)
    assert_true_within_noise(only_scene(tmp_path), bench)


def test_a_dataset_keeps_one_frame_size(tmp_path):
    capture(ONE, tmp_path, small_bench(64, 48))
    assert "are 64×48" in capture(ONE.changed(scenes=2), tmp_path, small_bench(32, 32), resume=True).activity


@pytest.mark.parametrize("darks", [False, True])
def test_a_polarization_camera_needs_no_motors(tmp_path, darks):
    plan = Plan.of({"kind": "mosaic", "scenes": 2, "darks": darks})
    with simulated_rig(plan, (128, 96)) as rig:
        before = rig.camera.apply(replace(rig.camera.settings(), pixel_format="BayerRG8"))
        state = CaptureRun(plan, tmp_path, unattended=True).run(rig)
        assert rig.camera.settings() == before
        assert "mono camera" in CaptureRun(ONE, tmp_path / "other").run(rig).activity
    assert [outcome.flagged for outcome in state.stored] == [False, False]
    first, second = (scene.raw() for scene in Dataset(tmp_path))
    assert first.pixel_format == "BayerRG12"
    assert 0.58 < first.normalized().max() < 0.8
    assert np.abs(first.normalized() - second.normalized()).mean() > 0.02


def test_the_four_angles_take_half_a_turn_there_and_the_next_scene_comes_back():
    assert quickest_route((0, 45, 90, 135), 0).path_deg == (0, 45, 90, 135, 180)
    assert quickest_route((0, 45, 90, 135), 180).path_deg == (180, 135, 90, 45, 0)
    assert quickest_route((0, 45, 90, 135), 0, wedge=True).path_deg == (0, 45, 90, 135, 0)
    assert path_time_s(quickest_route((170, 0, 10), 10).path_deg) == pytest.approx(2 + 2 + 3)
    assert colour_order((1, 2, 6), 2, lambda start, end: wheel_time_s(start, end, 6, True)) == (1, 0, 2)


def test_routes_visit_every_angle_and_never_wind_up():
    rng = np.random.default_rng(0)
    for _ in range(20):
        angles, at_deg = rng.choice(180, rng.integers(3, 9), replace=False).tolist(), 0.0
        for _ in range(20):
            route = quickest_route(angles, at_deg)
            assert sorted(index for index, _ in route.stops) == list(range(len(angles)))
            assert all((turned - angles[index]) % 180 == 0 for index, turned in route.stops)
            assert np.ptp(route.path_deg) <= 180
            at_deg = route.repeat_deg
            assert abs(at_deg) <= 360


def test_the_forecast_by_hand_and_against_the_disk(tmp_path):
    # Four turns of 5.5 s, eight wheel steps of 1 s, and 13 planes of 0.1 s settling and 4 × 10 ms.
    assert forecast(Plan.of({"exposure_s": 0.01}), 720, 540).duration_s == pytest.approx(50 * (22 + 8 + 13 * 0.14))
    capture(ONE, tmp_path, small_bench())
    used = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    assert 0.8 < used / forecast(ONE, 192, 144).disk_bytes <= 1


def test_resuming_tells_of_another_mounting_or_camera(tmp_path, caplog):
    def resumed(count, mounting, serial_number="1"):
        with bench_rig(small_bench(32, 32)) as rig:
            rig.rotators["rotator"].mounting = mounting
            rig.camera.info = replace(rig.camera.info, serial_number=serial_number)
            state = CaptureRun(ONE.with_scene_count(count), tmp_path, resume=True, unattended=True).run(rig)
        assert state.phase is CapturePhase.FINISHED, state.activity
        return "direction has changed" in state.activity, "another camera" in state.activity

    assert resumed(1, Mounting(10.0, -1)) == (False, False)
    assert resumed(2, Mounting(0.0, 1)) == (True, False)
    assert "changed since scene-001" in caplog.text
    assert resumed(3, Mounting(0.0, 1)) == (False, False)
    assert resumed(4, Mounting(0.0, 1), "2") == (False, True)
