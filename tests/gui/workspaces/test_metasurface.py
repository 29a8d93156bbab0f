import numpy as np
import pytest
from PySide6.QtCore import Qt

from polarlab.app.gui.workspaces.meta.workspace import MetaWorkspace
from polarlab.app.workflows.meta.live import LiveSimulation
from polarlab.processing.metaoptics.design_file import SHIPPED_DESIGNS
from support.questions import answer
from support.window import LEFT, legends_in, write_mosaic

TINY_RECIPE = "sensor_px = 16\nwidths = [4]\nscenes = 20\nbatch = 1\nsteps = 120\nvalidate_every = 10\n"


def enter(operator):
    meta = operator.window.workspace(MetaWorkspace)
    operator.choose(meta.scene.size_box, "64 × 64")
    operator.press("Alt+8")
    settle(operator, meta)
    return meta


def settle(operator, meta, condition=lambda outcome: True):
    operator.wait(lambda: meta.is_filled and (meta.answer.fault or condition(meta.answer.outcome)))
    assert not meta.answer.fault
    return meta.answer.outcome


def turn_to(operator, meta, index):
    operator.qtbot.mouseClick(meta.pages, LEFT, Qt.KeyboardModifier.NoModifier, meta.pages.tabRect(index).center())


def titles(meta):
    return [picture.title for picture in meta.gallery.pictures]


def test_a_stream_defaults_to_ordinary_light_and_says_that_s3_is_unknown(idle, tmp_path):
    idle.open_as(write_mosaic(tmp_path / "half.png"), "imx250mzr")
    meta = enter(idle)
    outcome = meta.answer.outcome
    # I0, I45, I90, I135 = 150, 100, 50, 100 of 255, and white is S0 = 1.
    assert outcome.design.grating
    assert outcome.is_held
    np.testing.assert_allclose(outcome.truth[0].mean((1, 2)), [100 / 255, 50 / 255, 0, 0], atol=1e-3)
    assert meta.statement.text().startswith("The design ordinary-light assumes ordinary")
    assert "unknown and taken as 0" in meta.caution.text()
    assert meta.scores.cells["Skill S3"][0].text() == "no signal"
    assert [cell.text() for cell in meta.scores.cells["Skill S1"]] == [f"{outcome.scores.skills[1]:.3f}", "0.000"]


def test_a_raw_file_opens_through_the_import_dialog_and_its_grating_takes_a_bandwidth(idle, tmp_path):
    meta = enter(idle)
    designs, scene = meta.designs, meta.scene
    assert not designs.bandwidth_box.isVisible()
    idle.choose(designs.light_box, "Coherent, fully polarized")
    # I0, I45, I90, I135 = 51, 50, 49, 50: dim, with a DoLP of 0.02.
    idle.drop(write_mosaic(tmp_path / "faint.png", [[49, 50], [50, 51]]))
    dialog = idle.dialog()
    idle.click(dialog.layouts.buttons["imx250mzr"])
    idle.click(dialog.accept_button)
    narrow = settle(idle, meta, lambda outcome: outcome.design.grating)
    np.testing.assert_allclose(narrow.truth[0].mean((1, 2)), [50 / 255, 1 / 255, 0, 0], atol=2e-4)
    legends = legends_in(meta.gallery.legends)
    assert (legends["S0"].high, legends["S1, S2 and S3"].high) == (0.2, 0.005)
    unused = designs.mask_box, designs.light_box, scene.size_box, scene.pause_box, scene.next_button, meta.colour_box
    assert not any(control.isVisible() for control in unused)
    assert "wider" not in meta.caution.text()

    idle.type_into(designs.bandwidth_box, "12")
    assert settle(idle, meta).system.bandwidth_nm == 12
    assert "Lines of 12 nm are wider" in meta.caution.text()
    assert "12 nm wide" in meta.diagram.accessibleDescription()
    turn_to(idle, meta, 1)
    settle(idle, meta)
    assert {"Grating: side a", "Where S3 lands"} <= set(titles(meta))


def test_the_operator_switches_mask_light_and_noise_and_looks_at_the_optics(idle):
    meta = enter(idle)
    first = meta.answer.outcome
    moving = settle(idle, meta, lambda outcome: not np.array_equal(outcome.scene, first.scene))
    errors = np.square(moving.estimate - moving.truth, dtype=float)
    assert moving.scores.psnr == pytest.approx(-10 * np.log10(errors.mean()), abs=1e-3)
    assert moving.scores.skills[3] == pytest.approx(
        1 - errors[:, 3].mean() / np.square(moving.truth[:, 3]).mean(), abs=1e-4
    )
    assert {"Scene", "Sensor image", "True S3", "Recovered S3", "Error of S3"} <= set(titles(meta))

    idle.click(meta.scene.pause_box)
    idle.choose(meta.designs.mask_box, "None")
    idle.choose(meta.designs.light_box, "Ordinary, incoherent")
    noisy = settle(idle, meta)
    assert "assumes coherent, fully polarized light. Simulating ordinary" in meta.statement.text()
    idle.click(meta.noise.on_box)
    clean = settle(idle, meta)
    assert not meta.noise.read_box.isVisible()
    assert "No mask" in meta.diagram.accessibleDescription()
    np.testing.assert_allclose(clean.image, clean.scene[:, 0].sum(0), atol=1e-4)
    assert (noisy.image - clean.image).std() == pytest.approx(np.sqrt(clean.image.mean() / 20_000 + 0.002**2), rel=0.1)

    idle.choose(meta.designs.mask_box, "Trained")
    turn_to(idle, meta, 1)
    settle(idle, meta)
    assert titles(meta)[:3] == ["Mask: side a", "Mask: side b", "Mask: rotation θ"]
    assert sum(title.startswith("Point spread") for title in titles(meta)) == 4
    assert legends_in(meta.gallery.legends)["Sides a and b"].high >= 1000 * meta.design.mask.a_um.max()


def test_a_hidden_workspace_simulates_nothing(idle, monkeypatch):
    steps, step = [], LiveSimulation.step
    monkeypatch.setattr(LiveSimulation, "step", lambda *arguments: steps.append(1) or step(*arguments))
    meta = idle.window.workspace(MetaWorkspace)
    assert meta.design is None
    enter(idle)
    idle.press("Alt+1")
    count = len(steps)
    idle.qtbot.wait(300)
    assert len(steps) <= count + 1


def test_dropped_arrays_and_designs_open_and_a_bad_one_leaves_the_view(idle, tmp_path):
    meta = enter(idle)
    state = np.array([0.8, 0.1, -0.2, 0.3], np.float32)
    np.save(path := tmp_path / "сцена.npy", np.tile(state, (40, 50, 1)))
    assert not meta.scene.axes_box.isVisible()
    idle.drop(path)
    idle.wait(idle.window.banner.isVisible)
    assert "Array axes" in idle.window.banner.message.text()
    assert meta.gallery.sheet
    idle.type_into(meta.scene.axes_box, "HWS")
    idle.wait(lambda: meta.scene.kind_box.currentText() == path.name)
    outcome = settle(idle, meta)
    np.testing.assert_allclose(outcome.truth[0, :, 5, 5], state, atol=1e-6)
    assert outcome.knows_s3
    assert not idle.window.banner.isVisible()

    idle.drop(SHIPPED_DESIGNS / "stage1-mono-random.npz")
    settle(idle, meta, lambda outcome: outcome.design.recipe.mask == "random")
    assert not meta.designs.mask_box.isVisible()


def test_a_run_is_watched_cancelled_resumed_and_used(idle, tmp_path):
    pytest.importorskip("onnx")
    meta = enter(idle)
    page = meta.train
    (recipe := tmp_path / "tiny.toml").write_text(TINY_RECIPE)
    idle.drop(recipe)
    assert page.waiting.isVisible()
    idle.click(page.start_button)
    idle.wait(lambda: page.losses or not page.job)
    assert page.plot.isVisible()
    assert meta.losses_on_closing() == ["Training tiny will end. You can resume it later."]
    idle.click(page.controls.cancel_button)
    idle.wait(lambda: not page.job)
    assert page.controls.message.text() == "Cancelled."
    idle.click(page.start_button)
    assert "unfinished" in answer(idle, "Keep it")
    before = list(page.losses)
    idle.click(page.resume_button)
    idle.wait(lambda: not page.job)
    assert page.controls.message.text() == "Saved tiny.npz."
    assert "Resuming" in page.notes.text()
    assert page.losses[: len(before)] == before
    idle.click(page.use_button)
    outcome = settle(idle, meta, lambda outcome: outcome.design.recipe.widths == (4,))
    assert list(outcome.design.history) == page.losses


def test_an_export_is_refused_by_its_rules_or_written_with_its_report(idle):
    meta = enter(idle)
    page = meta.fabricate
    idle.choose(meta.designs.design_box, "Stage 1, mono")
    settle(idle, meta)
    turn_to(idle, meta, 3)
    idle.choose(page.rescore_box, "Library's table (seconds)")
    idle.wait(lambda: page.survival)
    for least_nm, ending in (("900", "Cannot fabricate mask"), ("10", "Saved")):
        idle.type_into(page.feature_box, least_nm)
        idle.type_into(page.gap_box, "10")
        idle.click(page.start_button)
        idle.wait(lambda: not page.job)
        assert page.controls.message.text().startswith(ending)
    assert (page.show_button.folder / "mask.gds").stat().st_size
    assert page.report.toPlainText().strip() == (page.show_button.folder / "report.txt").read_text("utf-8").strip()


def test_fabricate_shows_the_layout_and_asks_before_it_writes_a_design_that_fails(idle, monkeypatch):
    meta = enter(idle)
    page = meta.fabricate
    idle.choose(meta.designs.design_box, "Stage 1, mono")
    settle(idle, meta)
    turn_to(idle, meta, 3)
    idle.wait(lambda: page.survival and page.gallery.sheet)
    assert page.verdict.text().startswith("This design does not survive a width error of ±10 nm")
    assert [each.title.split(":")[0] for each in page.gallery.pictures] == ["Whole", "Pattern", "Pillars"]
    sheet = page.gallery.sheet
    idle.type_into(page.x_box, "300")
    idle.wait(lambda: page.gallery.sheet is not sheet)
    assert not np.array_equal(page.gallery.pictures[2].pixels, sheet.panels[2].pixels)

    idle.type_into(page.error_box, "60")
    idle.wait(lambda: page.verdict.text().startswith("The tolerance is not checked. The library's table"))
    idle.type_into(page.error_box, "2")
    idle.wait(lambda: page.verdict.text().startswith("This design survives a width error of ±2 nm"))
    idle.choose(page.rescore_box, "Library's table (seconds)")
    monkeypatch.setattr("polarlab.app.workflows.meta.export_tolerance.MAX_LOSS_DB", -1)
    idle.click(page.start_button)
    assert "does not survive a width error of ±2 nm" in answer(idle, "Cancel")
    assert page.controls.message.text() == "Nothing was written."
    assert not list(page.destination.folder.glob("*-fabrication"))


def test_without_torch_training_says_what_to_install(idle, monkeypatch):
    monkeypatch.setattr("polarlab.processing.core.extras.find_spec", lambda name: None)
    meta = enter(idle)
    turn_to(idle, meta, 2)
    assert "pip install" in meta.train.waiting.notice
    assert not meta.train.start_button.isEnabled()
    idle.wait(meta.colour_box.isHidden)
    idle.choose(meta.train.recipe_box, "ordinary-light")
    assert meta.train.start_button.isEnabled()
    assert not meta.train.steps_box.isVisible()
