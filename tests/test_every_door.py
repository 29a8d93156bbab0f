"""One clipped, calibrated frame with a black level gives one answer, whichever way it is opened."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from gui.conftest import idle, launch  # noqa: F401 - fixtures

from polarlab.app.cli.main import main
from polarlab.app.gui.workspaces.export.dialog import ExportDialog
from polarlab.app.gui.workspaces.measure.workspace import MeasureWorkspace
from polarlab.app.gui.workspaces.meta.workspace import MetaWorkspace
from polarlab.app.workflows.calibration.store import save_calibration
from polarlab.app.workflows.live.saving.snapshot import save_snapshot
from polarlab.processing import Invalid, demosaic
from polarlab.processing.files.dataset.format import PlaneDetails
from polarlab.processing.files.dataset.scene import CapturedPlane, CapturedScene
from polarlab.processing.files.dataset.writer import DatasetWriter
from polarlab.processing.files.export_reading import read_export, read_provenance
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.files.inputs import open_input
from polarlab.processing.files.plan import Plan
from polarlab.processing.images.formats import FORMATS, numeric_formats
from polarlab.processing.images.products import DEFAULT_PRODUCTS
from polarlab.processing.measuring import Rectangle, measure_region
from polarlab.processing.metaoptics.scenes.converting import scene_of
from support.datasets import DETAILS
from support.flawed_sensor import FlawedSensor
from support.measure import draw, show_all_colours

DOLP, AOP_DEG = 0.5, 30
SOUND, GLINT = (4, 8, 32, 48), (88, 24, 16, 16)


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """Uncalibrated, the sensor's unreported black takes a tenth from the DoLP. The glint clips two angles."""
    sensor, folder = FlawedSensor("imx250myr", (64, 128)), tmp_path_factory.mktemp("doors")
    s0 = np.full(sensor.shape, 0.2)
    s0[16:48, 80:112] = 1.8
    frame, calibration = sensor.frame(s0, DOLP, AOP_DEG), sensor.calibration()
    write_raw_tiff(folder / "frame.tif", frame)
    calibration.save(folder / "calibration.npz")
    image = demosaic(frame, method="wiener", calibration=calibration)
    return SimpleNamespace(
        sensor=sensor,
        frame=frame,
        calibration=calibration,
        path=folder / "frame.tif",
        calibrated=("--calibration", folder / "calibration.npz"),
        image=image,
        answer=measure_region(image, Rectangle(*SOUND)),
    )


@pytest.fixture
def run(capsys):
    def run_command(*words):
        status, said = main(list(map(str, words))), capsys.readouterr()
        assert status == 0, said.err
        return said.out

    return run_command


def assert_measures_alike(run, case, path, *options, within=1e-6):
    regions = [word for region in (SOUND, GLINT) for word in ("--roi", ",".join(map(str, region)))]
    sound, glint = json.loads(run("measure", path, *regions, "--json", *options))
    assert sound["dolp"] == pytest.approx(case.answer.dolp, abs=within)
    assert sound["s0"] == pytest.approx(case.answer.s0, abs=within)
    assert sound["aop"] == pytest.approx(case.answer.aop, abs=100 * within)
    assert sound["provenance"]["calibration"] == case.calibration.name
    assert sound["marks"] == [""] * 3
    assert all("clipped" in marks for marks in glint["marks"])


def assert_holds_the_image(case, path, within=1e-6):
    with open_input(path) as (image,):
        np.testing.assert_allclose(image.dolp, case.image.dolp, atol=within)
        np.testing.assert_array_equal(image.validity, case.image.validity)
    provenance = read_provenance(path)
    assert (provenance.method, provenance.calibration) == ("wiener", case.calibration.name)


def test_python_and_measure_give_the_true_light(run, case):
    assert case.answer.dolp == pytest.approx(DOLP, abs=0.004)
    assert case.answer.aop == pytest.approx(AOP_DEG, abs=0.3)
    assert (measure_region(case.frame, Rectangle(*SOUND)).dolp < 0.47).all()
    assert (measure_region(case.image, Rectangle(*GLINT)).marks & Invalid.CLIPPED).all()
    assert_measures_alike(run, case, case.path, *case.calibrated)


@pytest.mark.parametrize("products", ["raw,stokes", "stokes", "channels"])
@pytest.mark.parametrize("kind", numeric_formats())
def test_every_export_reopened(run, case, tmp_path, kind, products):
    options = ("--method", "wiener", "--format", kind, "--products", products)
    run("convert", case.path, "-o", tmp_path, *case.calibrated, *options)
    path, rounding = tmp_path / f"frame{FORMATS[kind].suffix}", 2e-3 if kind == "png16" else 1e-6
    # Without the mosaic, the region is measured on computed pixels.
    assert_measures_alike(run, case, path, within=rounding if "raw" in products else 2e-3)
    assert_holds_the_image(case, path, rounding)
    run("convert", path, "-o", tmp_path / "again")
    assert_holds_the_image(case, tmp_path / "again" / "frame.npz", rounding)


def test_an_export_changes_only_in_what_is_asked(run, case, tmp_path):
    run("convert", case.path, "-o", tmp_path, *case.calibrated, "--method", "wiener", "--products", "raw,dolp")
    assert_measures_alike(run, case, export := tmp_path / "frame.npz")
    run("convert", export, "-o", tmp_path / "kept", "--products", "raw,stokes")
    assert_holds_the_image(case, export := tmp_path / "kept" / "frame.npz")
    assert read_export(export).method == "wiener"
    np.testing.assert_array_equal(read_export(export, prefer_raw=True).pixels, case.frame.pixels)

    run("convert", export, "-o", tmp_path / "bilinear", "--method", "bilinear")
    expected = demosaic(case.frame, method="bilinear", calibration=case.calibration)
    np.testing.assert_array_equal(read_export(tmp_path / "bilinear" / "frame.npz").channels, expected.channels)
    run("convert", export, "-o", tmp_path / "plain", "--calibration", "none")
    expected = demosaic(case.frame, method="wiener")
    np.testing.assert_array_equal(read_export(tmp_path / "plain" / "frame.npz").channels, expected.channels)
    assert_measures_alike(run, case, export, *case.calibrated)


def test_a_calibration_stored_later_does_not_change_an_export(run, case, tmp_path):
    run("convert", case.path, "-o", tmp_path, "--method", "wiener", "--products", "raw,stokes")
    before = run("measure", tmp_path / "frame.npz", "--roi", "4,8,32,48")
    save_calibration(case.calibration)
    assert run("measure", tmp_path / "frame.npz", "--roi", "4,8,32,48") == before


def test_a_snapshot_and_a_dataset_with_its_own_dark(run, case, tmp_path):
    save_calibration(case.calibration)
    snapshot = save_snapshot(case.frame, tmp_path, products=DEFAULT_PRODUCTS, method="wiener")
    assert_measures_alike(run, case, snapshot)
    assert_holds_the_image(case, snapshot.with_suffix(".npz"))

    planes = {"mosaic": case.frame, "dark": case.sensor.frame()}
    with DatasetWriter(tmp_path / "set", Plan.of({"kind": "mosaic", "scenes": ["cup"]})) as writer:
        writer.add("cup", CapturedScene(DETAILS, [CapturedPlane(v, PlaneDetails(role=k)) for k, v in planes.items()]))
    run("convert", tmp_path / "set", "-o", tmp_path / "raw", "--products", "raw")
    with open_input(tmp_path / "set") as (frame,):
        write_raw_tiff(tmp_path / "copy.tif", frame)
    for path in ("set", "set/cup/mosaic.tif", "raw/set/cup.npz", "copy.tif"):
        assert_measures_alike(run, case, tmp_path / path, within=2e-3)


def test_the_metasurface_takes_the_scene_of_the_export(run, case, tmp_path):
    save_calibration(case.calibration)
    run("convert", case.path, "-o", tmp_path)
    truths = []
    for name, path in {"frame": case.path, "export": tmp_path / "frame.npz"}.items():
        run("meta", "simulate", path, "-o", tmp_path / name)
        with np.load(tmp_path / name / "truth.npz") as arrays:
            truths.append(arrays["stokes"])
    np.testing.assert_allclose(*truths, atol=1e-5)


def test_the_window(idle, run, case, tmp_path):  # noqa: F811
    def visit(kind):
        page = idle.window.workspace(kind)
        page.handed_over.emit(page.title, [])
        return page

    def assert_shows_alike(path):
        before = (page := visit(MeasureWorkspace)).answer
        idle.live.sources.open_paths([path])
        idle.wait(lambda: idle.state.shown and idle.state.shown.path == path)
        idle.wait(lambda: page.is_filled and page.answer is not before)
        for x, y, width, height in (SOUND, GLINT):
            draw(idle, page, x, y, x + width, y + height)
        show_all_colours(idle, page)
        table = page.table
        cells = [[table.item(row, at).text() for at in range(table.columnCount())] for row in range(table.rowCount())]
        column = [table.horizontalHeaderItem(at).text() for at in range(table.columnCount())].index("DoLP")
        assert [float(row[column].split()[0]) for row in cells[:3]] == pytest.approx(case.answer.dolp, abs=1e-4)
        assert ["clipped" in " ".join(row) for row in cells] == [False] * 3 + [True] * 3

    idle.live.calibration.choose(case.calibrated[1])
    idle.choose(idle.live.method_box, "Wiener")
    assert_shows_alike(case.path)

    page = visit(MetaWorkspace)
    idle.wait(lambda: page.is_filled and page.answer.outcome and not page.answer.outcome.knows_s3)
    scene = page.answer.outcome.scene
    exported = demosaic(case.frame, calibration=case.calibration)
    np.testing.assert_allclose(scene, scene_of(replace(exported, frame=None), scene.shape[-1], len(scene)), atol=1e-5)

    visit(type(idle.live))
    idle.wait_until_filled()
    idle.press("Ctrl+E")
    dialog = idle.dialog(ExportDialog)
    dialog.form.destination.box.setText(str(tmp_path))
    idle.click(dialog.form.product_boxes["raw"])
    idle.click(dialog.accept_button)
    idle.wait((tmp_path / "frame.npz").exists)
    assert_holds_the_image(case, tmp_path / "frame.npz")

    idle.live.calibration.choose(case.calibrated[1], is_on=False)
    assert_shows_alike(tmp_path / "frame.npz")
    visit(type(idle.live))
    idle.canvas.clicked.emit(20, 30, None)
    idle.wait(lambda: idle.state.probe and (idle.state.probe.x, idle.state.probe.y) == (20, 30))
    assert [each.dolp for each in idle.state.probe.colours] == pytest.approx(case.image.dolp[30, 20], abs=1e-5)
