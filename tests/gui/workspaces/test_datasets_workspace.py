import csv
import json
import multiprocessing

import cv2
import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest

from polarlab.app.gui.base import task
from polarlab.app.gui.workspaces.datasets.angles import AnglesDialog
from polarlab.app.gui.workspaces.datasets.workspace import DatasetsWorkspace
from polarlab.app.workflows.datasets.evaluate import EvaluateSettings, evaluate
from polarlab.app.workflows.datasets.selection import SceneSelection
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.checks import Finding, Verdict
from polarlab.processing.files.dataset.reader import Dataset
from polarlab.processing.files.dataset.scene import CapturedScene
from polarlab.processing.files.dataset.writer import DatasetWriter
from polarlab.processing.files.plan import Plan
from polarlab.processing.learning.scenes import generate_scenes
from support.datasets import DETAILS
from support.questions import answer
from support.window import LEFT

DRIFT = Finding(kind="drift", severity="fault", sentence="The lamp drifted by <b>4%</b>.", planes=((1, 2),))


@pytest.fixture(scope="module")
def truths():
    return [scene[:64, :80].clip(0, 0.99) for scene in generate_scenes(3, 1)]


@pytest.fixture
def folder(tmp_path, truths):
    flagged = DETAILS.model_copy(update={"verdict": Verdict(findings=(DRIFT,)), "flagged": True})
    with DatasetWriter(tmp_path / "данные", Plan.of({"scenes": ("cup", "leaf", "lamp", "later")})) as writer:
        for name, truth, details in zip(("cup", "leaf", "lamp"), truths, (DETAILS, DETAILS, flagged), strict=True):
            writer.add(name, CapturedScene(details, (), truth))
    return writer.folder


@pytest.fixture
def space(idle):
    return idle.window.workspace(DatasetsWorkspace)


@pytest.fixture
def opened(idle, space, folder):
    idle.drop(folder)
    idle.wait(lambda: space.scene.viewer.shows_scene)
    return space


def pick(space, row):
    scenes = space.scene_list
    QTest.mouseClick(scenes.viewport(), LEFT, pos=scenes.visualItemRect(scenes.item(row)).center())


def go_to(space, page):
    bar = space.pages.tabBar()
    QTest.mouseClick(bar, LEFT, pos=bar.tabRect(space.pages.indexOf(page)).center())


def run(operator, space, page):
    go_to(space, page)
    operator.click(page.start_button)
    operator.wait(lambda: page.job is None and not operator.window.services.jobs.running)
    assert not operator.window.banner.isVisible(), operator.window.banner.message.text()


def test_the_empty_workspace_says_what_to_do(idle, space, folder):
    idle.press("Alt+5")
    assert "Click Open" in space.scene.viewer.canvas.notice
    assert not space.train.start_button.isEnabled()
    assert all("Click Open" in view.notice for view in (space.train.picture, space.verify.report))
    space.open_action.trigger()
    idle.pick_file(folder)
    idle.wait(lambda: space.listing)
    assert "Click Train" in space.train.picture.notice
    assert space.summary.text() == "данные · 3 scenes, 1 flagged, 1 still to capture"
    idle.wait(lambda: space.summary.width() >= space.summary.sizeHint().width())


def test_a_dropped_dataset_shows_planes_products_and_reasons(idle, opened, truths):
    assert opened.isVisible()
    assert opened.simulated_badge.isVisible()
    assert idle.window.size().toTuple() == (1366, 700)
    pick(opened, 2)
    idle.wait(lambda: opened.scene.viewer.shows_scene)
    viewer = opened.scene.viewer
    tiles = viewer.canvas.tiles.values()
    assert [tile.product.title for tile in tiles][12:15] == ["S0", "DoLP", "AoP"]
    assert [tile.product.title for tile in tiles if tile.is_suspect] == ["45° B"]
    for key, title in ((Qt.Key.Key_Return, "45° B"), (Qt.Key.Key_Right, "90° B"), (Qt.Key.Key_Up, "90° G")):
        QTest.keyClick(viewer.canvas, key)
        assert [product.title for product in viewer.canvas.tile_rects] == [title]
    QTest.keyClick(viewer.canvas, Qt.Key.Key_Escape)
    assert len(viewer.canvas.tile_rects) == 16
    idle.choose(viewer.view_bar.product_box, "Glare-free")
    viewer.probe.pin(30, 20)
    idle.wait(lambda: viewer.is_filled and viewer.live_state.probe.x == 30)
    assert [product.name for product in viewer.canvas.tiles] == ["glare-free"]
    assert viewer.live_state.probe.colours[2].channels == pytest.approx(truths[2][20, 30, :, 2], abs=1e-4)
    assert opened.scene_list.item(2).text() == "lamp\nFlagged: drift"
    assert opened.scene.reasons.text() == DRIFT.sentence
    assert opened.scene.reasons.textFormat() is Qt.TextFormat.PlainText


def test_tags_and_notes_stay_with_their_scene_even_on_closing_at_once(idle, opened, folder):
    idle.type_into(opened.scene.tags_box, "test,  shiny , test")
    pick(opened, 1)
    QTest.keyClicks(opened.scene.notes_box, "<i>wet</i>")
    idle.window.close()
    idle.wait(idle.window.isHidden)
    stored = [(scene.record.tags, scene.record.notes) for scene in Dataset(folder)]
    assert stored == [(("test", "shiny"), ""), ((), "<i>wet</i>"), ((), "")]


def test_notes_that_cannot_be_saved_are_kept(idle, opened, folder):
    with DatasetWriter(folder):
        QTest.keyClicks(opened.scene.notes_box, "dusty")
        idle.wait(opened.scene.retry_button.isVisible)
        before = opened.listing
        opened.reload_action.trigger()
        idle.wait(lambda: opened.listing is not before)
        assert opened.scene.notes_box.toPlainText() == "dusty"
        assert "not saved" in opened.losses_on_closing()[0]
    idle.click(opened.scene.retry_button)
    idle.wait(lambda: not opened.annotations.unsaved)
    assert Dataset(folder).scene("cup").record.notes == "dusty"


def test_damage_is_named(idle, opened, folder):
    run(idle, opened, opened.verify)
    assert opened.verify.controls.message.text() == "данные is whole."
    (folder / "leaf" / "45.png").write_bytes(b"")
    run(idle, opened, opened.verify)
    assert opened.verify.controls.message.text() == "данные is not whole."
    assert "45.png" in opened.verify.report.toPlainText()
    pick(opened, 1)
    idle.wait(lambda: "45.png is damaged" in opened.scene.viewer.canvas.notice)


def test_a_trained_model_is_scored_and_goes_to_the_live_view(idle, opened):
    go_to(opened, opened.train)
    idle.type_into(opened.train.patches_box, "1000")
    idle.type_into(opened.train.rounds_box, "1")
    run(idle, opened, opened.train)
    assert not opened.train.picture.image.isNull()
    assert "2 scenes of данные" in opened.train.controls.message.text()
    run(idle, opened, opened.evaluate)
    assert "admm (данные-model.npz) was trained on 2 of the 2" in opened.evaluate.caution.text()
    go_to(opened, opened.train)
    idle.click(opened.train.use_button)
    idle.wait(lambda: idle.live.view.model)
    assert idle.live.isVisible()
    assert idle.live.view.model.path == default_output_folder() / "данные-model.npz"


def test_cancelled_training_asks_once_it_has_run_long_and_leaves_nothing(idle, opened, monkeypatch):
    monkeypatch.setattr(task, "_WORTH_ASKING_S", 0)
    go_to(opened, opened.train)
    idle.click(opened.train.start_button)
    idle.wait(multiprocessing.active_children)
    assert opened.losses_on_closing() == ["Training on данные will end. It cannot be resumed."]
    idle.click(opened.train.controls.cancel_button)
    assert not opened.train.job.cancel.is_set()
    answer(idle, "End it")
    idle.wait(opened.train.start_button.isEnabled)
    assert opened.train.controls.message.text() == "Cancelled."
    assert not multiprocessing.active_children()
    assert not list(default_output_folder().iterdir())


def test_scores_follow_fresh_tags_and_are_saved(idle, opened, folder, tmp_path):
    page = opened.evaluate
    idle.type_into(opened.scene.tags_box, "test")
    go_to(opened, page)
    idle.click(page.method_boxes["admm"])
    idle.click(page.method_boxes["neural"])
    idle.choose(page.gain_box, "Noise of 12 dB of gain")
    run(idle, opened, page)
    expected = evaluate(EvaluateSettings(folder, ("bilinear", "wiener"), gain_db=12)).results
    lines = [page.table.topLevelItem(index) for index in range(page.table.topLevelItemCount())]
    assert [(line.text(0), line.text(1)) for line in lines] == [(r.label, f"{r.mean.psnr_db:.2f}") for r in expected]
    assert [lines[0].child(index).text(0) for index in range(lines[0].childCount())] == ["cup"]
    assert not page.picture.image.isNull()
    crops = page.picture.image
    page.picture.show_image(QImage())
    page.table.setCurrentItem(lines[0].child(0))
    assert page.picture.image == crops
    for kind in ("csv", "json"):
        idle.click(page.save_buttons[kind])
        idle.pick_file(tmp_path / "scores")
        idle.wait((tmp_path / f"scores.{kind}").exists)
    rows = list(csv.reader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines()))
    assert float(rows[1][4]) == pytest.approx(expected[0].mean.psnr_db)
    assert json.loads((tmp_path / "scores.json").read_bytes())["scenes"] == ["cup"]


@pytest.mark.parametrize("kind", ["Tokyo Tech MAT", "KAUST MAT"])
def test_an_export_opens_again(idle, opened, truths, kind):
    go_to(opened, opened.export)
    idle.choose(opened.export.format_box, kind)
    run(idle, opened, opened.export)
    assert not opened.export.picture.image.isNull()
    idle.drop(opened.export.result.manifest.parent)
    idle.wait(lambda: not opened.listing.is_own and opened.scene.viewer.shows_scene)
    assert [entry.name for entry in opened.listing.entries] == ["cup", "leaf"]
    assert opened.scene.entry.load() == pytest.approx(truths[0], abs=1e-4)
    run(idle, opened, opened.verify)
    assert "is whole. It is an export of 2 scenes" in opened.verify.report.toPlainText()


def test_a_second_export_replaces_nothing(idle, opened):
    go_to(opened, opened.export)
    idle.choose(opened.export.format_box, "Simulated mosaics")
    for _ in range(2):
        run(idle, opened, opened.export)
    assert len(list(default_output_folder().glob("данные-mosaics*/mosaics/*.tif"))) == 4


def test_a_plain_folder_opens_and_a_folder_of_nothing_is_explained(idle, opened, truths, tmp_path):
    (plain := tmp_path / "plain").mkdir()
    idle.drop(plain)
    idle.wait(idle.window.banner.isVisible)
    assert "holds no ground truth" in idle.window.banner.message.text()
    assert opened.listing.is_own
    for index, angle in enumerate((0, 45, 90, 135)):
        pixels = np.uint8(255 * truths[0][:, :, index])
        (plain / f"vase_{angle}.png").write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
    idle.drop(plain)
    idle.wait(lambda: not opened.listing.is_own and opened.scene.viewer.shows_scene)
    assert opened.scene_list.item(0).text() == "vase\nNot judged"
    assert not opened.scene.tags_box.isEnabled()
    assert not opened.verify.start_button.isEnabled()
    assert opened.evaluate.start_button.isEnabled()


def test_scores_outlast_a_cancelled_run_and_a_scene_left_out_is_named(idle, opened):
    page = opened.evaluate
    for box in page.method_boxes.values():
        box.setChecked(False)
    assert page.picture.notice == "Tick at least one method."
    assert not page.start_button.isEnabled()
    page.method_boxes["bilinear"].setChecked(True)
    run(idle, opened, page)
    pick(opened, 2)
    assert idle.window.statusBar().currentMessage() == "lamp was not scored."
    scores = page.evaluation
    idle.click(page.start_button)
    assert not page.table.isEnabled()
    page.controls.cancel_button.click()
    idle.wait(page.table.isEnabled)
    assert page.evaluation is scores


def test_without_torch_the_networks_cannot_be_ticked(idle, opened, monkeypatch):
    monkeypatch.setattr("polarlab.processing.core.extras.find_spec", lambda name: None)
    go_to(opened, opened.train)
    assert "pip install" in opened.train.network_box.property("reason")
    assert opened.train.start_button.isEnabled()


def test_angles_within_the_files_can_be_stated_and_reach_the_scores(idle, space, tmp_path, truths):
    (folder := tmp_path / "arrays").mkdir()
    np.save(folder / "cup.npy", truths[0][:, :, ::-1, 1])
    space.open_paths([folder])
    idle.wait(lambda: "no ground truth" in idle.window.banner.message.text())
    space.angles_action.trigger()
    dialog = idle.dialog(AnglesDialog)
    dialog.angles_edit.setText("0, 180")
    assert not dialog.accept_button.isEnabled()
    dialog.angles_edit.setText("135, 90, 45, 0")
    idle.click(dialog.accept_button)
    idle.wait(lambda: space.listing)
    assert idle.window.banner.isHidden()
    np.testing.assert_allclose(space.listing.entries[0].load()[..., 0], truths[0][..., 1], atol=1e-6)
    scored = evaluate(EvaluateSettings(folder, ("bilinear",), **space.listing.levels))
    assert list(scored.results[0].scenes) == ["cup"]


def test_scenes_with_a_gamma_tag_wait_for_the_operators_word(idle, opened, tmp_path):
    (tagged := tmp_path / "tagged").mkdir()
    (tags := PngImagePlugin.PngInfo()).add(b"gAMA", (50000).to_bytes(4))
    for angle in (0, 45, 90, 135):
        Image.new("L", (16, 16), 102).save(tagged / f"card_{angle}.png", pnginfo=tags)
    idle.drop(tagged)
    idle.wait(lambda: not opened.listing.is_own)
    idle.choose(opened.gamma_box, "Undo gamma")
    idle.wait(lambda: opened.listing.levels["gamma"] and opened.scene.viewer.shows_scene)
    (scene,) = SceneSelection(**opened.listing.levels).scenes_of(tagged).scenes
    np.testing.assert_allclose(scene.read().channels, 0.4**2, rtol=1e-5)
