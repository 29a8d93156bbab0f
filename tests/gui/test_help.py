import re

import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QTextDocument
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QLabel

from polarlab.app.gui.shell.manual_text import parse_page, read_manual
from polarlab.app.gui.shell.window import WORKSPACES


@pytest.fixture
def manual(idle):
    idle.key("F1")
    return idle.window.help.manual


def top_line(view):
    return view.cursorForPosition(view.viewport().rect().adjusted(40, 20, 0, 0).topLeft()).block().text()


def test_f1_opens_each_workspaces_part_of_the_manual(idle):
    for index, kind in enumerate(WORKSPACES):
        idle.window.tab_bar.setCurrentIndex(index)
        idle.key("F1")
        link, view = QUrl(kind.manual_topic), idle.window.help.manual.view
        assert f"{view.page_name}.md" == link.path()
        assert top_line(view) == (view.headings[link.fragment()] if link.fragment() else view.document().begin()).text()
        idle.wait(idle.window.help.manual.isActiveWindow)
        QTest.keyClick(idle.window.help.manual.view, Qt.Key.Key_Escape)
        assert idle.window.help.manual.isHidden()


def test_every_page_fits_and_has_its_headings_and_pictures(manual):
    view = manual.view
    manual.resize(1000, 600)
    for name, page in read_manual().items():
        manual.go_to(name)
        assert [block.text() for block in view.headings.values()] == [each.title for each in page.sections]
        assert view.document().size().width() <= view.viewport().width(), name
        for picture in re.findall(r"!\[[^\]]*\]\(([^)]*)\)", page.markdown):
            fitted = view.document().resource(QTextDocument.ResourceType.ImageResource, QUrl(picture))
            assert 100 < fitted.deviceIndependentSize().width() < view.viewport().width()


def test_links_lead_to_their_heading_and_back(manual, monkeypatch):
    view, target = manual.view, read_manual()["formats"].sections[2]
    view.verticalScrollBar().setValue(200)
    view.anchorClicked.emit(QUrl(f"formats.md#{target.anchor}"))
    assert (view.page_name, top_line(view)) == ("formats", target.title)
    manual.back_action.trigger()
    assert (view.page_name, view.verticalScrollBar().value()) == ("live-view", 200)
    assert not manual.back_action.isEnabled()
    manual.forward_action.trigger()
    assert top_line(view) == target.title

    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    for link in ("https://example.org/paper", "../README.md"):
        view.anchorClicked.emit(QUrl(link))
    assert opened == [QUrl("https://example.org/paper")]
    assert (view.page_name, manual.note.text().split()[0]) == ("formats", "README.md")


def test_a_search_lists_sections_and_marks_the_words(manual):
    manual.activateWindow()
    manual.search_edit.setFocus()
    QTest.qWaitForWindowActive(manual)
    QTest.keyClicks(manual.search_edit, "SUCROSE")
    QTest.keyClick(manual.search_edit, Qt.Key.Key_Return)
    assert {each.cursor.selectedText().lower() for each in manual.view.extraSelections()} == {"sucrose"}
    assert any(
        manual.view.viewport().rect().contains(manual.view.cursorRect(each.cursor))
        for each in manual.view.extraSelections()
    )
    QTest.keyClicks(manual.search_edit, " xylophone")
    assert manual.contents.topLevelItemCount() == 0
    assert manual.note.isVisible()
    QTest.keyClick(manual.search_edit, Qt.Key.Key_Escape)
    assert manual.isVisible()
    assert manual.contents.topLevelItemCount() == len(read_manual())


def test_anchors_are_githubs():
    page = parse_page("any", "# A `b.c` & [d](e.md)\n```sh\n# comment\n```\n## Étape 1\n## Étape 1\n")
    assert [each.anchor for each in page.sections] == ["a-bc--d", "étape-1", "étape-1-1"]


def test_the_shortcut_list_is_that_of_the_workspace(idle):
    idle.key("Alt+3")
    idle.key("Shift+F1")
    texts = [label.text() for label in idle.dialog(QDialog).findChildren(QLabel)]
    assert (texts[texts.index("Ctrl+R") + 1], texts[texts.index("Right-drag") + 1]) == ("Log to CSV", "Pan")
    assert "Pin the probe" not in texts
