"""HDR, full Stokes and Mueller plans in the Capture workspace."""

import numpy as np
import pytest

from polarlab.app.gui.workspaces.capture import rig_section
from polarlab.app.workflows.capture.state import Decision
from polarlab.processing.files.dataset.reader import Dataset
from polarlab.processing.files.plan import Plan
from polarlab.processing.images.validity import Invalid
from polarlab.processing.polarimetry.mueller import mueller_angles
from support.desk import Desk


@pytest.fixture
def desk(idle, tmp_path, monkeypatch):
    monkeypatch.setattr(rig_section, "SIMULATED_SIZE", (128, 96))
    monkeypatch.setattr(rig_section, "SPEED_UP", 1000)
    return Desk(idle, tmp_path / "day 1")


def test_every_kind_of_plan_survives_the_form(desk):
    editor = desk.page.editor
    pairs = [list(map(float, pair)) for pair in mueller_angles(16)]
    for values in (
        {"kind": "hdr", "bracket_s": [0.0005, 0.004], "trigger": "Line0"},
        {"kind": "stokes", "retardance_deg": [84.0, 90.0, 97.5], "hdr": True},
        {"kind": "stokes", "camera": "mono", "filters": [{"name": "grey", "slot": 2}]},
        {"kind": "mueller", "angle_pairs_deg": pairs},
        {"kind": "mueller", "camera": "mono", "positions": 30},
        {},
    ):
        editor.show_plan(plan := Plan.of(values))
        editor.frames.setText("7")
        assert editor.plan == plan.changed(frames=7), editor.problem
    for index in range(editor.kind_box.count()):
        editor.kind_box.setCurrentIndex(index)
        assert editor.plan, editor.problem
    editor.show_plan(Plan.of({"kind": "mueller"}))
    editor.positions.setText("5")
    assert (editor.wrong_field, editor.problem[:10]) == (editor.positions, "Positions:")


def test_a_plate_is_turned_by_hand_and_the_review_shows_s3(desk):
    page = desk.page
    values = {"angles_deg": [0.0, 30.0, 60.0, 120.0, 150.0], "retardance_deg": [70.2, 80.0, 92.0]}
    page.editor.show_plan(Plan.of({"kind": "stokes", **values}))
    desk.wait(lambda: "a rotator for the camera's plate" in page.start_action.toolTip().replace("&#x27;", "'"))
    desk.operator.click(page.rig.hand_boxes["camera-plate"])
    desk.simulate(1)
    desk.click("Start")
    assert not page.unattended_box.isEnabled()
    desk.answer(Decision.CAPTURE)
    prompts, answers = [], page.decisions.answers
    while True:
        desk.wait(lambda: answers[Decision.CAPTURE].isEnabled() or answers[Decision.RETAKE].isEnabled() or not page.run)
        if not answers[Decision.CAPTURE].isEnabled():
            break
        prompts.append(page.message.text())
        desk.answer(Decision.CAPTURE)
    assert "Turn the camera's plate to 120°, and then press G." in prompts
    assert answers[Decision.ACCEPT].isEnabled(), page.decisions.reasons.text()
    assert "S3" in [product.title for product in page.stage.viewer.canvas.tiles]
    desk.answer(Decision.ACCEPT)
    desk.finish()
    assert len(Dataset(desk.folder)) == 1


def test_a_brackets_shadows_are_not_called_dark_in_review(desk):
    desk.page.editor.show_plan(Plan.of({"kind": "hdr"}))
    desk.simulate(1)
    desk.click("Start")
    desk.shoot()
    scene = desk.page.stage.viewer.scene
    plane = scene.numbers(scene.grid[0][0])
    assert np.mean(plane.values < 1e-3) > 0.2
    assert np.mean(plane.marks != 0) < 0.1
    assert np.mean(scene.item.validity & np.uint8(Invalid.DARK) != 0) < 0.1
    assert "A bracket of" in desk.page.decisions.reasons.text()


def test_a_mueller_run_begins_on_air_and_is_browsed_as_a_grid(desk):
    page = desk.page
    page.editor.show_plan(Plan.of({"kind": "mueller", "positions": 16, "tags": ["stress"]}))
    desk.simulate(1)
    desk.click("Start")
    desk.wait(lambda: "out of the beam" in page.message.text())
    for _ in range(2):
        desk.shoot()
        assert len(page.stage.mueller.picture.pictures) == 16
        desk.answer(Decision.ACCEPT)
    desk.finish()
    assert [page.scenes.topLevelItem(row).text(0) for row in range(2)] == ["air", "scene-001"]
    assert (desk.states(), page.tally.text()) == (["accepted"] * 2, "1 of 1 scenes")
    desk.click("Open in Datasets")
    view = desk.operator.show("Datasets").scene.mueller
    desk.wait(lambda: view.is_filled and view.isVisible())
    assert view.picture.pictures[-1].title == "M33"
    assert (desk.window.width(), desk.window.height()) == (1366, 700)
    export = desk.operator.show("Datasets").export
    export.destination.box.setText(str(desk.folder.parent))
    assert export.obstacle() is None
    export.start()
    desk.wait(lambda: export.result or desk.window.banner.isVisible())
    assert [path.name for path in desk.folder.parent.glob("*-results/results/*")] == ["scene-001.npz"]
