"""The import dialog's typed settings: which samples to read, what their codes mean, and where the angles lie."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import check_box, choice_box, disable_because, number_box, plain_label
from polarlab.app.gui.widgets.layouts import form, row
from polarlab.app.workflows.library.importing import ImportTrial, fitting_sizes
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.layout import IMX250MZR
from polarlab.processing.core.pixel_formats import PixelFormat
from polarlab.processing.files.evidence.insisting import INSIST_ADVICE
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.scenes.decoding import BAYER_ORDERS

_PIXEL_FORMATS = {
    "Mono8": "8 bits",
    "Mono10": "10 bits in 2 bytes",
    "Mono10p": "4 in 5 bytes",
    "Mono10Packed": "2 in 3 bytes",
    "Mono12": "12 bits in 2 bytes",
    "Mono12p": "2 in 3 bytes",
    "Mono12Packed": "2 in 3 bytes",
    "Mono14": "14 bits in 2 bytes",
    "Mono16": "16 bits",
    "PolarizedAngles_0d_45d_90d_135d_Mono8": "four angles a pixel",
    "PolarizedAngles_0d_45d_90d_135d_BayerRG8": "four angles a pixel",
}
_AXES = {
    2: ("HW", "WH"),
    3: ("NHW", "HWN", "AHW", "HWA", "NWH", "AWH"),
    4: ("NAHW", "NHWA", "HWAN", "AHWC", "HWAC", "HWCA"),
    5: ("NAHWC", "NHWAC"),
}
_AXES_TIP = "A letter for each of the array's axes, in order"
_AXES_KEY = "N is frames, A angles, H rows, W columns and C colours."
_ANGLES_TIP = (
    "The polarizer's angle for each picture, in degrees and in the file's order. A wrong order gives wrong AoP."
)
_MAX_LISTED_ANGLES = 37
_TWIN_PACKINGS = (
    "Mono10Packed, Mono12p and Mono12Packed give files of one length. Compare them: a wrong one looks noisy or striped."
)


class ImportFields(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setFixedWidth(292)
        self._byte_count = 0
        self.format_box = choice_box(
            "How the camera packed its samples. Bayer and Polarized formats are packed like the Mono ones.",
            [(f"{name} ({words})", name) for name, words in _PIXEL_FORMATS.items()],
        )
        self.format_box.view().setMinimumWidth(self.format_box.view().sizeHintForColumn(0))
        self.format_box.setMinimumWidth(60)
        self.size_box = _typed_box("Width × height. Type it, or choose one that fits the file's length.")
        self.size_hint = plain_label(role="muted", wrap=True)
        self.order_box = choice_box("Which byte of a sample is first", [("Little-endian", None), ("Big-endian", "big")])
        self.header_box = _count_box("How much to skip at the start of the file", 2**31, " bytes")
        self.trailer_box = _count_box("How much to skip after each frame", 2**31, " bytes")
        self.array_box = choice_box("Which of the file's arrays holds the frames")
        self.axes_box = _typed_box(_AXES_TIP, "As its shape shows")
        self.axes_hint = plain_label(role="muted", wrap=True)
        self.rows_box = choice_box(
            "A camera's array begins with its top row, but FITS viewers draw the first row at the bottom.",
            [("Top row first", "top-down"), ("Bottom row first", "bottom-up")],
        )
        self.series_box = check_box("", "Play, measure and export the numbered files as one recording, on one scale")
        self.insist_box = check_box(
            "Insist on these answers",
            "Read the files as stated, although their samples seem to contradict it. Exports record that you insisted.",
        )
        self.gamma_box = choice_box(
            "Undo the tagged gamma if the samples were converted, and ignore it if they were only saved again.",
            [("Undo it", "undo"), ("Ignore the tag", "ignore")],
        )
        self.bayer_box = choice_box(
            "The pictures still hold their Bayer pattern. Its order gives them colour.",
            [("Not known: grey", None), *((order, order) for order in BAYER_ORDERS)],
        )
        self.angles_box = _typed_box(_ANGLES_TIP, "Type or choose")
        self.alignment_box = choice_box(
            "Where the bits lie in each 16-bit sample",
            [("As the samples show", None), ("Right (low bits)", "right"), ("Left (high bits)", "left")],
        )
        self.black_box = number_box("The stored value that means no light", decimals=3)
        self.black_box.setMaximum(2**32)
        self.x_box = _count_box("The sensor column at which the frame was cropped", 99_999, " across")
        self.y_box = _count_box("The sensor row at which the frame was cropped", 99_999, " down")
        self.tiles_box = choice_box(
            "The tiles' angles, row by row. Only the camera's manual can tell: a wrong order gives wrong angles.",
            [("{}° {}° over {}° {}°".format(*order), ",".join(map(str, order))) for order in permutations(ANGLES_DEG)],
        )
        for box in (self.format_box, self.tiles_box, self.array_box, self.rows_box, self.gamma_box):
            box.setPlaceholderText("Choose")
        self._form = form(self)
        self._add_heading("Headerless file")
        self._form.addRow("Pixel format", self.format_box)
        self._form.addRow("Size", self.size_box)
        self._form.addRow("Byte order", self.order_box)
        self._form.addRow("Header", self.header_box)
        self._form.addRow("Trailer", self.trailer_box)
        self._form.addRow(self.size_hint)
        self._headerless_rows = range(self._form.rowCount())
        self._add_heading("Samples")
        self._form.addRow("Array", self.array_box)
        self._form.addRow("Axes", self.axes_box)
        self._form.addRow(self.axes_hint)
        self._form.addRow("Row order", self.rows_box)
        self._form.addRow("Alignment", self.alignment_box)
        self._form.addRow("Black level", self.black_box)
        self._form.addRow("Gamma", self.gamma_box)
        self._form.addRow(self.series_box)
        first = self._form.rowCount()
        self._add_heading("Layout")
        self._form.addRow("Mosaic offset", row(self.x_box, self.y_box))
        self._form.addRow("Tile order", self.tiles_box)
        self._layout_rows = range(first, self._form.rowCount())
        self._form.addRow("Angles", self.angles_box)
        self._form.addRow("Bayer order", self.bayer_box)
        self._form.addRow(self.insist_box)

        self.format_box.activated.connect(self._suggest_sizes)
        for number in (self.header_box, self.trailer_box):
            number.valueChanged.connect(self._suggest_sizes)
        for box in (
            self.format_box,
            self.order_box,
            self.alignment_box,
            self.tiles_box,
            self.array_box,
            self.rows_box,
            self.gamma_box,
        ):
            box.activated.connect(self.changed)
        for box in (self.size_box, self.axes_box, self.angles_box):
            box.editTextChanged.connect(self.changed)
        self.bayer_box.activated.connect(self.changed)
        self.series_box.clicked.connect(self.changed)
        self.insist_box.clicked.connect(self.changed)
        for number in (self.header_box, self.trailer_box, self.black_box, self.x_box, self.y_box):
            number.valueChanged.connect(self.changed)

    @property
    def offset(self) -> tuple[int, int]:
        return round(self.x_box.value()), round(self.y_box.value())

    def values(self) -> dict[str, Any]:
        """Keys of an `ImportPreset`, not yet checked."""
        return {
            "pixel_format": self.format_box.currentData(),
            "size": self.size_box.currentText().partition("(")[0].strip() or None,
            "byte_order": self.order_box.currentData(),
            "header_bytes": round(self.header_box.value()) or None,
            "trailer_bytes": round(self.trailer_box.value()) or None,
            "array": self.array_box.currentData(),
            "axes": self.axes_box.currentText().strip() or None,
            "row_order": self.rows_box.currentData(),
            "series": self.series_box.isChecked(),
            "insist": self.insist_box.isChecked(),
            "gamma": self.gamma_box.currentData(),
            "alignment": self.alignment_box.currentData(),
            "black_level": self.black_box.value() or None,
        }

    def show_preset(self, preset: ImportPreset, offset: tuple[int, int]) -> None:
        self.blockSignals(True)
        if preset.pixel_format and self.format_box.findData(preset.pixel_format) < 0:
            self.format_box.addItem(preset.pixel_format, preset.pixel_format)
        self.format_box.setCurrentIndex(self.format_box.findData(preset.pixel_format))
        self.size_box.setEditText("{}×{}".format(*preset.size) if preset.size else "")
        self.order_box.setCurrentIndex(int(preset.byte_order == "big"))
        self.header_box.setValue(preset.header_bytes or 0)
        self.trailer_box.setValue(preset.trailer_bytes or 0)
        self._list_arrays({}, preset.array)
        self.axes_box.setEditText(preset.axes or "")
        self.angles_box.setEditText(_angle_words(preset.angles or ()))
        self.rows_box.setCurrentIndex(self.rows_box.findData(preset.row_order))
        self.series_box.setChecked(preset.series)
        self.insist_box.setChecked(preset.insist)
        self.gamma_box.setCurrentIndex(self.gamma_box.findData(preset.gamma))
        order = layout.bayer_order if (layout := preset.parsed_layout) else None
        self.bayer_box.setCurrentIndex(self.bayer_box.findData(order) if order else 0)
        self.alignment_box.setCurrentIndex(max(self.alignment_box.findData(preset.alignment), 0))
        self.black_box.setValue(preset.black_level or 0)
        self.x_box.setValue(offset[0])
        self.y_box.setValue(offset[1])
        self.tiles_box.setCurrentIndex(self.tiles_box.findData(",".join(map(str, preset.tiles or ()))))
        self.blockSignals(False)
        self._suggest_sizes()

    def show_form(self, form: str | None, trial: ImportTrial, *, has_bayer: bool) -> None:
        """`form` is as `LayoutChoices` has it."""
        self._form.setRowVisible(self.bayer_box, has_bayer)
        for index in self._layout_rows:
            self._form.setRowVisible(index, trial.needs_layout)
        self._form.setRowVisible(self.angles_box, trial.may_be_angles or form == "angles")
        disable_because(self.tiles_box, None if form == "tiles" else "Choose Four tiles first.")
        disable_because(self.angles_box, None if form == "angles" else "Choose Whole pictures first.")
        for box in (self.x_box, self.y_box):
            disable_because(box, "Whole pictures have no mosaic." if form else None)

    def show_trial(self, trial: ImportTrial) -> None:
        """A row that holds a value stays, so that no setting acts unseen."""
        values, samples = self.values(), trial.samples
        self._list_arrays(trial.arrays, values["array"])
        _list(self.axes_box, _AXES.get(len(trial.shape), ()))
        usual = [trial.named_angles] if trial.named_angles else _usual_angles(samples.plane_count)
        _list(self.angles_box, [_angle_words(each) for each in usual])
        self.axes_hint.setText(f"Its shape is {_shape_words(trial.shape)}. " * bool(trial.shape) + _AXES_KEY)
        self.series_box.setText(
            f"One series of {trial.series_count} numbered files" if trial.series_count else "Series"
        )
        self.black_box.setSpecialValueText("As the file says" * samples.has_black_level)
        has_axes = len(trial.shape) > 2 or trial.needs_axes or values["axes"]
        applies = {
            self.array_box: len(trial.arrays) > 1 or values["array"],
            self.axes_box: has_axes,
            self.axes_hint: has_axes,
            self.rows_box: trial.needs_row_order or values["row_order"],
            self.gamma_box: samples.has_gamma or trial.needs_gamma or values["gamma"],
            self.series_box: trial.series_count > 1 or values["series"],
            self.insist_box: INSIST_ADVICE in trial.fault + trial.mosaic_fault or values["insist"],
        }
        for control, is_shown in applies.items():
            self._form.setRowVisible(control, bool(is_shown))
        for index in self._headerless_rows:
            self._form.setRowVisible(index, trial.headerless_bytes is not None)
        is_used = trial.white_levels or trial.sample is None or self.alignment_box.currentData()
        disable_because(self.alignment_box, None if is_used else "These samples can lie in only one way.")
        if (trial.headerless_bytes or 0) != self._byte_count:
            self._byte_count = trial.headerless_bytes or 0
            self._suggest_sizes()

    def _list_arrays(self, shapes: dict[str, tuple[int, ...]], chosen: str | None) -> None:
        names = list(dict.fromkeys([*shapes, *([chosen] if chosen else [])]))
        if names != [self.array_box.itemData(index) for index in range(self.array_box.count())]:
            self.array_box.clear()
            for name in names:
                self.array_box.addItem(f"{name} ({_shape_words(shapes[name])})" if shapes.get(name) else name, name)
        self.array_box.setCurrentIndex(names.index(chosen) if chosen else -1)

    def _suggest_sizes(self) -> None:
        name, typed = self.format_box.currentData(), self.size_box.currentText()
        frame_bytes, trailer_bytes = self._byte_count - round(self.header_box.value()), round(self.trailer_box.value())
        sizes = fitting_sizes(frame_bytes, name, trailer_bytes) if name else []
        self.size_box.blockSignals(True)
        self.size_box.clear()
        self.size_box.addItems([f"{w}×{h}" + (f" ({count} frames)" if count > 1 else "") for w, h, count in sizes])
        self.size_box.setCurrentIndex(-1)
        self.size_box.setEditText(typed.partition("(")[0].strip())
        self.size_box.blockSignals(False)
        words = f"The file has {self._byte_count:,} bytes. "
        if not name:
            words += "Choose a pixel format to list the sizes that fit."
        elif sizes:
            words += f"The list has {len(sizes)} that fit. A wrong width shears the picture."
        else:
            words += "No usual size fits. Type one, or check the format, the header and the trailer."
        if name and PixelFormat.parse(name).stored_bits == 12:
            words += f"\n\n{_TWIN_PACKINGS}"
        self.size_hint.setText(words)

    def _add_heading(self, title: str) -> None:
        heading = plain_label(title, "muted")
        heading.setFont(theme.font(bold=True))
        heading.setContentsMargins(0, 6, 0, 0)
        self._form.addRow(heading)


def _typed_box(tip: str, placeholder: str = "") -> QComboBox:
    box = choice_box(tip)
    box.setEditable(True)
    box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
    box.setCompleter(None)  # type: ignore[arg-type]
    if edit := box.lineEdit():
        edit.setPlaceholderText(placeholder)
    return box


def _list(box: QComboBox, texts: Sequence[str]) -> None:
    """What is typed stays."""
    if list(texts) != [box.itemText(index) for index in range(box.count())]:
        typed = box.currentText()
        with QSignalBlocker(box):
            box.clear()
            box.addItems(list(texts))
            box.setCurrentIndex(-1)
            box.setEditText(typed)


def _usual_angles(count: int) -> list[Sequence[float]]:
    """Even steps over half a turn or a whole one, and the order of Sony's cell."""
    sets: list[Sequence[float]] = [ANGLES_DEG, IMX250MZR.angles_deg or ()] if count % 4 == 0 else []
    if 0 < count <= _MAX_LISTED_ANGLES:
        spans = [(180, count), (180, count - 1), (360, count), (360, count - 1)]
        steps = [span // parts for span, parts in spans if span % parts == 0 and span // parts < 90]
        sets += [range(0, step * count, step) for step in steps]
    return list(dict.fromkeys(map(tuple, sets)))


def _angle_words(angles_deg: Sequence[float]) -> str:
    return ", ".join(f"{angle:.12g}" for angle in angles_deg)


def _shape_words(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))


def _count_box(tip: str, maximum: int, suffix: str) -> QDoubleSpinBox:
    box = number_box(tip, suffix)
    box.setMaximum(maximum)
    return box
