"""Tomorrow's work starts where today's ended."""

import shutil

import cv2
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu, QMessageBox

import polarlab
from polarlab.app.gui.composer import open_composer
from polarlab.app.gui.composer.remembered import composed
from polarlab.app.gui.workspaces.measure.workspace import MeasureWorkspace
from polarlab.app.workflows.project.links import Link, LinkedFiles
from polarlab.app.workflows.project.record import ProjectRecord
from support.measure import draw, enter, look_at, shown, view
from support.questions import answer
from support.solutions import light
from support.window import LEFT, write_mosaic


def from_file_menu(operator, *texts):
    def entry(menu, text):
        return next(each for each in menu.actions() if each.text().replace("&", "").startswith(text))

    menus = [each for each in operator.window.findChildren(QMenu) if each.title() == "&File"]
    menus += [operator.window.projects.recent_menu]
    for menu, text in zip(menus, texts, strict=False):
        menu.popup(operator.window.pos())
        if entry(menu, text).menu() is None:
            QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(entry(menu, text)).center())
        menu.hide()


def save_as(operator, path):
    from_file_menu(operator, "Save project as")
    operator.pick_file(path)
    operator.wait(lambda: operator.window.projects.path == path)


def until_open(operator):
    projects = operator.window.projects
    operator.wait(lambda: projects.path and not projects.is_opening)
    return operator.window.workspace(MeasureWorkspace)


def numbers(operator, measure):
    operator.wait(lambda: measure.is_filled and measure.answer.readings)
    return values_of(measure.answer.result)


def values_of(result):
    return {name: {key: repr(each) for key, each in region.values.items()} for name, region in result.regions.items()}


def press(operator, text):
    bar = operator.window.projects.bar
    operator.wait(lambda: bar.isVisible() and text in bar.buttons)
    words = bar.message.text()
    operator.click(bar.buttons[text])
    return words


@pytest.fixture
def day(tmp_path):
    """Two frames that do not say their layout: the solvent, and a solution that turns the light by 12°."""
    (folder := tmp_path / "day" / "frames").mkdir(parents=True)
    for number, aop_deg in enumerate((40, 28)):
        cv2.imwrite(str(folder / f"cell{number}.png"), (light(aop_deg, size=96, seed=number).pixels // 16).astype("u1"))
    return folder.parent


def test_a_project_reopens_after_a_restart_and_a_move_with_the_same_numbers(launch, day):
    today = launch(source=False)
    today.open_as(day / "frames", "imx250mzr")
    today.window.services.session.pause()
    today.window.services.session.seek(0)
    measure = today.show("Measure")
    today.wait(lambda: measure.is_filled and today.state.shown.position == 0 and measure.answer.origin.frames[-1] == 0)
    draw(today, measure, 20, 20, 70, 60)
    today.wait(lambda: measure.is_filled and measure.answer.origin.source.startswith("cell0"))
    today.click(measure.rotation.take_button)
    today.window.services.session.step(1)
    today.wait(lambda: measure.is_filled and measure.answer.origin.source.startswith("cell1"))
    today.choose(measure.rotation.way_box, "Series")
    today.type_into(measure.rotation.known_box, "0.2")
    today.click(measure.rotation.add_button)
    today.type_into(measure.regions.pixel_size.size_edit, "12.5 um")
    view(today, measure, "DoLP")
    measure.viewer.display.boxes["dolp_top"].setValue(0.7)
    today.wait(measure.viewer.shown)
    open_composer(today.window.services, measure.viewer.shown(), measure).close()
    before, figure = numbers(today, measure), composed(today.window.services)
    assert abs(shown(measure, "Rotation (°)")) == pytest.approx(12, abs=0.2)
    assert measure.losses_on_closing()
    save_as(today, day / "sugar.polarlab")
    assert not measure.losses_on_closing()
    assert not today.window.projects.is_changed
    measure.viewer.display.boxes["dolp_top"].setValue(0.6)
    from_file_menu(today, "Quit")
    assert "sugar has unsaved changes" in answer(today, "Save and close")
    today.wait(today.window.isHidden)

    other = launch(source=False)
    other.window.workspace(MeasureWorkspace).viewer.display.boxes["dolp_top"].setValue(0.3)
    from_file_menu(other, "Recent projects", "sugar")
    assert numbers(other, until_open(other)) == before
    other.window.shut_down()

    moved = day.rename(day.with_name("moved"))
    tomorrow = launch(source=False)
    tomorrow.drop(moved / "sugar.polarlab")
    measure = until_open(tomorrow)
    assert measure.isVisible()
    assert numbers(tomorrow, measure) == before
    assert (tomorrow.state.shown.position, measure.overlay.pixel_size_um) == (1, 12.5)
    assert (measure.viewer.state().product, measure.viewer.display.settings.dolp_top) == ("dolp", 0.6)
    assert composed(tomorrow.window.services) == figure
    assert tomorrow.window.windowTitle().startswith("sugar – ")
    assert not tomorrow.window.projects.is_changed
    assert tomorrow.window.projects.bar.isHidden()

    project = polarlab.Project.load(moved / "sugar.polarlab")
    assert project.paths() == [moved / "frames"]
    regions = project.regions
    result = project.experiment().measure(project.frame(), regions.shapes, pixel_size_um=regions.pixel_size_um)
    assert values_of(result) == before
    assert polarlab.RegionSet.load(moved / "sugar.polarlab") == regions


def test_a_missing_or_changed_source_is_said_and_nothing_else_is_lost(idle, tmp_path):
    path, file = write_mosaic(tmp_path / "part.png"), tmp_path / "work.polarlab"
    idle.open_as(path, "imx250mzr")
    measure, projects = idle.show("Measure"), idle.window.projects
    draw(idle, measure, 10, 10, 50, 40)
    idle.wait(measure.rotation.take_button.isEnabled)
    idle.click(measure.rotation.take_button)
    before = numbers(idle, measure)
    save_as(idle, file)
    saved = polarlab.Project.load(file)
    elsewhere = shutil.move(path, tmp_path / "renamed.png")

    idle.click(measure.regions.buttons[measure.regions.add_action])
    idle.drop(file)
    assert "unsaved changes" in answer(idle, "Keep working")
    assert len(measure.overlay.shapes) == 2
    idle.drop(file)
    answer(idle, "Open")
    idle.wait(projects.bar.isVisible)
    assert "part.png" in projects.bar.message.text()
    save_as(idle, tmp_path / "copy.polarlab")
    copy = polarlab.Project.load(tmp_path / "copy.polarlab")
    assert (copy.regions, copy.settings.files) == (saved.regions, saved.settings.files)
    assert copy.settings.references == saved.settings.references

    press(idle, "Locate…")
    idle.pick_file(write_mosaic(tmp_path / "other.png", [[9, 80], [70, 60]]))
    idle.wait(lambda: "Use it all the same" in projects.bar.buttons)
    assert idle.state.frame is None
    assert "other.png is not the source" in press(idle, "Locate…")
    idle.pick_file(elsewhere)
    idle.wait(lambda: idle.state.frame and not projects.is_opening)
    assert numbers(idle, measure) == before
    assert projects.is_changed


def test_a_camera_project_keeps_an_unsaved_reference_and_typed_inputs(launch, tmp_path):
    today = launch(source=False)
    measure = enter(today)
    measure.birefringence.thickness_edit.setText("6+-0.1")
    look_at(today, measure, "Simulated cells of water")
    today.click(measure.rotation.take_button)
    look_at(today, measure, "Simulated cells of sugar solution")
    draw(today, measure, 260, 52, 316, 108)
    today.choose(measure.rotation.way_box, "Sucrose")
    today.type_into(measure.rotation.wavelengths_edit, "610 535 465")
    save_as(today, tmp_path / "part.polarlab")
    today.window.shut_down()

    tomorrow = launch(source=False)
    from_file_menu(tomorrow, "Open project")
    tomorrow.pick_file(tmp_path / "part.polarlab")
    measure = until_open(tomorrow)
    numbers(tomorrow, measure)
    assert shown(measure, "Conc. (g/mL)") == pytest.approx(0.2, abs=0.02)
    assert measure.birefringence.thickness_edit.text() == "6+-0.1"
    assert not tomorrow.window.projects.is_changed


@pytest.mark.parametrize(
    ("source", "button"),
    [
        ({"camera": "genicam-0001"}, "Connect it"),
        ({"files": {"source": LinkedFiles(links=(Link(absolute=r"\\lab.invalid\data\a.tif"),))}}, "Open it"),
    ],
)
def test_a_device_or_a_network_path_waits_for_a_click(idle, tmp_path, source, button):
    polarlab.Project(ProjectRecord(**source)).save(tmp_path / "theirs.polarlab")
    idle.drop(tmp_path / "theirs.polarlab")
    idle.wait(idle.window.projects.bar.isVisible)
    assert button in idle.window.projects.bar.buttons
    assert not any((idle.state.source, idle.window.services.devices.state.searching, idle.live.sources.is_reading))
    assert not idle.window.findChildren(QMessageBox)
