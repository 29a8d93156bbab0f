"""The choices that make up a request for the live 4f view."""

from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from polarlab.app.gui.widgets.controls import check_box, choice_box, disable_because, explain, number_box, push_button
from polarlab.app.gui.widgets.layouts import form, side_by_side
from polarlab.app.workflows.meta.live_scenes import SceneKind
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.scoring import SensorNoise

ORDINARY_LIGHT = "ordinary-light"
LIGHT_WORDS = {"coherent": "coherent, fully polarized light", "incoherent": "ordinary, incoherent light"}
_FAMILIES = (
    ("Ordinary light, mono", ORDINARY_LIGHT),
    ("Stage 1, mono", "stage1-mono"),
    ("Stage 1, RGB", "stage1-rgb"),
    ("Stage 2, mono", "stage2-mono"),
    ("Stage 2, RGB", "stage2-rgb"),
)
_MASKS = {"trained": "Trained", "random": "Random", "none": "None", "three-sector": "Three sectors"}
_SHIPPED_MASKS = ("trained", "random", "none")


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
        self.kind_box = narrow_box(
            "What the simulated camera looks at",
            ("Simulated, full Stokes", SceneKind.SIMULATED.value),
            ("The live view", SceneKind.STREAM.value),
        )
        self.size_box = narrow_box(
            "The side of the sensor. The focal length and the mask grow with it.",
            *((f"{side} × {side}", side) for side in (64, 128, 256, 512)),
        )
        self.size_box.activated.connect(self._choose_size)
        self.axes_box = QLineEdit(placeholderText="Such as HWSC")
        explain(self.axes_box, "The axis order of the next Stokes array that you open, if it does not state its own")
        self.pause_box = check_box("Pause", "Hold the scene, and go on trying designs on it")
        self.next_button = push_button("Another scene", "Generate another scene", self._next)
        rows = form(self)
        rows.addRow("Source", self.kind_box)
        rows.addRow("Array axes", self.axes_box)
        rows.addRow("Sensor, px", self.size_box)
        rows.addRow(side_by_side(self.pause_box, self.next_button))
        for signal in (self.kind_box.activated, self.size_box.activated, self.pause_box.clicked):
            signal.connect(self.changed)

    @property
    def kind(self) -> SceneKind:
        return SceneKind(self.kind_box.currentData())

    def show_file(self, path: Path) -> None:
        self.kind_box.removeItem(self.kind_box.findData(SceneKind.FILE.value))
        self.kind_box.addItem(path.name, SceneKind.FILE.value)
        select(self.kind_box, SceneKind.FILE.value)

    def show_design(self, design: Design) -> None:
        side = design.recipe.sensor_px
        self.size_box.setPlaceholderText(f"{side} × {side}")
        select(self.size_box, (self.sensor_px or side) if design.is_scalable else None)
        disable_because(self.size_box, None if design.is_scalable else "This design works at one size only.")
        disable_because(self.next_button, None if self.kind is SceneKind.SIMULATED else "Only simulated scenes vary.")

    def _choose_size(self) -> None:
        self.sensor_px = self.size_box.currentData()

    def _next(self) -> None:
        self.number += 1
        self.changed.emit()


class DesignControls(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._is_chosen = False
        self._mask = "trained"
        self.design_box = narrow_box("Stage 1 has refractive lenses, and stage 2 metalenses", *_FAMILIES)
        self.mask_box = narrow_box("Each mask comes with the decoder that was trained for it")
        self.light_box = narrow_box(
            "The light that is simulated",
            ("As the design assumes", None),
            ("Coherent, fully polarized", "coherent"),
            ("Ordinary, incoherent", "incoherent"),
        )
        rows = form(self)
        rows.addRow("Design", self.design_box)
        rows.addRow("Mask", self.mask_box)
        rows.addRow("Light", self.light_box)
        self.design_box.activated.connect(self._choose_design)
        self.mask_box.activated.connect(self._choose_mask)
        self.light_box.activated.connect(self.changed)

    @property
    def name(self) -> str:
        """Of a shipped design, or a file's path."""
        chosen = str(self.design_box.currentData())
        return f"{chosen}-{self._mask}" if self._has_masks else chosen

    @property
    def _has_masks(self) -> bool:
        return 0 < self.design_box.currentIndex() < len(_FAMILIES)

    def default_for(self, kind: SceneKind) -> None:
        """Until the operator chooses, real scenes get the one design that keeps their unpolarized light."""
        if not self._is_chosen:
            select(self.design_box, "stage1-rgb" if kind is SceneKind.SIMULATED else ORDINARY_LIGHT)

    def choose_file(self, path: Path) -> None:
        select_file(self.design_box, path)
        self._choose_design()

    def show_design(self, design: Design) -> None:
        self.mask_box.clear()
        for mask in _SHIPPED_MASKS if self._has_masks else (design.recipe.mask,):
            self.mask_box.addItem(_MASKS[mask], mask)
        select(self.mask_box, design.recipe.mask)
        disable_because(self.mask_box, None if self._has_masks else "This design's decoder knows only its own mask.")

    def _choose_design(self) -> None:
        self._is_chosen = True
        self.changed.emit()

    def _choose_mask(self) -> None:
        if self._has_masks and self.mask_box.currentData() in _SHIPPED_MASKS:
            self._mask = self.mask_box.currentData()
            self._choose_design()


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
        rows = form(self)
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
            disable_because(box, None if is_on else "Tick Add shot and read noise first.")
        self.changed.emit()
