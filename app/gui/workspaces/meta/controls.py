"""The choices that make up a request for the live 4f view."""

from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from polarlab.app.gui.widgets.controls import check_box, choice_box, explain, number_box, push_button
from polarlab.app.gui.widgets.layouts import form, side_by_side
from polarlab.app.workflows.meta.live_scenes import SceneKind
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.recipe import MAX_BANDWIDTH_NM
from polarlab.processing.metaoptics.scoring import SensorNoise
from polarlab.processing.metaoptics.system import Coherence

LIGHT_WORDS = {"coherent": "coherent, fully polarized light", "incoherent": "ordinary, incoherent light"}
_GRATINGS = (("Ordinary light, mono", "ordinary-light"), ("Ordinary light, RGB", "ordinary-light-rgb"))
_FAMILIES = (
    ("Stage 1, mono", "stage1-mono"),
    ("Stage 1, RGB", "stage1-rgb"),
    ("Stage 2, mono", "stage2-mono"),
    ("Stage 2, RGB", "stage2-rgb"),
)
_MASKS = (("Trained", "trained"), ("Random", "random"), ("None", "none"))
_STREAM_FIELD_PX = 512


def select(box: QComboBox, value: object) -> None:
    box.setCurrentIndex(box.findData(value))


def select_file(box: QComboBox, path: Path) -> None:
    if box.findData(str(path)) < 0:
        box.addItem(path.name, str(path))
    select(box, str(path))


def narrow_box(tip: str, *choices: tuple[str, object]) -> QComboBox:
    """A long file name in it must not widen the panel."""
    box = choice_box(tip, choices)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


class SceneControls(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.number = 0
        self.sensor_px: int | None = None
        """Until the operator chooses, each design has its own."""
        self._is_field_chosen = False
        self.kind_box = narrow_box(
            "What the simulated camera looks at",
            ("Simulated, full Stokes", SceneKind.SIMULATED.value),
            ("The live view", SceneKind.STREAM.value),
        )
        self.field_box = narrow_box(
            "The square that is taken from the middle of the frame. A smaller one is demosaiced sooner.",
            ("Largest square", None),
            *((f"Middle {side} px", side) for side in (1024, _STREAM_FIELD_PX, 256)),
        )
        self.size_box = narrow_box(
            "The side of the sensor. The focal length and the mask grow with it.",
            *((f"{side} × {side}", side) for side in (64, 128, 256, 512)),
        )
        self.size_box.activated.connect(self._choose_size)
        self.field_box.activated.connect(self._choose_field)
        self.axes_box = QLineEdit(placeholderText="Such as HWSC, then Enter")
        explain(self.axes_box, "The array's axes in order: H rows, W columns, S Stokes values, C colours, N images")
        self.pause_box = check_box("Pause", "Hold the scene, and go on trying designs on it")
        self.next_button = push_button("Another scene", "Generate another scene", self._next)
        self._buttons = side_by_side(self.pause_box, self.next_button)
        self._rows = rows = form(self)
        rows.addRow("Source", self.kind_box)
        rows.addRow("Array axes", self.axes_box)
        rows.addRow("Field", self.field_box)
        rows.addRow("Sensor, px", self.size_box)
        rows.addRow(self._buttons)
        self.ask_for_axes(is_needed=False)
        for box in (self.kind_box, self.field_box, self.size_box):
            box.activated.connect(self.changed)
        self.pause_box.clicked.connect(self.changed)

    @property
    def kind(self) -> SceneKind:
        return SceneKind(self.kind_box.currentData())

    def ask_for_axes(self, *, is_needed: bool) -> None:
        self._rows.setRowVisible(self.axes_box, is_needed)

    def show_file(self, path: Path) -> None:
        self.kind_box.removeItem(self.kind_box.findData(SceneKind.FILE.value))
        self.kind_box.addItem(path.name, SceneKind.FILE.value)
        select(self.kind_box, SceneKind.FILE.value)

    def show_source(self, *, is_footage: bool) -> None:
        """Footage is a camera or several frames. Until the operator chooses, it gets a field that keeps up."""
        is_simulated = self.kind is SceneKind.SIMULATED
        self._rows.setRowVisible(self.field_box, not is_simulated)
        self._rows.setRowVisible(self._buttons, is_simulated or is_footage)
        self.next_button.setVisible(is_simulated)
        if not (is_simulated or is_footage):
            self.pause_box.setChecked(False)
        if not self._is_field_chosen:
            self.field_box.setCurrentIndex(self.field_box.findData(_STREAM_FIELD_PX) if is_footage else 0)

    def show_design(self, design: Design) -> None:
        self._rows.setRowVisible(self.size_box, design.is_scalable)
        if design.is_scalable:
            side = design.recipe.sensor_px
            self.size_box.setPlaceholderText(f"{side} × {side}")
            select(self.size_box, self.sensor_px or side)

    def _choose_size(self) -> None:
        self.sensor_px = self.size_box.currentData()

    def _choose_field(self) -> None:
        self._is_field_chosen = True

    def _next(self) -> None:
        self.number += 1
        self.changed.emit()


class DesignControls(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._is_chosen = False
        self._design: Design | None = None
        self._own_nm = 0.0
        tip = "Gratings work in ordinary light. The stages need coherent light: 1 has lenses, and 2 metalenses."
        self.design_box = narrow_box(tip, *_GRATINGS, *_FAMILIES)
        self.mask_box = narrow_box("Each mask comes with the decoder that was trained for it", *_MASKS)
        self.light_box = narrow_box(
            "The light that is simulated",
            ("As the design assumes", None),
            ("Coherent, fully polarized", "coherent"),
            ("Ordinary, incoherent", "incoherent"),
        )
        self.bandwidth_box = number_box("Each line's full width at half height. The decoder is told it.", " nm", 2, 0.5)
        self.bandwidth_box.setRange(0, MAX_BANDWIDTH_NM)
        self._rows = rows = form(self)
        rows.addRow("Design", self.design_box)
        rows.addRow("Mask", self.mask_box)
        rows.addRow("Light", self.light_box)
        rows.addRow("Bandwidth", self.bandwidth_box)
        rows.setRowVisible(self.bandwidth_box, False)
        self.bandwidth_box.valueChanged.connect(self.changed)
        for box in (self.design_box, self.mask_box):
            box.activated.connect(self._choose_design)
        self.light_box.activated.connect(self.changed)

    @property
    def name(self) -> str:
        """Of a shipped design, or a file's path."""
        chosen = str(self.design_box.currentData())
        return f"{chosen}-{self.mask_box.currentData()}" if self._has_masks else chosen

    @property
    def light(self) -> Coherence | None:
        """None is the design's own, here and in `bandwidth_nm`. A hidden box has no say."""
        return None if self._design and self._design.grating else self.light_box.currentData()

    @property
    def bandwidth_nm(self) -> float | None:
        return None if self.bandwidth_box.value() == self._own_nm else self.bandwidth_box.value()

    @property
    def _has_masks(self) -> bool:
        return any(self.design_box.currentData() == name for _, name in _FAMILIES)

    def default_for(self, kind: SceneKind, *, is_colour: bool) -> None:
        """Until the operator chooses, real scenes get a design that keeps their unpolarized light."""
        if not self._is_chosen:
            select(self.design_box, "stage1-rgb" if kind is SceneKind.SIMULATED else _GRATINGS[is_colour][1])

    def choose_file(self, path: Path) -> None:
        select_file(self.design_box, path)
        self._choose_design()

    def show_design(self, design: Design) -> None:
        self._rows.setRowVisible(self.mask_box, self._has_masks)
        self._rows.setRowVisible(self.light_box, design.grating is None)
        self._rows.setRowVisible(self.bandwidth_box, design.grating is not None)
        if design is not self._design:
            self._design = design
            with QSignalBlocker(self.bandwidth_box):
                self.bandwidth_box.setValue(design.recipe.bandwidth_nm)
            self._own_nm = self.bandwidth_box.value()

    def _choose_design(self) -> None:
        self._is_chosen = True
        self.changed.emit()


class NoiseControls(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._is_chosen = False
        self.on_box = check_box(
            "Add shot and read noise",
            "Choosing a design sets the noise it was trained for, until you change it",
            checked=True,
        )
        self.read_box = number_box("The read noise's standard deviation, as a share of white", " %", 2, 0.1)
        self.read_box.setRange(0, 100)
        self.well_box = number_box("The electrons that white frees. Fewer give more shot noise.", " e⁻", 0, 1000)
        self.well_box.setRange(1, 1e7)
        self._rows = rows = form(self)
        rows.addRow(self.on_box)
        rows.addRow("Read noise", self.read_box)
        rows.addRow("Full well", self.well_box)
        for box in (self.read_box, self.well_box):
            box.valueChanged.connect(self._choose)
        self.on_box.toggled.connect(self._switch)

    @property
    def noise(self) -> SensorNoise:
        if not self.on_box.isChecked():
            return SensorNoise()
        return SensorNoise(self.read_box.value() / 100, self.well_box.value())

    def show_design(self, design: Design) -> None:
        if not self._is_chosen:
            with QSignalBlocker(self.read_box), QSignalBlocker(self.well_box):
                self.read_box.setValue(100 * design.recipe.read_noise)
                self.well_box.setValue(design.recipe.full_well_e)

    def _choose(self) -> None:
        self._is_chosen = True
        self.changed.emit()

    def _switch(self, is_on: bool) -> None:
        for box in (self.read_box, self.well_box):
            self._rows.setRowVisible(box, is_on)
        self.changed.emit()
