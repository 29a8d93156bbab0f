from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from polarlab.app.cli.main import main
from polarlab.app.workflows.acquire.averaging import average
from polarlab.app.workflows.batch import ExportSettings, run_batch
from polarlab.app.workflows.batch.planning import plan_frame
from polarlab.app.workflows.calibration.check import QuickCheckGuide
from polarlab.app.workflows.calibration.guide import CalibrationGuide
from polarlab.app.workflows.calibration.simulation import quick_camera, set_up
from polarlab.app.workflows.calibration.store import look_up, save_calibration, stored_files
from polarlab.app.workflows.live.saving.snapshot import save_snapshot
from polarlab.drivers.motors import Mounting
from polarlab.drivers.simulated.flawed import FlawedCamera
from polarlab.drivers.simulated.optics import linear_light
from polarlab.drivers.simulated.scene import Scene
from polarlab.processing.calibration import UnfitLightError
from polarlab.processing.core.errors import CancelledError, InputError
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import demosaic
from polarlab.processing.files.export_reading import read_provenance
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.images.products import DEFAULT_PRODUCTS

WIDTH, HEIGHT = 96, 64


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("POLARLAB_HOME", str(tmp_path / "home"))


@pytest.fixture
def camera():
    return quick_camera(WIDTH, HEIGHT)


def walk(guide, camera, steps=99, slip_deg=()):
    slips_deg = iter(slip_deg)
    while guide.step and guide.done < steps:
        set_up(camera.light, guide.step)
        if guide.step.angle_deg is not None:
            camera.light.show("polarizer", guide.step.angle_deg + next(slips_deg, 0))
        guide.measure(camera, camera.light.open_rotator())
    set_up(camera.light, None)
    return guide


@pytest.fixture(scope="module")
def results():
    on_rotator = quick_camera(WIDTH, HEIGHT)
    on_rotator.light.true_mounting = Mounting(2.0)
    by_hand = walk(CalibrationGuide(by_hand=True), quick_camera(WIDTH, HEIGHT), slip_deg=(3, -4, 2, 5, -1, -3))
    return {"rotator": walk(CalibrationGuide(), on_rotator).finish(), "hand": by_hand.finish()}


def mean_frame(scene, count=128):
    camera = FlawedCamera(width=WIDTH, height=HEIGHT, scene=scene, speed_up=1e4)
    return average(camera.capture() for _ in range(count)).frame, camera


def errors(frame, dolp, aop_deg):
    channels = demosaic(frame, method="bilinear").channels.astype(float)

    def of(i0, i45, i90, i135):
        s0, s1, s2 = (i0 + i45 + i90 + i135) / 2, i0 - i90, i45 - i135
        return np.hypot(s1, s2) / s0 - dolp, (np.degrees(np.arctan2(s2, s1)) / 2 - aop_deg + 90) % 180 - 90

    region = [np.abs(each).max() for each in of(*channels.mean((0, 1)))]
    return region, [np.sqrt(np.mean(each**2)) for each in of(*np.moveaxis(channels, 2, 0))]


@pytest.mark.parametrize("way", ["rotator", "hand"])
@pytest.mark.parametrize(("dolp", "aop_deg"), [(1.0, 23.0), (0.6, 101.0), (0.2, 143.0)])
def test_calibration_recovers_light_that_the_sweep_never_saw(results, way, dolp, aop_deg):
    frame, _ = mean_frame(Scene.uniform(WIDTH, HEIGHT, 0.7 * linear_light(aop_deg, dolp)))
    _, pixels_before = errors(frame, dolp, aop_deg)
    (dolp_error, aop_error_deg), pixels = errors(results[way].calibration.apply(frame), dolp, aop_deg)
    assert dolp_error < 0.003
    assert aop_error_deg < 0.1
    assert all(5 * after < before for after, before in zip(pixels, pixels_before, strict=True))


def test_the_fit_finds_the_true_defects_and_reports_the_gain(results, camera):
    calibration, report, truth = results["rotator"].calibration, results["rotator"].report, camera.sensor_truth
    assert np.array_equal(calibration.defects, truth.hot_light > 0)
    assert (calibration.angle_error_deg - truth.angle_error_deg)[~calibration.defects].std() < 0.1
    assert calibration.efficiency.mean() == pytest.approx(99 / 101, abs=0.001)
    assert report.before.pixel_aop_deg > 5 * report.after.pixel_aop_deg
    assert report.after.region_aop_deg < 0.1
    assert "-2.0" in str(report) or "-1.9" in str(report)


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_gain_that_one_angle_shares_leaves_no_false_polarization(camera, by_hand):
    camera.sensor_truth.gain[1::2, 1::2] *= 1.02
    calibration = walk(CalibrationGuide(by_hand=by_hand, frames=8), camera).finish().calibration
    camera.light.show("flat")
    frame = average(camera.capture() for _ in range(16)).frame
    assert errors(frame, 0, 0)[0][0] > 0.008
    assert errors(calibration.apply(frame), 0, 0)[0][0] < 0.001


def test_a_varied_scene_comes_closer_to_what_a_perfect_sensor_sees(results, camera):
    frame, camera = mean_frame(camera.scene.frozen())
    ideal = frame.layout.mosaic(camera.truth(frame))
    corrected = results["rotator"].calibration.apply(frame)
    sound = (ideal < 0.9) & (camera.sensor_truth.hot_light == 0)
    before, after = (np.abs(each.normalized() - ideal)[sound] for each in (frame, corrected))
    assert after.mean() < before.mean() / 3
    assert after.max() < before.max()


@pytest.mark.parametrize(
    ("step", "fault", "value", "words"),
    [
        (0, "cap_leak", 0.1, "leaks"),
        (0, "cap_leak", 0.005, "leaks"),
        (1, "flat_dolp", 0.1, "is polarized"),
        (1, "level", 1.5, "clip"),
        (1, "level", 0.03, "too dim"),
        (2, "true_mounting", Mounting(0.0, -1), "zero and direction"),
    ],
)
def test_unfit_light_is_refused_and_the_step_can_be_repeated(camera, step, fault, value, words):
    guide, settings = walk(CalibrationGuide(frames=2), camera, step), camera.settings()
    sound = getattr(camera.light, fault)
    setattr(camera.light, fault, value)
    with pytest.raises(UnfitLightError, match=words):
        walk(guide, camera)
    assert (guide.done, camera.settings()) == (step, settings)
    setattr(camera.light, fault, sound)
    assert walk(guide, camera).finish().report.improved


def test_a_cancel_or_a_changed_setting_keeps_the_earlier_steps(camera):
    guide, cancel = walk(CalibrationGuide(frames=4), camera, 1), Event()
    with pytest.raises(CancelledError):
        guide.measure(camera, progress=lambda _: cancel.set(), cancel=cancel)
    camera.apply(replace(camera.settings(), gain_db=1.0))
    with pytest.raises(InputError, match="gain changed"):
        walk(guide, camera)
    assert guide.done == 1


@pytest.mark.parametrize(
    ("layout", "gamma", "failed"),
    [
        ("90,45,135,0:RGGB", 1, []),
        ("90,135,45,0:RGGB", 1, ["angle sense"]),
        ("0,135,45,90:RGGB", 1, ["layout"]),
        ("45,90,135,0:RGGB", 1, ["layout"]),
        ("90,45,135,0:RGGB", 0.8, ["linearity"]),
    ],
)
def test_the_quick_check_names_the_fault(camera, layout, gamma, failed):
    check = QuickCheckGuide()
    while check.step:
        set_up(camera.light, check.step)
        frame = camera.capture()
        pixels = frame.normalized().clip(0) ** gamma
        check.feed([replace(frame, pixels=pixels, layout=Layout.parse(layout), black_level=0.0, white_level=1.0)])
    assert [finding.name for finding in check.finish().findings if finding.passed is False] == failed


def test_the_store_keeps_what_it_replaces_and_says_why_nothing_fits(results, camera):
    frame = camera.capture()
    assert "No calibration is stored" in look_up(frame).message
    first = save_calibration(results["hand"].calibration).read_bytes()
    path = save_calibration(results["rotator"].calibration)
    assert stored_files() == [path]
    assert [kept.read_bytes() for kept in (path.parent / "previous").iterdir()] == [first]
    assert look_up(frame.cropped(Region(5, 3, 20, 20))).calibration.name == results["rotator"].calibration.name
    assert look_up(replace(frame, serial_number="other")).calibration is None
    assert "gain" in look_up(replace(frame, gain_db=6.0)).message
    path.write_bytes(first[:100])
    assert look_up(frame).refused


def test_convert_names_the_calibration_and_knows_work_made_without_it(results, camera, tmp_path, capsys):
    calibration, frame = results["rotator"].calibration, camera.capture()
    write_raw_tiff(tmp_path / "a.tif", frame)
    write_raw_tiff(tmp_path / "b.tif", replace(frame, gain_db=6.0))

    def convert(name, *more):
        arguments = ["convert", str(tmp_path / name), "-o", str(tmp_path / "out"), "--method", "bilinear"]
        return main([*arguments, "--products", "raw,dolp", *more]), capsys.readouterr().err

    assert convert("a.tif")[0] == 0
    stored = save_calibration(calibration)
    assert "other settings (calibration)" in convert("a.tif")[1]
    assert "Skipped" in convert("a.tif", "--calibration", "none")[1]
    assert calibration.name in convert("a.tif", "--overwrite")[1]
    assert read_provenance(tmp_path / "out/a.npz").calibration == calibration.name
    with np.load(tmp_path / "out/a.npz") as arrays:
        assert np.array_equal(arrays["raw"], frame.pixels)
        assert np.allclose(arrays["dolp"], demosaic(calibration.apply(frame), method="bilinear").dolp, equal_nan=True)
    status, said = convert("b.tif", "--calibration", str(stored))
    assert (status, "does not fit" in said) == (1, True)
    status, said = convert("b.tif")
    assert (status, "Warning" in said, "gain" in said) == (0, True, True)
    assert read_provenance(tmp_path / "out/b.npz").calibration is None


def test_snapshots_and_single_frames_use_the_stored_calibration(results, camera, tmp_path):
    calibration, frame = results["hand"].calibration, camera.capture()
    save_calibration(calibration)
    raw_path = save_snapshot(frame, tmp_path, products=DEFAULT_PRODUCTS, method="bilinear")
    assert read_provenance(raw_path.with_suffix(".npz")).calibration == calibration.name
    for name, item in (("plain", frame), ("corrected", calibration.apply(frame))):
        run_batch(plan_frame(item, tmp_path, name, ExportSettings(method="bilinear")))
        assert read_provenance(tmp_path / f"{name}.npz").calibration == calibration.name


def test_the_commands_run_simulated_and_from_files(camera, tmp_path, capsys):
    assert main(["calibrate", "check", "--simulate"]) == 0
    assert main(["calibrate", "camera", "--simulate", "--frames", "2"]) == 0
    assert stored_files() == []
    for name, light in {"Dark": ("cap",), **{f"{at}": ("polarizer", at) for at in range(0, 180, 30)}}.items():
        camera.light.show(*light)
        write_raw_tiff(tmp_path / "frames" / f"{name}.tif", camera.capture())
    assert main(["calibrate", "camera", "--from", str(tmp_path / "frames")]) == 0
    assert "polarizer at 90°" in capsys.readouterr().out
    assert main(["calibrate", "list"]) == 0
    assert "SIM-FLAWED" in capsys.readouterr().out
