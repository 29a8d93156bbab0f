"""The camera's controls. They show what the camera read back, not what it was asked for."""

import math

from pydantic import Field, PositiveFloat
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QSlider

from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.controls.features import FeatureDialog
from polarlab.app.gui.viewer.controls.section import Section
from polarlab.app.gui.widgets.controls import (
    choice_box,
    disable_because,
    explain,
    guard_wheel,
    number_box,
    push_button,
    say,
)
from polarlab.app.gui.widgets.layouts import form, row
from polarlab.app.workflows.live.state import CameraState, LiveState, Phase
from polarlab.drivers.camera import FeatureValue, Range
from polarlab.processing.core.region import Region

_SLIDER_STEPS_PER_STOP = 12
_MIN_EXPOSURE_S = 1e-6
_AWAY = {Phase.OPENING: "The camera is opening.", Phase.RECONNECTING: "The camera is reconnecting."}


class _OneCamera(Remembered):
    """Trigger and strobe start switched off, since the wiring may have changed."""

    exposure_s: PositiveFloat | None = None
    gain_db: float | None = None
    frame_rate_hz: PositiveFloat | None = None
    pixel_format: str | None = None


class _Remembered(Remembered):
    cameras: dict[str, _OneCamera] = Field(default_factory=dict)


def _slider_position(exposure_s: float) -> int:
    return round(_SLIDER_STEPS_PER_STOP * math.log2(max(exposure_s, _MIN_EXPOSURE_S)))


class CameraSection(Section):
    title = "Camera"
    crop_requested = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._remembered = services.settings.section("cameras", _Remembered).cameras
        change = services.session.change_camera

        self.exposure_box = number_box("Exposure time, in milliseconds", " ms", 3)
        self.exposure_box.setStepType(QDoubleSpinBox.StepType.AdaptiveDecimalStepType)
        self.exposure_box.valueChanged.connect(lambda value_ms: change(exposure_s=value_ms / 1000))
        self.exposure_slider = QSlider(Qt.Orientation.Horizontal)
        self.exposure_slider.setPageStep(_SLIDER_STEPS_PER_STOP)
        self.exposure_slider.valueChanged.connect(lambda at: change(exposure_s=2 ** (at / _SLIDER_STEPS_PER_STOP)))
        explain(self.exposure_slider, "Exposure time, on a scale of stops")
        guard_wheel(self.exposure_slider)
        tip = "Set the exposure once, just short of clipping (E)"
        self.auto_button = push_button("Auto", tip, services.session.auto_expose)
        self.gain_box = number_box("Analogue gain, in decibels. It adds noise: lengthen the exposure first.", " dB", 1)
        self.gain_box.valueChanged.connect(lambda value: change(gain_db=value))
        self.rate_box = number_box("Frames a second. A long exposure lowers it.", " fps", 1)
        self.rate_box.valueChanged.connect(lambda value: change(frame_rate_hz=value))
        self.format_box = choice_box("Pixel format. More bits resolve weaker polarization.")
        self.format_box.setSizePolicy(self.gain_box.sizePolicy())
        self.format_box.textActivated.connect(lambda name: change(pixel_format=name))
        self.trigger_box = choice_box("Take a frame at each pulse on one of the camera's inputs")
        self.trigger_box.activated.connect(lambda _: change(trigger=self.trigger_box.currentData()))
        self.strobe_box = choice_box("Make one of the camera's outputs active during each exposure, as for a flash")
        self.strobe_box.activated.connect(lambda _: change(strobe=self.strobe_box.currentData()))
        for lines in (self.trigger_box, self.strobe_box):
            lines.setSizePolicy(self.gain_box.sizePolicy())
        self.region_boxes = [
            number_box(f"The region's {name}, in sensor pixels") for name in ("left", "top", "width", "height")
        ]
        for box in self.region_boxes:
            box.valueChanged.connect(self._apply_region)
        tip = "Read out only the part of the sensor that is on screen"
        self.crop_button = push_button("Crop to view", tip, self.crop_requested.emit)
        self.whole_button = push_button("Whole sensor", "Read out the whole sensor", self._use_whole_sensor)
        self.features_button = push_button("More…", "Every other feature of the camera (Ctrl+F)", self._open_features)
        self.features = FeatureDialog(self, services.session.list_features, self._set_feature)
        self._is_setting_feature = False

        layout = form(self)
        layout.addRow("Exposure", self.exposure_box)
        layout.addRow(row(self.exposure_slider, self.auto_button))
        layout.addRow("Gain", self.gain_box)
        layout.addRow("Frame rate", self.rate_box)
        layout.addRow("Format", self.format_box)
        layout.addRow("Trigger", self.trigger_box)
        layout.addRow("Strobe", self.strobe_box)
        layout.addRow("Left, top", row(*self.region_boxes[:2]))
        layout.addRow("Size", row(*self.region_boxes[2:]))
        for button in (self.crop_button, self.whole_button, self.features_button):
            button.setStyleSheet("padding: 2px 3px")
        layout.addRow(row(self.crop_button, self.whole_button, self.features_button))
        self._show_camera(LiveState())

    def applies_to(self, state: LiveState) -> bool:
        return state.playback is None

    def show_state(self, state: LiveState, previous: LiveState) -> None:
        if state.camera is not None and state.camera is not previous.camera and not state.borrower:
            self._remember(state.camera, is_new=previous.camera is None or previous.source is not state.source)
        if state.camera is not previous.camera or _situation(state) != _situation(previous):
            self._show_camera(state)
        if self.features.isVisible() or state.features is not previous.features:
            self._show_features(state, previous)

    def _open_features(self) -> None:
        self.services.session.list_features()
        self.features.show()
        self.features.raise_()
        self.features.search_edit.setFocus()

    def _set_feature(self, name: str, value: FeatureValue | None) -> None:
        self._is_setting_feature = True
        self.services.session.set_feature(name, value)

    def _show_features(self, state: LiveState, previous: LiveState) -> None:
        if state.source is not previous.source:
            self.features.close()
        if is_listed_again := state.features is not previous.features:
            self.features.show_features(state.features or ())
        if self._is_setting_feature and state.errors:
            say(self.features.refusal, " ".join(state.errors))
        self._is_setting_feature &= not is_listed_again

    def _remember(self, camera: CameraState, *, is_new: bool) -> None:
        if camera.limits.exposure_s is None:
            return
        if is_new and (before := self._remembered.get(camera.info.id)):
            wanted = before.model_dump(exclude_none=True)
            if before.pixel_format not in camera.limits.pixel_formats:
                wanted.pop("pixel_format", None)
            self.services.session.change_camera(**wanted)
        else:
            self._remembered[camera.info.id] = _OneCamera.model_validate(camera.settings, from_attributes=True)

    def _show_camera(self, state: LiveState) -> None:
        camera = state.camera
        if camera is None or state.borrower or state.phase is Phase.RECONNECTING:
            in_use = state.borrower and f"The camera is in use by {state.borrower}."
            reason = in_use or _AWAY.get(state.phase, "No camera is open. Choose one above.")
            for box in (self.exposure_box, self.rate_box, self.gain_box, *self.region_boxes):
                _show_number(box, None, None, reason)
            self.format_box.clear()
            buttons = self.auto_button, self.crop_button, self.whole_button, self.features_button
            for control in (self.exposure_slider, self.format_box, self.trigger_box, self.strobe_box, *buttons):
                disable_because(control, reason)
            return
        settings, limits = camera.settings, camera.limits
        fixed = "This source cannot change this setting."
        lacks = "This source has no {} to set.".format
        _show_number(self.exposure_box, settings.exposure_s, limits.exposure_s, lacks("exposure"), factor=1000)
        _show_number(self.gain_box, settings.gain_db, limits.gain_db, lacks("gain"))
        no_rate = "The trigger's pulses set the pace." if settings.trigger else lacks("frame rate")
        _show_number(self.rate_box, settings.frame_rate_hz, limits.frame_rate_hz, no_rate)
        _show_lines(self.trigger_box, settings.trigger, limits.triggers, lacks("trigger input"))
        _show_lines(self.strobe_box, settings.strobe, limits.strobes, lacks("strobe output"))
        for box, allowed in ((self.gain_box, limits.gain_db), (self.rate_box, limits.frame_rate_hz)):
            box.setSingleStep(max(allowed.step if allowed else 0, 1))
        # Arrows that step by less than the camera can would be read back as no change.
        step_ms, kinds = 1000 * limits.exposure_s.step if limits.exposure_s else 0, QDoubleSpinBox.StepType
        is_coarse = step_ms > self.exposure_box.value() / 100
        self.exposure_box.setStepType(kinds.DefaultStepType if is_coarse else kinds.AdaptiveDecimalStepType)
        self.exposure_box.setSingleStep(max(step_ms, 0.001))
        disable_because(self.features_button, None if camera.has_features else "This source has no further features.")
        spans = (limits.offset_x, limits.offset_y, limits.width, limits.height)
        can_crop = any(span.minimum < span.maximum for span in spans[2:])
        for box, value, span in zip(self.region_boxes, settings.region, spans, strict=True):
            _show_number(box, value, span if can_crop else None, fixed)
            box.setSingleStep(span.step or 1)
        for button in (self.crop_button, self.whole_button):
            disable_because(button, None if can_crop else fixed)

        if limits.exposure_s and settings.exposure_s and not self.exposure_slider.isSliderDown():
            with QSignalBlocker(self.exposure_slider):
                ends = limits.exposure_s.minimum, limits.exposure_s.maximum
                self.exposure_slider.setRange(*map(_slider_position, ends))
                self.exposure_slider.setValue(_slider_position(settings.exposure_s))
        disable_because(self.exposure_slider, None if limits.exposure_s else lacks("exposure"))
        busy = "The exposure is being found." if state.auto_exposing else None
        disable_because(self.auto_button, busy if limits.exposure_s else lacks("exposure"))

        formats = limits.pixel_formats or (settings.pixel_format,)
        if formats != tuple(map(self.format_box.itemText, range(self.format_box.count()))):
            self.format_box.clear()
            self.format_box.addItems(formats)
        self.format_box.setCurrentText(settings.pixel_format)
        disable_because(self.format_box, None if len(formats) > 1 else "This source has only one pixel format.")

    def _apply_region(self) -> None:
        self.services.session.change_camera(region=Region(*(round(box.value()) for box in self.region_boxes)))

    def _use_whole_sensor(self) -> None:
        if camera := self.services.feed.state.camera:
            whole = Region(0, 0, camera.info.sensor_width, camera.info.sensor_height)
            self.services.session.change_camera(region=whole)


def _situation(state: LiveState) -> object:
    return state.phase, state.auto_exposing, state.borrower


def _show_lines(box: QComboBox, chosen: str | None, offered: tuple[str, ...], reason: str) -> None:
    choices = (None, *offered)
    if choices != tuple(map(box.itemData, range(box.count()))):
        box.clear()
        for choice in choices:
            box.addItem(choice.replace(":", ", ") if choice else "Off", choice)
    box.setCurrentIndex(choices.index(chosen))
    disable_because(box, None if offered else reason)


def _show_number(box: QDoubleSpinBox, value: float | None, span: Range | None, reason: str, factor: float = 1) -> None:
    """`reason` says why, if the number cannot be changed."""
    disable_because(box, None if span and value is not None else reason)
    is_being_typed_in = box.hasFocus() and box.cleanText() != box.textFromValue(box.value())
    if is_being_typed_in:
        return
    with QSignalBlocker(box):
        box.setSpecialValueText("–" if value is None else "")
        value = value or 0
        span = span or Range(value, value)
        box.setRange(min(span.minimum, value) * factor, max(span.maximum, value) * factor)
        box.setValue(value * factor)
