"""The scores of the frame on screen, beside those of a guess that sees no polarization, each with its meaning."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, paragraph, plain_label
from polarlab.app.workflows.live.saving.tables import NumberTable
from polarlab.app.workflows.meta.live import SimulatedExposure
from polarlab.processing.metaoptics.scoring import DesignScores

_SKILLS = tuple(f"Skill S{index}" for index in range(4))
_GROUPS = (
    (_SKILLS, "1 is exact, and 0 as good as answering zero.", "1 − MSE / mean(S²). None where the truth is zero."),
    (("PSNR",), "3 dB more is half the squared error.", "−10·log10 of the MSE over all colours and Stokes planes"),
    (("SSIM",), "Likeness of fine structure, up to 1.", "Over all colours and Stokes planes, of a scene that is still"),
    (("Throughput",), "The share of light that reaches the sensor.", "Of the true S0. Noise is added after this loss."),
)
_GUESS = "The guess knows the true S0, and answers that nothing is polarized."
_TIE_DB = 0.05


class ScoreTable(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.cells: dict[str, tuple[QLabel, QLabel]] = {}
        self.verdict = paragraph()
        self._outcome: SimulatedExposure | None = None
        grid, right = QGridLayout(self), Qt.AlignmentFlag.AlignRight
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(1)
        for column, title in enumerate(("All colours", "Design", "Guess")):
            grid.addWidget(heading := plain_label(title, "muted"), 0, column, right if column else Qt.AlignmentFlag(0))
            grid.setColumnStretch(column, 1)
        explain(heading, _GUESS)
        for titles, meaning, definition in _GROUPS:
            for title in titles:
                grid.addWidget(name := plain_label(title), row := grid.rowCount(), 0)
                explain(name, definition)
                self.cells[title] = plain_label(), plain_label(role="muted")
                for column, cell in enumerate(self.cells[title], 1):
                    grid.addWidget(cell, row, column, right)
            grid.addWidget(_note(meaning), grid.rowCount(), 0, 1, 3)
        for label in (self.verdict, _note(_GUESS)):
            grid.addWidget(label, grid.rowCount(), 0, 1, 3)

    def numbers(self) -> NumberTable | None:
        if (outcome := self._outcome) is None:
            return None
        design, guess = ([*each.skills, each.psnr, each.ssim] for each in (outcome.scores, outcome.baseline))
        rows = [
            *zip([*_SKILLS, "PSNR (dB)", "SSIM"], design, guess, strict=True),
            ("Throughput", outcome.throughput, None),
        ]
        return NumberTable(["Score", "Design", "Guess"], rows)

    def show_scores(self, outcome: SimulatedExposure | None) -> None:
        self._outcome = outcome
        columns = [[""] * len(self.cells)] * 2
        if outcome:
            columns = [[*_texts(outcome.scores), f"{outcome.throughput:.0%}"], [*_texts(outcome.baseline), ""]]
        for (design, baseline), *texts in zip(self.cells.values(), *columns, strict=True):
            design.setText(texts[0])
            baseline.setText(texts[1])
        self.verdict.setText(_verdict(outcome) if outcome else "")


def _note(text: str) -> QLabel:
    label = paragraph("muted", text)
    label.setFont(theme.font(11))
    label.setContentsMargins(0, 0, 0, 4)
    return label


def _texts(scores: DesignScores) -> list[str]:
    skills = ["no signal" if skill is None else _skill_text(skill) for skill in scores.skills]
    return [*skills, f"{scores.psnr:.1f} dB", "on Pause" if math.isnan(scores.ssim) else f"{scores.ssim:.3f}"]


def _skill_text(skill: float) -> str:
    """With two decimals, a good design's skills would all read as exact."""
    return f"{skill:.3f}" if skill > -100 else "< -100"


def _verdict(outcome: SimulatedExposure) -> str:
    if not any(skill is not None for skill in outcome.scores.skills[1:]):
        return "This scene has no polarization to find."
    lead_db = outcome.scores.psnr - outcome.baseline.psnr
    if abs(lead_db) < _TIE_DB:
        return "No better than the guess."
    return f"{abs(lead_db):.1f} dB {'better' if lead_db > 0 else 'worse'} than the guess."
