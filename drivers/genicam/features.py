"""A camera's own features as plain data, and which of them an operator may change."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from genicam import genapi

from polarlab.drivers.camera import Feature, FeatureKind, FeatureValue
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.genicam.controls import Controls
from polarlab.drivers.genicam.nodes import FAULTS, Nodes

_REFUSALS = {
    r"UserSet|^File|Firmware|Factory|Persisten|^DeviceUserID|(Save|Store|Load|Apply)$|Flash(Write|Erase)"
    r"|^GevCurrentIPConfiguration": "It would write to the camera's memory, or load settings from there.",
    r"^(Exposure(Time(Abs|Raw)?)|Gain(Abs|Raw)?|PixelFormat|Width|Height|Offset[XY])$|^AcquisitionFrameRate": (
        "Set it with the camera's controls, so that every frame records it."
    ),
    r"Gamma|LUT|Balance|BlackLevel|Sharp|Saturation|^Hue|Contrast|Brightness|Colou?r|Rgb|^Isp|Defect|Denois|Noise"
    r"|FlatField|Shading|HDR|Hdr|Knee|DigitalShift|Gain|^Exposure|Auto$|^(Adc|ADC)|Compression|^Test(Pattern|Image)": (
        "Samples would no longer be a known, linear measure of the light."
    ),
    r"Reverse|Binning|Decimation|^Region|^MultipleROI|^Center[XY]|^Pixel|^Component|^(Sensor|Video)Mode|Rotat": (
        "It would move or mix the pixels of the mosaic."
    ),
    r"^Trigger|^Acquisition|Sequencer|^Chunk|^Transfer|^GenDC|^TLParams|^DeviceReset|^DeviceRegisters|^GevCCP"
    r"|^GevSC(DA|PHostPort)|Heartbeat|Timestamp(Control)?Reset": (
        "Polarlab needs it to keep frames whole, fresh and in order."
    ),
}
_KINDS: dict[type, FeatureKind] = {
    genapi.IBoolean: "boolean",
    genapi.IInteger: "integer",
    genapi.IFloat: "float",
    genapi.IEnumeration: "enumeration",
    genapi.IString: "string",
    genapi.ICommand: "command",
}
_TRUTHS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


class FeatureTree:
    """Made, and written to, while the stream is stopped."""

    def __init__(self, nodes: Nodes, controls: Controls, camera: str) -> None:
        self._nodes, self._controls, self._camera = nodes, controls, camera
        self._categories = categories(nodes)
        self._note_unlocked()

    def listed(self) -> tuple[Feature, ...]:
        return tuple(map(self.described, self._categories))

    def described(self, name: str) -> Feature:
        unlocked = name in self._unlocked or self._nodes.writable(name)
        return describe(self._nodes, name, self._categories[name], unlocked)

    def checked(self, name: str, value: FeatureValue | None) -> tuple[Feature, FeatureValue]:
        """The feature as it stands and the value in its type, if that change is allowed."""
        camera, settings = self._camera, self._controls.settings
        if name not in self._categories:
            raise DeviceError(f"{camera} has no feature {name!r}. Choose one from its list.")
        before = self.described(name)
        if before.refusal:
            raise DeviceError(f"{name} of {camera} cannot be changed. {before.refusal}")
        if name.startswith(("Line", "Strobe")) and (settings.trigger or settings.strobe):
            raise DeviceError(f"{name} of {camera} cannot be changed now. Turn the trigger and the strobe off first.")
        try:
            return before, typed_value(before, value)
        except ValueError as error:
            raise DeviceError(f"{camera} cannot set {name} to {value!r}. {error}") from error

    def write(self, before: Feature, value: FeatureValue) -> None:
        node, controls = self._nodes.find(before.name), self._controls
        if before.kind == "command":
            node.execute()
        else:
            node.value = value
        # A maker's own feature may change the standard ones behind our back.
        with suppress(DeviceError):
            controls.restore_linear()
        if disturbed := controls.linear.corrected + controls.linear.faults:
            if before.value is not None:
                node.value = before.value
            raise DeviceError(
                f"{before.name} of {self._camera} cannot be changed. It alters {disturbed[0]}, and so the data."
            )
        controls.write(controls.settings)
        self._note_unlocked()

    def _note_unlocked(self) -> None:
        """A running stream locks features that can still be changed once it is stopped."""
        self._unlocked = {name for name in self._categories if not refusal_of(name) and self._nodes.writable(name)}


def refusal_of(name: str) -> str:
    return next((reason for pattern, reason in _REFUSALS.items() if re.search(pattern, name)), "")


def categories(nodes: Nodes) -> dict[str, tuple[str, ...]]:
    """Every feature's place in the tree, in the camera's order."""

    def walk(category: Any, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
        for child in category.features:
            if child.node.visibility == genapi.EVisibility.Invisible:
                continue
            if isinstance(child, genapi.ICategory):
                yield from walk(child, (*path, child.node.display_name))
            elif type(child) in _KINDS:
                yield child.node.name, path

    return dict(walk(nodes.find("Root"), ()))


def describe(nodes: Nodes, name: str, category: tuple[str, ...], unlocked: bool) -> Feature:
    node = nodes.find(name)
    kind = _KINDS[type(node)]
    is_number = kind in ("integer", "float")
    try:
        value = None if kind == "command" else nodes.read(name)
        allowed = nodes.range(name) if is_number and value is not None else None
        choices = nodes.choices(name)
    except (*FAULTS, UnicodeError):
        if not nodes.answers():
            raise
        value, allowed, choices = None, None, ()
    refusal = refusal_of(name) or ("" if unlocked else "The camera does not allow it to be changed.")
    description = node.node.description or node.node.tooltip
    unit = node.unit if is_number else ""
    return Feature(name, node.node.display_name, category, kind, value, description, unit, allowed, choices, refusal)


def typed_value(feature: Feature, value: FeatureValue | None) -> FeatureValue:
    """The value in the feature's own type. A `ValueError` says what to give instead."""
    text = "" if value is None else str(value).strip()
    if feature.kind == "boolean":
        if text.lower() not in _TRUTHS:
            raise ValueError("Give true or false.")
        return _TRUTHS[text.lower()]
    if feature.kind == "enumeration" and text not in feature.choices:
        raise ValueError(f"Choose one of {', '.join(feature.choices)}.")
    if feature.kind not in ("integer", "float"):
        return text
    try:
        # Whole numbers of 64 bits do not survive a float.
        number = int(text, 16 if "x" in text.lower() else 10) if re.fullmatch(r"-?\d+|0[xX]\w+", text) else float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (feature.kind == "integer" and number != int(number)):
        raise ValueError("Give a whole number." if feature.kind == "integer" else "Give a number.")
    if feature.range and not feature.range.minimum <= number <= feature.range.maximum:
        raise ValueError(f"Give a value from {feature.range.minimum:g} to {feature.range.maximum:g}.")
    return int(number) if feature.kind == "integer" else float(number)
