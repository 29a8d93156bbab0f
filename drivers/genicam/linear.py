"""The state in which a camera's samples are proportional to light, and lie where the layout says."""

import math
import re
from dataclasses import dataclass, field

from polarlab.drivers.camera import FeatureValue
from polarlab.drivers.genicam.nodes import FAULTS, Nodes


@dataclass(frozen=True)
class _Rule:
    name: str
    value: FeatureValue
    selector: str = ""
    switch: str = ""
    """While this is off, the feature has no effect."""
    required: bool = True


# In the order of writing: automatic modes lock their values, and so does a switch that is off.
_RULES = (
    _Rule("SequencerMode", "Off"),
    _Rule("TriggerMode", "Off", "TriggerSelector"),
    _Rule("AcquisitionMode", "Continuous"),
    _Rule("ExposureMode", "Timed"),
    *(_Rule(f"{name}Auto", "Off") for name in ("Exposure", "Gain", "BlackLevel", "AcquisitionFrameRate")),
    _Rule("BalanceWhiteAuto", "Off", switch="BalanceWhiteEnable"),
    _Rule("BalanceRatio", 1.0, "BalanceRatioSelector", "BalanceWhiteEnable"),
    _Rule("BalanceWhiteEnable", False, required=False),
    _Rule("Gamma", 1.0, switch="GammaEnable"),
    _Rule("GammaEnable", False, required=False),
    _Rule("GammaEnabled", False),
    _Rule("LUTEnable", False, "LUTSelector"),
    *(_Rule(f"{name}Enable", False, switch="IspEnable") for name in ("Sharpening", "Saturation")),
    _Rule("ColorTransformationEnable", False, "ColorTransformationSelector", "IspEnable"),
    _Rule("IspEnable", False, required=False),
    # Neighbours that would stand in for a bad pixel lie behind other analysers.
    _Rule("DefectCorrectStaticEnable", False, required=False),
    _Rule("DefectCorrectionEnable", False, required=False),
    _Rule("BlackLevelClampingEnable", True, required=False),
    _Rule("DigitalShift", 0),
    _Rule("ReverseX", False),
    _Rule("ReverseY", False),
    *(
        _Rule(f"{kind}{way}", 1, f"{kind}Selector")
        for kind in ("Binning", "Decimation")
        for way in ("Horizontal", "Vertical")
    ),
    _Rule("TestPattern", "Off", "TestPatternGeneratorSelector"),
    _Rule("TestImageSelector", "Off"),
    _Rule("ImageCompressionMode", "Off"),
    _Rule("ChunkModeActive", False),
    _Rule("GenDCStreamingMode", "Off"),
    _Rule("TransferControlMode", "Basic", required=False),
)
_COLOURS = ("Red", "Green", "Blue")


@dataclass
class LinearState:
    values: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    """What could not be set right."""
    corrected: list[str] = field(default_factory=list)
    black_fraction: float = 0.0
    converter_bits: int | None = None


def make_linear(nodes: Nodes) -> LinearState:
    """Write the linear state, and read it back. The stream must be stopped."""
    state = LinearState()
    for rule in _RULES:
        for entry in nodes.each(rule.selector):
            _enforce(nodes, rule, entry, state)
    _set_gains(nodes, state)
    _set_black_level(nodes, state)
    if converter := nodes.first_readable("AdcBitDepth", "ADCBitDepth"):
        deepest = max(nodes.choices(converter), key=_bits_in, default="")
        _enforce(nodes, _Rule(converter, deepest, required=False), "", state)
        state.converter_bits = _bits_in(state.values[converter]) or None
    return state


def gain_is_in_db(nodes: Nodes) -> bool:
    """Some makers give a factor, which starts at 1."""
    if not nodes.readable("Gain"):
        return False
    gain = nodes.find("Gain")
    return bool(gain.unit.lower() == "db" or (not gain.unit and gain.min <= 0))


def _enforce(nodes: Nodes, rule: _Rule, entry: str, state: LinearState) -> None:
    before = nodes.read(rule.name)
    if before is None:
        return
    try:
        nodes.write(rule.name, rule.value)
    except FAULTS:
        if not nodes.answers():
            raise
    value = nodes.read(rule.name)
    label = f"{rule.name}[{entry}]" if entry else rule.name
    state.values[label] = str(value)
    if value != before:
        state.corrected.append(label)
    if rule.required and not _same(value, rule.value):
        nodes.write(rule.switch, False)
        if nodes.read(rule.switch) is not False:
            state.faults.append(f"{label} stays at {value}")


def _same(value: FeatureValue, wanted: FeatureValue) -> bool:
    if isinstance(value, float) and not isinstance(wanted, str):
        # Cameras store these in fixed point.
        return math.isclose(value, wanted, abs_tol=1e-3)
    return value == wanted or (wanted, value) in (("Off", False), (False, "Off"))


def _set_gains(nodes: Nodes, state: LinearState) -> None:
    for entry in nodes.each("GainSelector"):
        if entry.endswith(_COLOURS):
            _enforce(nodes, _Rule("Gain", 0.0 if gain_is_in_db(nodes) else 1.0), entry, state)
    for entry in ("AnalogAll", "All"):
        nodes.write("GainSelector", entry)
    if not gain_is_in_db(nodes):
        # Frames could not record it, so it is held at one known value.
        _enforce(nodes, _Rule("Gain", 1.0, required=False), "", state)


def _set_black_level(nodes: Nodes, state: LinearState) -> None:
    for entry in nodes.each("BlackLevelSelector"):
        if entry in _COLOURS:
            _enforce(nodes, _Rule("BlackLevel", 0.0), entry, state)
    nodes.write("BlackLevelSelector", "All")
    if nodes.readable("BlackLevel"):
        # An offset that cannot be removed must be subtracted, which takes a known unit.
        in_percent = nodes.find("BlackLevel").unit.strip().lower() in ("%", "percent")
        _enforce(nodes, _Rule("BlackLevel", 0.0, required=not in_percent), "", state)
        state.black_fraction = nodes.read("BlackLevel") / 100 if in_percent else 0.0


def _bits_in(name: str) -> int:
    digits = re.search(r"\d+", name)
    return int(digits[0]) if digits else 0
