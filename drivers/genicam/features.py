"""A camera's own features as plain data, and which of them an operator may change."""

import math
import re
from collections.abc import Iterator
from typing import Any

from genicam import genapi

from polarlab.drivers.camera import Feature, FeatureKind, FeatureValue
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
    except FAULTS:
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
