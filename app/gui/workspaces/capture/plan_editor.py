"""A form for every field of a plan."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QPlainTextEdit, QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme, typed
from polarlab.app.gui.widgets.controls import check_box, choice_box, disable_because, explain, plain_label, push_button
from polarlab.app.gui.widgets.layouts import form, row
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.widgets.saving import ask_for_file, ask_where_to_save
from polarlab.app.workflows.acquire.kind import CaptureKind
from polarlab.app.workflows.acquire.kinds import KINDS, kind_for
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.plan import PLATE_ANGLES_DEG, Plan, unused_keys

_FORMS = [(title, kind, filter_count) for kind in KINDS.values() for title, filter_count in kind.forms]
_WRONG_STYLE = f"QLineEdit, QPlainTextEdit {{ border: 1px solid {theme.ERROR}; }}"


class PlanEditor(QWidget):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services
        self._folder = default_output_folder()
        self._is_filling = False
        self.plan: Plan | None = None
        """None while the form is invalid, and then `problem` says why."""
        self.problem = ""
        self.wrong_field: QWidget | None = None
        self.new_button = push_button("New", "Start again from the default plan", lambda: self.offer(Plan()))
        self.open_button = push_button("Open…", "Open a plan file", self._ask_which)
        self.save_button = push_button("Save…", "Save the plan, for this window or polarlab capture", self._ask_where)
        titles = [(title, title) for title, *_ in _FORMS]
        self.kind_box = choice_box("What is measured, and with which camera", titles)
        self.kind_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.kind_box.view().setMinimumWidth(self.kind_box.view().sizeHintForColumn(0) + 24)
        self.kind_box.currentIndexChanged.connect(self._choose_kind)
        self.angles = self._line("The angles of the polarizer, or of the plate's fast axis, with spaces between them")
        self.positions = self._line(
            "How many well-conditioned pairs of angles to take. Or the pairs, the light's plate first: 0_0 30_150",
            "auto",
        )
        self.retardance = self._line("The plate's, if you know it: one value, or one each for R, G and B", "fitted")
        self.calibrate_box = self._check(
            "Calibrate on a polarizer first", "It measures the plate's retardance and axis"
        )
        self.hdr_box = self._check("HDR", "Merge each frame from a bracket of exposures")
        self.bracket = self._line("The bracket's exposures in milliseconds. Empty finds them per scene.", "auto")
        self.filters = [
            (
                self._line("The filter's name"),
                self._line("Its slot in the wheel, from 1"),
                self._line("Its exposure in milliseconds. Empty follows Exposure, below.", "auto"),
            )
            for _ in range(3)
        ]
        self.exposure = self._line("For a mosaic, and each filter that states none. Empty finds it per scene.", "auto")
        self.frames = self._line("How many frames are averaged into each plane")
        self.settle = self._line("The wait after each move, in seconds")
        self.darks_box = self._check("Darks", "Take dark frames, and subtract them")
        self.dark_slot = self._line("The wheel's opaque slot. If empty, you are asked to cover the lens.", "lens cap")
        self.retries = self._line("How often an unattended run retakes a faulty scene before it flags it")
        self.shifts_box = self._check("Always correct shifts", "Undo measured shifts, and keep the originals too")
        self.trigger = self._line("The camera's input that begins each frame. Empty leaves it as it is set.", "as set")
        self.strobe = self._line("The camera's output that is on while it exposes. Empty leaves it as set.", "as set")
        self.tags = self._line("Tags for every scene, with commas between them", "Such as train")
        self.scenes = QPlainTextEdit(tabChangesFocus=True)
        self.scenes.setFixedHeight(56)
        self.scenes.textChanged.connect(self._read)
        explain(self.scenes, "A number of scenes, or one name a line. Tags may follow a colon: glass: polarized, test")

        self._form = form(self)
        self._form.setVerticalSpacing(3)
        self._form.addRow(row(self.new_button, self.open_button, self.save_button))
        self._form.addRow("Kind", self.kind_box)
        self._form.addRow("Scenes", self.scenes)
        self._form.addRow("Tags", self.tags)
        self._form.addRow("Angles, °", self.angles)
        self._form.addRow("Positions", self.positions)
        self._form.addRow("Retardance, °", self.retardance)
        self._form.addRow(self.calibrate_box)
        self._filter_rows = []
        headings = [plain_label(text, "muted") for text in ("Name", "Slot", "Exposure, ms")]
        for name, slot, exposure in (headings, *self.filters):
            name.setFixedWidth(42)
            slot.setFixedWidth(32)
            self._filter_rows.append(row(name, slot, exposure))
            self._form.addRow("Filters" if name is headings[0] else "", self._filter_rows[-1])
        self._form.addRow(self.hdr_box)
        self._form.addRow("Bracket, ms", self.bracket)
        self._form.addRow("Exposure, ms", self.exposure)
        self._form.addRow("Frames", row(self.frames, plain_label("Retries"), self.retries))
        self._form.addRow("Settling, s", self.settle)
        self._form.addRow(row(self.darks_box, plain_label("from slot"), self.dark_slot))
        self._form.addRow("Trigger", row(self.trigger, plain_label("Strobe"), self.strobe))
        self._form.addRow(self.shifts_box)
        self.show_plan(Plan())

    @property
    def kind(self) -> type[CaptureKind]:
        return _FORMS[self.kind_box.currentIndex()][1]

    @property
    def _filter_count(self) -> int:
        return _FORMS[self.kind_box.currentIndex()][2]

    @property
    def _unused_keys(self) -> set[str]:
        return unused_keys(**self.kind.plan_values)

    @property
    def _is_bracketed(self) -> bool:
        return self.kind.name == "hdr" or ("hdr" not in self._unused_keys and self.hdr_box.isChecked())

    def show_plan(self, plan: Plan) -> None:
        self._is_filling = True
        fits = [kind is kind_for(plan) and count in (0, len(plan.filters)) for _, kind, count in _FORMS]
        self.kind_box.setCurrentIndex(fits.index(True))
        self.angles.setText(" ".join(map(typed.text_of, plan.angles_deg)))
        pairs = " ".join("_".join(map(typed.text_of, pair)) for pair in plan.angle_pairs_deg)
        self.positions.setText(pairs or typed.text_of(plan.positions))
        self.retardance.setText(" ".join(map(typed.text_of, plan.retardance_deg)))
        self.calibrate_box.setChecked(plan.calibrate)
        self.hdr_box.setChecked(plan.hdr and plan.kind != "hdr")
        self.bracket.setText(" ".join(typed.text_of(exposure_s, 1000) for exposure_s in plan.bracket_s))
        filters = (*plan.filters, *Plan().filters[len(plan.filters) :])
        for item, (name, slot, exposure) in zip(filters, self.filters, strict=True):
            name.setText(item.name)
            slot.setText(str(item.slot))
            exposure.setText(typed.text_of(item.exposure_s, 1000))
        self.exposure.setText(typed.text_of(plan.exposure_s, 1000))
        self.frames.setText(str(plan.frames))
        self.settle.setText(typed.text_of(plan.settle_s))
        self.darks_box.setChecked(plan.darks)
        self.dark_slot.setText(typed.text_of(plan.dark_slot))
        self.trigger.setText(plan.trigger or "")
        self.strobe.setText(plan.strobe or "")
        self.retries.setText(str(plan.retries))
        self.shifts_box.setChecked(plan.correct_shifts)
        self.tags.setText(", ".join(plan.tags))
        lines = [f"{scene.name}: {', '.join(scene.tags)}" if scene.tags else scene.name for scene in plan.scenes]
        if plan.scenes == Plan.of({"scenes": len(plan.scenes)}).scenes:
            lines = [str(len(lines))]
        elif len(lines) == 1 and lines[0].isdecimal():
            lines[0] += ":"
        self.scenes.setPlainText("\n".join(lines))
        self._is_filling = False
        self._read()
        # The form rounds numbers and splits tags, and a dataset resumes only under the very plan that began it.
        self._conclude(plan)
        self.mark_kept()

    def open_path(self, path: Path) -> None:
        self._folder = path.parent
        self._services.jobs.start("Opening the plan", lambda _: Plan.load(path), self.offer)

    @property
    def has_edits(self) -> bool:
        """Whether the form holds work that is in no plan file and no dataset."""
        return self._entries() != self._kept

    def mark_kept(self) -> None:
        self._kept = self._entries()

    def offer(self, plan: Plan, reason: str = "") -> None:
        """Show another plan, after asking if that would lose edits."""
        if self.has_edits and plan != self.plan:
            words = f"{reason} The plan has changes that are not saved. Discard them?".strip()
            show = partial(self.show_plan, plan)
            confirm(self, "Replace the plan", words, yes="Discard", no="Keep editing", on_yes=show)
        else:
            self.show_plan(plan)

    def _entries(self) -> tuple[object, ...]:
        """The form as typed, since a plan with a mistake in it is work too."""
        return (
            self.kind_box.currentIndex(),
            self.scenes.toPlainText(),
            *(line.text() for line in self.findChildren(QLineEdit) if line.parent() is self),
            *(box.isChecked() for box in self.findChildren(QCheckBox)),
        )

    def _line(self, tip: str, placeholder: str = "") -> QLineEdit:
        line = QLineEdit(placeholderText=placeholder)
        line.setMinimumWidth(30)
        line.textChanged.connect(self._read)
        explain(line, tip)
        return line

    def _check(self, text: str, tip: str) -> QCheckBox:
        box = check_box(text, tip)
        box.toggled.connect(self._read)
        return box

    def _choose_kind(self) -> None:
        if self._is_filling:
            return
        self.filters[0][0].setText("grey" if self._filter_count == 1 else "R")
        default = Plan.of(self.kind.plan_values)
        self.darks_box.setChecked(default.darks)
        self.calibrate_box.setChecked(default.calibrate)
        # Angles that were typed stay. A polarizer's usual ones would not do for a plate.
        if self.angles.text() in (" ".join(map(typed.text_of, usual)) for usual in (ANGLES_DEG, PLATE_ANGLES_DEG)):
            self.angles.setText(" ".join(map(typed.text_of, default.angles_deg)))
        self._read()

    def _read(self) -> None:
        if self._is_filling:
            return
        unused, is_bracketed = self._unused_keys, self._is_bracketed
        for field, applies in (
            (self.angles, "angles_deg" not in unused),
            (self.positions, "positions" not in unused),
            (self.retardance, "retardance_deg" not in unused),
            (self.calibrate_box, "calibrate" not in unused),
            (self.hdr_box, "hdr" not in unused and self.kind.name != "hdr"),
            (self.bracket, is_bracketed),
            (self.exposure, not is_bracketed),
            (self.settle, "settle_s" not in unused),
            (self.shifts_box, "correct_shifts" not in unused),
        ):
            self._form.setRowVisible(field, applies)
        for *_, exposure in self.filters:
            disable_because(exposure, "The bracket sets the exposures." if is_bracketed else None)
        is_stated = bool(self.retardance.text().strip())
        disable_because(self.calibrate_box, "The retardance is stated. Clear it to calibrate." if is_stated else None)
        for index, layout in enumerate(self._filter_rows):
            self._form.setRowVisible(layout, max(index, 1) <= self._filter_count)
        no_darks = None if self.darks_box.isChecked() else "Tick Darks first."
        disable_because(self.dark_slot, no_darks if self.kind.wheels else "With no wheel, you cover the lens.")
        try:
            self._conclude(Plan.of(self._values()))
        except InputError as error:
            self._conclude(None, *self._blame(str(error)))

    def _blame(self, words: str) -> tuple[str, QWidget | None]:
        """A mistake begins with a key of the plan or a label of the form. Returns it by label, and its field."""
        fields: list[tuple[str, str, QWidget | None]] = [
            ("scenes", "Scenes", self.scenes),
            ("tags", "Tags", self.tags),
            ("angles_deg", "Angles", self.angles),
            ("positions", "Positions", self.positions),
            ("angle_pairs_deg", "Positions", self.positions),
            ("retardance_deg", "Retardance", self.retardance),
            ("bracket_s", "Bracket", self.bracket),
            ("filters", "Filters", None),
            ("exposure_s", "Exposure", self.exposure),
            ("trigger", "Trigger", self.trigger),
            ("strobe", "Strobe", self.strobe),
            ("frames", "Frames", self.frames),
            ("retries", "Retries", self.retries),
            ("settle_s", "Settling", self.settle),
            ("dark_slot", "Dark slot", self.dark_slot),
        ]
        words += " Its limits are in seconds." * bool(re.match(r"(.*exposure_s|bracket_s[\[,])", words))
        if words.startswith("calibrate:"):
            words = "Retardance: A scene behind a fixed polarizer cannot tell it. Type it, or tick Calibrate."
        for key, label, _ in fields:
            words = re.sub(rf"^{key}\b", label, words)
        by_label = {label: field for _, label, field in fields}
        for name, slot, exposure in self.filters:
            by_label |= {f"Slot of {name.text()}": slot, f"Exposure of {name.text()}": exposure}
        return words, by_label.get(re.split(r"[:\[,]", words)[0])

    def _conclude(self, plan: Plan | None, problem: str = "", wrong: QWidget | None = None) -> None:
        self.plan, self.problem = plan, problem
        disable_because(self.save_button, problem)
        if wrong is not self.wrong_field:
            for field, style in ((self.wrong_field, ""), (wrong, _WRONG_STYLE)):
                if field:
                    field.setStyleSheet(style)
            self.wrong_field = wrong

    def _values(self) -> dict[str, Any]:
        text = self.scenes.toPlainText().strip()
        lines = [line.partition(":") for line in text.splitlines() if line.strip()]
        named = [{"name": name.strip(), "tags": tags.split(",")} for name, _, tags in lines]
        is_bracketed = self._is_bracketed

        def exposure_s(field: QLineEdit, label: str) -> float | None:
            return None if is_bracketed else typed.exposure_s(field.text(), label)

        # Only those that apply are read, so that a mistake in a hidden row stops nothing.
        readers: dict[str, Callable[[], object]] = {
            "scenes": lambda: int(text) if text.isdecimal() and len(text) < 10 else named,
            "tags": lambda: self.tags.text().split(","),
            "exposure_s": lambda: exposure_s(self.exposure, "Exposure"),
            "frames": lambda: typed.whole(self.frames.text(), "Frames"),
            "retries": lambda: typed.whole(self.retries.text(), "Retries"),
            "trigger": lambda: self.trigger.text().strip() or None,
            "strobe": lambda: self.strobe.text().strip() or None,
            "darks": self.darks_box.isChecked,
            "angles_deg": lambda: typed.numbers(self.angles.text(), "Angles"),
            "positions": lambda: typed.positions(self.positions.text()),
            "angle_pairs_deg": lambda: typed.pairs(self.positions.text()),
            "retardance_deg": lambda: typed.numbers(self.retardance.text(), "Retardance"),
            "calibrate": lambda: self.calibrate_box.isChecked() and not self.retardance.text().strip(),
            "hdr": lambda: is_bracketed,
            "bracket_s": lambda: (
                list(map(typed.seconds, typed.numbers(self.bracket.text(), "Bracket"))) if is_bracketed else []
            ),
            "filters": lambda: [
                {
                    "name": name.text().strip(),
                    "slot": typed.whole(slot.text(), f"Slot of {name.text()}"),
                    "exposure_s": exposure_s(exposure, f"Exposure of {name.text()}"),
                }
                for name, slot, exposure in self.filters[: self._filter_count]
            ],
            "settle_s": lambda: typed.number(self.settle.text(), "Settling"),
            "dark_slot": lambda: typed.whole(slot, "Dark slot") if (slot := self.dark_slot.text().strip()) else None,
            "correct_shifts": self.shifts_box.isChecked,
        }
        unused = self._unused_keys
        return {key: read() for key, read in readers.items() if key not in unused} | dict(self.kind.plan_values)

    def _ask_which(self) -> None:
        ask_for_file(self, "Open a plan", self._folder, self.open_path, "Plans (*.toml)", "All files (*)")

    def _ask_where(self) -> None:
        if self.plan is not None:
            ask_where_to_save(self, "Save the plan", self._folder / "plan.toml", partial(self._save, self.plan))

    def _save(self, plan: Plan, path: Path) -> None:
        self._folder = path.parent
        entries = self._entries()

        def saved(_: object) -> None:
            self._kept = entries
            self._services.announce(f"Saved {path}")

        # The dialog has asked before replacing a file.
        self._services.jobs.start("Saving the plan", lambda _: plan.save(path, overwrite=True), saved, must_finish=True)
