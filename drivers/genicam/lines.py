"""A camera's electrical lines: an input whose pulses start exposures, and an output that is active during them."""

import re

from polarlab.drivers.camera import FALLING, INVERTED, FeatureValue, line_of
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.genicam.nodes import Nodes

_EXPOSING = "ExposureActive"


def select_frame_trigger(nodes: Nodes) -> bool:
    """Select the trigger that starts one frame, and say whether there is one."""
    for selector in ("ExposureStart", "FrameStart"):
        nodes.write("TriggerSelector", selector)
    return nodes.readable("TriggerMode") and nodes.read("TriggerSelector") in (None, "ExposureStart", "FrameStart")


class Lines:
    """A line that is not in use stays as it was found, since something may be wired to it."""

    def __init__(self, nodes: Nodes, name: str) -> None:
        self._nodes, self._name = nodes, name
        self._in_use: tuple[str | None, str | None] | None = None, None
        self._undo: list[tuple[str, str, FeatureValue]] = []
        self.triggers = tuple(self._inputs())
        self.strobes = tuple(self._outputs())

    def use(self, trigger: str | None, strobe: str | None) -> None:
        """The stream must be stopped, and `TriggerMode` off."""
        if (trigger, strobe) == self._in_use:
            return
        self._in_use = None
        while self._undo:
            line, feature, value = self._undo.pop()
            self._nodes.write("LineSelector", line)
            self._nodes.write(feature, value)
        if trigger:
            if (line := line_of(trigger)) in self._nodes.choices("LineSelector"):
                self._set(line, {"LineMode": "Input", "LineInverter": False})
            self.aim_trigger(trigger)
        if strobe:
            wanted: dict[str, FeatureValue] = {"LineMode": "Output", "LineSource": _EXPOSING}
            self._set(line_of(strobe), wanted | {"LineInverter": strobe.endswith(INVERTED)})
            # Hikrobot's outputs have a switch of their own.
            if self._nodes.readable("StrobeEnabled"):
                self._set(line_of(strobe), {"StrobeEnabled": True})
        self._in_use = trigger, strobe

    def aim_trigger(self, trigger: str) -> None:
        nodes, edge = self._nodes, "FallingEdge" if trigger.endswith(FALLING) else "RisingEdge"
        select_frame_trigger(nodes)
        nodes.write("TriggerSource", line_of(trigger))
        nodes.write("TriggerActivation", edge)
        for delay in ("TriggerDelay", "TriggerDelayAbs"):
            nodes.write(delay, 0)
        # Otherwise a pulse is ignored while the frame before it is read out.
        nodes.write("TriggerOverlap", "ReadOut")
        if (nodes.read("TriggerSource"), nodes.read("TriggerActivation") or "RisingEdge") != (line_of(trigger), edge):
            raise DeviceError(f"{self._name} did not accept {trigger} as its trigger. Use another line.")

    def _set(self, line: str, wanted: dict[str, FeatureValue]) -> None:
        nodes = self._nodes
        nodes.write("LineSelector", line)
        for feature, value in wanted.items():
            if (before := nodes.read(feature)) not in (None, value):
                self._undo.append((line, feature, before))
                nodes.write(feature, value)
            # A line that lacks a mode or an inverter has one direction, or one sense.
            is_moot = before is None and (feature == "LineMode" or value is False)
            if nodes.read("LineSelector") != line or not (is_moot or nodes.read(feature) == value):
                raise DeviceError(f"{self._name} cannot set {feature} of {line} to {value}. Use another line.")

    def _inputs(self) -> list[str]:
        nodes = self._nodes
        if not (select_frame_trigger(nodes) and nodes.writable("TriggerSource")):
            return []
        found, before = [], nodes.read("TriggerSource")
        for line in filter(re.compile(r"Line\d+").fullmatch, nodes.choices("TriggerSource")):
            # The edges are hidden until a line is the source.
            nodes.write("TriggerSource", line)
            found += [line, line + FALLING] if "FallingEdge" in nodes.choices("TriggerActivation") else [line]
        nodes.write("TriggerSource", before)
        return found

    def _outputs(self) -> list[str]:
        """No input is turned into an output to find out what it offers: that would drive whatever is wired to it."""
        nodes, found = self._nodes, []
        if nodes.find("LineSource") is None:
            return []
        for line in filter(None, nodes.each("LineSelector")):
            if nodes.read("LineMode") in (None, "Output"):
                can_strobe = _EXPOSING in nodes.choices("LineSource")
            else:
                can_strobe = nodes.writable("LineMode") and "Output" in nodes.choices("LineMode")
            if can_strobe:
                found += [line, line + INVERTED] if nodes.find("LineInverter") is not None else [line]
        return found
