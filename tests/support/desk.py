"""Working the Capture workspace with the mouse and the keyboard."""

from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QToolButton

from polarlab.app.workflows.capture.state import Decision


class Desk:
    """An operator at the Capture workspace."""

    def __init__(self, operator, folder):
        self.operator, self.window, self.folder, self.wait = operator, operator.window, folder, operator.wait
        self.page = operator.show("Capture")
        operator.type_into(self.page.dataset.folder_edit, str(folder))

    def plan(self, scenes):
        editor = self.page.editor
        for field, text in ((editor.scenes, str(scenes)), (editor.frames, "2"), (editor.settle, "0")):
            self.operator.type_into(field, text)

    def simulate(self, scenes):
        self.plan(scenes)
        self.operator.click(self.page.rig.simulate_box)

    def click(self, text):
        def button():
            return next((b for b in self.page.findChildren(QToolButton) if b.text() == text and b.isEnabled()), None)

        self.wait(button)
        self.operator.click(button())

    def answer(self, decision):
        answer = self.page.decisions.answers[decision]
        self.wait(lambda: answer.isEnabled() or self.page.run is None)
        assert answer.isEnabled(), self.page.message.text()
        self.window.activateWindow()
        self.wait(self.window.isActiveWindow)
        QTest.keySequence(self.page.stage.currentWidget().focusProxy(), QKeySequence(answer.shortcut()))

    def shoot(self):
        self.answer(Decision.CAPTURE)
        self.wait(lambda: self.page.decisions.answers[Decision.ACCEPT].isEnabled() or self.page.run is None)

    def finish(self):
        self.wait(lambda: self.page.run is None and self.page.dataset.survey)
        self.page.refresh()

    def states(self):
        return [self.page.scenes.topLevelItem(index).text(1) for index in range(self.page.scenes.topLevelItemCount())]
