"""The verdict on a scene, and the operator's answers to a run."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QPushButton, QScrollArea, QWidget

from polarlab.app.gui.viewer.verdicts import reasons_for
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import action, disable_because, paragraph, push_button
from polarlab.app.gui.widgets.layouts import fill_column
from polarlab.app.workflows.capture.state import CapturePhase, Decision, Review

_ANSWERS = (
    (Decision.CAPTURE, "Capture", "G", "Take the scene that is on the table", (0, 0, 1, 1)),
    (Decision.SKIP, "Skip", "K", "Leave this scene for a later run", (0, 1, 1, 1)),
    (Decision.ACCEPT, "Accept", "A", "Store this scene. One with faults is stored as flagged", (1, 0, 1, 1)),
    (Decision.RETAKE, "Retake", "R", "Take this scene again", (1, 1, 1, 1)),
    (Decision.CORRECT, "Correct shifts and accept", "Shift+A", "Undo them, and keep the originals too", (2, 0, 1, 2)),
)


class Decisions(QWidget):
    def __init__(self, workspace: QWidget, decide: Callable[[Decision], object]) -> None:
        super().__init__()
        self.answers: dict[Decision, QAction] = {}
        self.buttons: dict[Decision, QPushButton] = {}
        self._review: Review | None = None
        grid = QGridLayout()
        grid.setSpacing(4)
        for decision, text, key, tip, place in _ANSWERS:
            answer = self.answers[decision] = action(workspace, text, key, tip, partial(decide, decision))
            answer.setAutoRepeat(False)
            button = self.buttons[decision] = push_button(f"{text} ({key})", tip, answer.trigger)
            # Each has its key, and a stray Space must not repeat the last answer.
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            grid.addWidget(button, *place)
        self.summary = paragraph()
        self.summary.setFont(theme.font(15, bold=True))
        self.reasons = paragraph()
        self.reasons.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.reasons.setStyleSheet(f"QLabel {{ background: {theme.PANEL}; }}")
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setWidget(self.reasons)
        column = fill_column(self, grid, self.summary)
        column.addWidget(scroll, 1)
        self._show_verdict(None)

    def show_review(self, phase: CapturePhase | None, review: Review | None, *, is_turning: bool = False) -> None:
        """`phase` is None while no answer is wanted. `is_turning` says that the run waits for a turn by hand."""
        self.buttons[Decision.CAPTURE].setText("Turned (G)" if is_turning else "Capture (G)")
        no_scene = None if phase is CapturePhase.WAITING else "No scene is waiting to be captured."
        no_verdict = None if phase is CapturePhase.REVIEWING and review else "No scene is waiting to be judged."
        reasons = {
            Decision.CAPTURE: no_scene,
            Decision.SKIP: no_scene and no_verdict,
            Decision.ACCEPT: no_verdict or ("This take gave no result." if review and review.refused else None),
            Decision.RETAKE: no_verdict,
            Decision.CORRECT: no_verdict or (None if review and review.verdict.shifts else "No shift was found."),
        }
        for decision, reason in reasons.items():
            disable_because(self.answers[decision], reason)
            disable_because(self.buttons[decision], reason)
            self.buttons[decision].setDefault(reason is None and decision is _advised(phase, review))
        if review is not self._review:
            self._show_verdict(review)

    def _show_verdict(self, review: Review | None) -> None:
        self._review = review
        verdict = review.verdict if review else None
        colour = theme.DISABLED if verdict is None else theme.CHANNEL_COLOURS["G"] if verdict.passed else theme.ERROR
        self.summary.setStyleSheet(f"QLabel {{ color: {colour}; }}")
        self.reasons.setEnabled(review is not None)
        self.summary.setText(verdict.summary if verdict else "No verdict yet")
        if review is None:
            self.reasons.setText("Each scene is checked for clipping, shifts and drift before you accept it.")
            return
        exposures = zip(review.colours, review.exposures_s, strict=True)
        times = ", ".join(f"{colour} {1000 * exposure_s:.4g} ms" for colour, exposure_s in exposures)
        if merged := review.mosaic and review.mosaic.merged:
            times = f"A bracket of {', '.join(f'{1000 * exposure_s:.4g}' for exposure_s in merged.exposures_s)} ms"
        self.reasons.setText(f"{reasons_for(review.verdict)}\n\n{review.scene}, attempt {review.attempt}\n{times}")


def _advised(phase: CapturePhase | None, review: Review | None) -> Decision:
    """The answer whose button stands out."""
    if phase is not CapturePhase.REVIEWING or review is None:
        return Decision.CAPTURE
    return Decision.ACCEPT if review.verdict.passed else Decision.RETAKE
