import shutil
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPixmap
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QStyleOptionViewItem

from polarlab.app.gui.workspaces.datasets.workspace import DatasetsWorkspace
from polarlab.app.gui.workspaces.export.workspace import BatchWorkspace
from polarlab.app.gui.workspaces.library import shelf, workspace
from polarlab.app.workflows.library.listing import EntryKind, list_folder
from polarlab.app.workflows.live.saving.snapshot import save_snapshot
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing import RawFrame
from polarlab.processing.images.products import DEFAULT_PRODUCTS
from support.datasets import make_dataset
from support.samples import SAMPLES
from support.window import HALF_POLARIZED_CELL, LEFT, write_mosaic


@pytest.fixture
def folder():
    default_output_folder().mkdir(parents=True)
    return default_output_folder()


def enter(operator):
    QTest.mouseClick(operator.window.tab_bar, LEFT, pos=operator.window.tab_bar.tabRect(5).center())
    library = operator.window.workspace(workspace.LibraryWorkspace)
    operator.wait(lambda: library.shelf.entries)
    return library


def names(library):
    return [entry.path.name for entry in library.shelf.entries]


def click_card(library, name, *, twice=False):
    place = library.view.visualRect(library.shelf.index(names(library).index(name))).center()
    QTest.mouseClick(library.view.viewport(), LEFT, pos=place)
    if twice:
        QTest.mouseDClick(library.view.viewport(), LEFT, pos=place)


def test_everything_saved_is_shown_checked_and_opened(idle, folder, monkeypatch):
    frame = RawFrame.from_array(np.tile(np.array(HALF_POLARIZED_CELL, np.uint8), (16, 20)), "imx250mzr")
    snapshot = save_snapshot(frame, folder, products=DEFAULT_PRODUCTS, method="bilinear")
    make_dataset(folder / "scenes")
    (folder / "cut.tif").write_bytes((SAMPLES / "recording-v1.tif").read_bytes()[:-8])
    (folder / "broken.png").write_bytes(write_mosaic(folder / "偏光.png").read_bytes()[:60])
    shutil.copy(SAMPLES / "picture-v1.mp4", folder / "film.mp4")
    (folder / "notes.txt").write_text("Not shown")
    (folder / "older").mkdir()
    write_mosaic(folder / "older" / "inner.png")
    library = enter(idle)
    idle.wait(lambda: all(map(library.shelf.known, library.shelf.entries)))
    known = {entry.path.name: library.shelf.known(entry) for entry in library.shelf.entries}
    export = snapshot.with_suffix(".npz").name
    assert {name: each.kind for name, each in known.items()} == {
        "older": EntryKind.FOLDER,
        "scenes": EntryKind.DATASET,
        "cut.tif": EntryKind.RECORDING,
        "broken.png": EntryKind.FRAME,
        "偏光.png": EntryKind.FRAME,
        "film.mp4": EntryKind.PICTURE,
        snapshot.name: EntryKind.SNAPSHOT,
        export: EntryKind.EXPORT,
    }
    assert [name for name, each in known.items() if each.fault] == ["broken.png"]
    assert (known["scenes"].count, known["scenes"].is_simulated, known[export].size_px) == (2, True, (40, 32))
    click_card(library, "broken.png")
    assert "cut short or damaged" in library.details.toPlainText()
    assert not idle.window.banner.isVisible()

    click_card(library, "cut.tif")
    assert "Cut off" in library.details.toPlainText()
    idle.click(library.buttons[library.verify_action])
    idle.wait(lambda: "cut.tif is not whole" in library.details.toPlainText())
    shown = []
    monkeypatch.setattr(workspace, "show_in_desktop", shown.append)
    idle.click(library.buttons[library.reveal_action])
    assert shown == [folder]

    click_card(library, export, twice=True)
    idle.wait(lambda: idle.live.isVisible() and idle.state.shown)
    assert idle.state.shown.item.dolp.mean() == pytest.approx(0.5, abs=1e-4)
    click_card(enter(idle), "scenes", twice=True)
    idle.wait(lambda: idle.window.workspace(DatasetsWorkspace).listing)
    click_card(enter(idle), snapshot.name)
    idle.click(library.buttons[library.queue_action])
    idle.wait(lambda: idle.window.workspace(BatchWorkspace).queue.sample_path == snapshot)
    click_card(enter(idle), "older", twice=True)
    idle.wait(lambda: names(library) == ["inner.png"])
    idle.click(idle.button("Up"))
    idle.wait(lambda: "older" in names(library))


def test_thumbnails_have_the_pixels_of_a_sharp_screen(idle, folder):
    write_mosaic(folder / "frame.png")
    library = enter(idle)
    library.view.hide()
    idle.wait(lambda: not idle.window.services.jobs.running)
    sharp = QPixmap(800, 600)
    sharp.setDevicePixelRatio(2)
    with QPainter(sharp) as painter:
        library.view.itemDelegate().paint(painter, QStyleOptionViewItem(), library.shelf.index(0))
    (entry,) = library.shelf.entries
    idle.wait(lambda: library.shelf.known(entry))
    assert library.shelf.fetch(entry)[1].size() == shelf.THUMBNAIL * 2


def test_a_wild_date_is_shown_rather_than_raised(folder):
    write_mosaic(folder / "frame.png")
    (entry,) = list_folder(folder)
    assert shelf.storage(replace(entry, modified_s=1e12))[-1].endswith("kB")


def test_only_cards_on_screen_are_read(idle, folder, monkeypatch):
    data, read, describe = write_mosaic(folder / "frame0.png").read_bytes(), [], shelf.describe
    for number in range(1, 1000):
        (folder / f"frame{number}.png").write_bytes(data)
    monkeypatch.setattr(shelf, "describe", lambda entry, *size: read.append(entry) or describe(entry, *size))
    library = enter(idle)
    idle.choose(library.order_box, "By name")
    assert names(library)[9:12] == ["frame9.png", "frame10.png", "frame11.png"]
    QTest.keyClick(library.view, Qt.Key.Key_End)
    library.view.scrollToBottom()
    idle.wait(lambda: library.shelf.known(library.shelf.entries[-1]) and not idle.window.services.jobs.running)
    assert len(read) < 100

    QTest.keyClicks(library.filter_edit, "E99")
    assert len(names(library)) == 11
    (folder / "frame99.png").unlink()
    idle.click(idle.button("Refresh"))
    idle.wait(lambda: len(names(library)) == 10)
    idle.choose(library.kind_box, "Recordings")
    assert library.message.text() == "Nothing matches the filter."
