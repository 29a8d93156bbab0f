"""HDR, full Stokes and Mueller datasets, against the simulated bench's own truth."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import polarlab
from polarlab.app.workflows.acquire.hand import HandRotator
from polarlab.app.workflows.acquire.kinds import KINDS, kind_for
from polarlab.app.workflows.acquire.rig import CAMERA_PLATE
from polarlab.app.workflows.acquire.route import quickest_order
from polarlab.app.workflows.capture import reference
from polarlab.app.workflows.capture.estimate import forecast
from polarlab.app.workflows.capture.run import CaptureRun
from polarlab.app.workflows.capture.simulation import plate_rig, simulated_rig
from polarlab.app.workflows.capture.state import CapturePhase, Decision
from polarlab.app.workflows.datasets.browse import list_dataset, mueller_of
from polarlab.app.workflows.datasets.export import DatasetExportSettings, export_dataset
from polarlab.app.workflows.library.verify import verify
from polarlab.drivers.simulated.faults import BenchFaults
from polarlab.drivers.simulated.plates.bench import PlateBench
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.dataset.reader import Dataset
from polarlab.processing.files.plan import Plan
from polarlab.processing.metaoptics.scenes.files import open_sources

SIZE = 64, 48
QUICK = {"scenes": ["sample"], "retries": 0, "frames": 1}
GREEN = {"camera": "mono", "filters": [{"name": "G", "slot": 2}]}
STOKES, MUELLER = Plan.of(QUICK | {"kind": "stokes"}), Plan.of(QUICK | {"kind": "mueller"})
MONO_STOKES, MONO_MUELLER = STOKES.changed(**GREEN), MUELLER.changed(positions=20, **GREEN)

# A quarter-wave plate at 45° that passes 80%, written out from the conventions.
PLATE = 0.8 * np.array([[1, 0, 0, 0], [0, 0, 0, -1], [0, 0, 1, 0], [0, 1, 0, 0]])
LIGHT = np.array([1, 0.3, -0.4, 0.6])


class EvenBench(PlateBench):
    """Its sample is `PLATE`, or without a generator one that gives `LIGHT` under any lamp."""

    transmission = 1.0

    def set_out(self, number, words=()):
        super().set_out(0)
        if number:
            self.sample = self.transmission * (PLATE if self.generator else np.outer(LIGHT, [0.5, 0, 0, 0]))


def bench_for(plan, bench=EvenBench):
    return bench(
        *SIZE, layout="mono" if plan.camera == "mono" else "imx250myr", generator=plan.kind == "mueller", speed_up=5000
    )


def capture(plan, folder, bench, follow=lambda run, state: None, change=lambda rig: rig, **options):
    run = CaptureRun(plan, folder, on_change=lambda state: follow(run, state), **{"unattended": True} | options)
    with plate_rig(bench) as rig:
        return run.run(change(rig))


def normalized_stokes(image):
    means = np.array([each.mean((0, 1)) for each in (image.s0, image.s1, image.s2, image.s3)])
    return (means / means[0]).T


def matrices(folder):
    return mueller_of(list_dataset(folder).entries[0]).mueller.mean((0, 1))


def assert_sound(state, plan, folder):
    assert state.phase is CapturePhase.FINISHED, state.activity
    assert [finding.sentence for outcome in state.stored for finding in outcome.verdict.faults] == []
    assert (state.scenes_done, verify(folder).problems, verify(folder).notes) == (1, (), ())
    assert sum(path.stat().st_size for path in folder.rglob("*.*")) < forecast(plan, *SIZE).disk_bytes


def test_each_plan_has_one_kind():
    assert [kind_for(Plan.of(kind.plan_values)) for kind in KINDS.values()] == list(KINDS.values())


def test_plates_take_the_short_way_round():
    angles_deg = [0, 80, 20, 140, 60, 160, 40, 120, 100]
    order = quickest_order([(each, each) for each in angles_deg])
    trip_deg = [angles_deg[index] for index in (*order, 0)]
    assert (order[0], sorted(order)) == (0, list(range(9)))
    assert np.abs(np.diff(trip_deg)).sum() == 2 * 160


@pytest.mark.parametrize(
    "plan", [STOKES, STOKES.changed(calibrate=False), STOKES.changed(camera="mono"), MONO_STOKES.changed(hdr=True)]
)
def test_stokes_values_are_true_through_a_wrong_plate(tmp_path, plan):
    assert_sound(capture(plan, tmp_path, bench_for(plan)), plan, tmp_path)
    with polarlab.open(tmp_path) as scenes:
        (image,) = scenes
    assert image.simulated
    assert np.abs(normalized_stokes(image) - LIGHT).max() < 0.01


@pytest.mark.parametrize(("plan", "transmission"), [(MUELLER, 1), (MUELLER.changed(camera="mono", positions=20), 0.05)])
def test_mueller_matrices_are_true_through_wrong_plates(tmp_path, plan, transmission):
    bench = bench_for(plan)
    bench.transmission = transmission
    assert_sound(capture(plan, tmp_path, bench), plan, tmp_path)
    assert np.abs(matrices(tmp_path) / transmission - PLATE).max() < 0.015


def test_a_resumed_run_uses_the_stored_air_until_it_is_old(tmp_path, monkeypatch):
    def skip_the_sample(run, state):
        if state.phase is CapturePhase.WAITING:
            run.decide(Decision.CAPTURE if state.scene == "air" else Decision.SKIP)
        elif state.phase is CapturePhase.REVIEWING:
            run.decide(Decision.ACCEPT)

    plan, bench = MONO_MUELLER, bench_for(MONO_MUELLER)
    state = capture(plan, tmp_path, bench, skip_the_sample, unattended=False)
    assert ([each.scene for each in state.stored], state.scenes_done) == (["air"], 0)
    assert [each.scene for each in capture(plan, tmp_path, bench, resume=True).stored] == ["sample"]
    assert np.abs(matrices(tmp_path) - PLATE).max() < 0.015

    bench.faults = BenchFaults(lamp=0.7)
    monkeypatch.setattr(reference, "MAX_AIR_AGE_S", 0.0)
    state = capture(plan, tmp_path, bench, retake=["sample"])
    assert [each.scene for each in state.stored] == ["air", "sample"], state.activity
    assert np.abs(matrices(tmp_path) - PLATE).max() < 0.015


def test_a_sample_is_not_taken_for_air(tmp_path):
    bench = bench_for(MUELLER, PlateBench)
    bench.sample, bench.set_out = PLATE, lambda *_: None
    state = capture(MUELLER, tmp_path, bench)
    assert state.phase is CapturePhase.FAILED
    assert "air" in state.activity
    assert Dataset(tmp_path).stored_names == ()


def test_verify_misses_neither_the_reference_nor_its_loss(tmp_path):
    capture(MONO_STOKES, tmp_path, bench := bench_for(MONO_STOKES))
    (tmp_path / "reference/raw/G_45.tif").write_bytes(b"")
    assert "G_45.tif is damaged" in verify(tmp_path).problems[0]
    shutil.rmtree(tmp_path / "reference")
    assert "reference is missing" in verify(tmp_path).problems[0]
    capture(MONO_STOKES, tmp_path, bench, resume=True)
    assert verify(tmp_path).whole


def held(plate, angle_deg):
    return lambda bench: setattr(getattr(bench, plate), "held_deg", angle_deg)


def faulty(**faults):
    return lambda bench: setattr(bench, "faults", BenchFaults(**faults))


@pytest.mark.parametrize(
    ("plan", "spoil", "kinds"),
    [
        (MONO_STOKES, held("camera_plate", 20.0), {"duplicate"}),
        (STOKES, held("camera_plate", 20.0), {"inconsistent"}),
        (STOKES, faulty(slip_deg=22.5), {"duplicate"}),
        (MONO_STOKES, faulty(drift_per_minute=0.1), {"drift"}),
        (STOKES.changed(exposure_s=0.005), faulty(lamp=20), {"clipping"}),
        (MONO_MUELLER, held("light_plate", 20.0), {"duplicate"}),
        (MONO_MUELLER, held("camera_plate", 20.0), {"duplicate"}),
    ],
)
def test_a_fault_after_the_calibration_is_named(tmp_path, plan, spoil, kinds):
    bench, spoiled = bench_for(plan), []

    def follow(run, state):
        if state.scene == "sample" and not spoiled:
            spoiled.append(spoil(bench))

    state = capture(plan, tmp_path, bench, follow)
    assert kinds <= set(state.review.verdict.kinds), state.review.verdict
    assert state.review.refused or state.stored[-1].flagged


@pytest.mark.parametrize(
    ("plan", "shift_px"), [(MONO_STOKES, 0), (MONO_MUELLER.changed(hdr=True), 0), (MONO_MUELLER, 3), (MONO_STOKES, 3)]
)
def test_motion_is_told_from_still_edges(tmp_path, plan, shift_px):
    bench, moved = bench_for(plan, PlateBench), []

    def nudge(run, state):
        if state.scene == "sample" and 0.5 < state.scene_fraction < 0.8 and not moved:
            moved.append(True)
            bench.sample = np.roll(bench.sample, shift_px, 1)

    verdict = capture(plan, tmp_path, bench, nudge).review.verdict
    assert "motion" in verdict.kinds if shift_px else verdict.passed, verdict


def test_a_plate_is_turned_by_hand(tmp_path):
    bench, asked = bench_for(STOKES), []

    def operator(run, state):
        if state.turns:
            asked.append(state.activity)
            bench.camera_plate.held_deg = state.turns[CAMERA_PLATE]
        run.decide({CapturePhase.WAITING: Decision.CAPTURE}.get(state.phase, Decision.ACCEPT))

    def by_hand(rig):
        return replace(rig, rotators={CAMERA_PLATE: HandRotator(CAMERA_PLATE)})

    assert "by hand. Attend" in capture(STOKES, tmp_path, bench, change=by_hand).activity
    assert_sound(capture(STOKES, tmp_path, bench, operator, by_hand, unattended=False), STOKES, tmp_path)
    assert (len(asked), asked[0]) == (2 * 9, "Turn the camera's plate to 0°")
    assert np.abs(normalized_stokes(Dataset(tmp_path).scene("sample").image()) - LIGHT).max() < 0.01


def test_a_stokes_dataset_and_its_export_give_a_metasurface_their_s3(tmp_path):
    folder, output = tmp_path / "set", tmp_path / "export"
    capture(STOKES, folder, bench_for(STOKES))
    export_dataset(DatasetExportSettings(folder, output, "results"))
    assert verify(output).whole
    for path in (folder, output, output / "results"):
        sources = open_sources(path)
        means = sources.images[0].load().mean((2, 3))
        assert sources.knows_s3
        assert np.abs(means / means[:, :1] - LIGHT).max() < 0.01
    with pytest.raises(InputError, match="no ground truth for demosaicing"):
        export_dataset(DatasetExportSettings(folder, tmp_path / "mat", "tokyo"))


def test_a_mono_camera_s_stokes_values_are_ground_truth(tmp_path):
    capture(MONO_STOKES, folder := tmp_path / "set", bench_for(MONO_STOKES))
    assert list_dataset(folder).has_truth
    assert "no place for S3" in export_dataset(DatasetExportSettings(folder, tmp_path / "mat", "tokyo")).notes[-1]


def test_mueller_matrices_are_no_ground_truth(tmp_path):
    folder = tmp_path / "set"
    capture(MONO_MUELLER, folder, bench_for(MONO_MUELLER))
    assert not list_dataset(folder).has_truth
    with pytest.raises(InputError, match="format results"):
        export_dataset(DatasetExportSettings(folder, tmp_path / "mat", "tokyo"))
    (file,) = export_dataset(DatasetExportSettings(folder, tmp_path / "export", "results")).files
    assert file.read_bytes() == (folder / "sample/mueller.npz").read_bytes()


@pytest.mark.parametrize("values", [{}, {"darks": True}])
def test_a_bracket_is_stored_merged_and_whole(tmp_path, values):
    plan = Plan.of(QUICK | {"kind": "hdr"} | values)
    with simulated_rig(plan, SIZE, 5000) as rig:
        state = CaptureRun(plan, tmp_path, unattended=True).run(rig)
    assert state.stored[0].verdict.passed, state.stored[0].verdict
    scene = Dataset(tmp_path).scene("sample")
    mosaic, exposures_s = scene.mosaic(), scene.record.planes["mosaic.tif"].merged_s
    assert mosaic.exposure_range > 1000
    assert np.array_equal(mosaic.pixels, state.review.mosaic.pixels)
    assert [scene.raw(f"raw/exposure-{k + 1}.tif").exposure_s for k in range(len(exposures_s))] == list(exposures_s)
