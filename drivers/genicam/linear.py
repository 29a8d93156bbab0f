"""The state in which a camera's samples are proportional to light, and lie where the layout says."""

import math
import re
from dataclasses import dataclass, field, replace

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
    _Rule("SequenceEnable", False),
    _Rule("StreamHoldEnable", False),
    _Rule("TriggerMode", "Off", "TriggerSelector"),
    _Rule("AcquisitionMode", "Continuous"),
    _Rule("ExposureMode", "Timed"),
    *(_Rule(f"{name}Auto", "Off") for name in ("Exposure", "Gain", "BlackLevel", "AcquisitionFrameRate")),
    _Rule("BalanceWhiteAuto", "Off", switch="BalanceWhiteEnable"),
    # Presets set the white balance, so they go first.
    *(_Rule(name, "Off", required=False) for name in ("LightSourceSelector", "LightSourcePreset")),
    _Rule("BslLightSourcePreset", "Off", required=False),
    *(_Rule(f"BalanceRatio{form}", 1.0, "BalanceRatioSelector", "BalanceWhiteEnable") for form in ("", "Abs")),
    _Rule("BalanceWhiteEnable", False, required=False),
    # The sRGB curve applies whatever Gamma says.
    _Rule("GammaSelector", "User", switch="GammaEnable"),
    _Rule("BslColorSpace", "Off"),
    _Rule("BslColorSpaceMode", "RGB"),
    *(_Rule(name, 0.0) for name in ("BslBrightness", "BslContrast")),
    _Rule("Gamma", 1.0, switch="GammaEnable"),
    _Rule("GammaEnable", False, required=False),
    _Rule("GammaEnabled", False),
    _Rule("LUTEnable", False, "LUTSelector"),
    *(_Rule(f"{name}Enable", False, switch="IspEnable") for name in ("Sharpening", "Saturation")),
    _Rule("ColorTransformationEnable", False, "ColorTransformationSelector", "IspEnable"),
    _Rule("IspEnable", False, required=False),
    *(_Rule(name, "Off", required=False) for name in ("ColorTransformationMode", "PgiMode")),
    # A flat field that was taken in partly polarized light has that polarization in its gains.
    *(_Rule(name, False) for name in ("FfcEnable", "FFCEnable")),
    _Rule("ShadingEnable", False, "ShadingSelector"),
    # Neighbours that would stand in for a bad pixel lie behind other analysers.
    _Rule("DefectCorrectStaticEnable", False, required=False),
    *(_Rule(f"Defect{name}Enable", False, required=False) for name in ("Correction", "Mask", "MaskColumn")),
    *(_Rule(f"{maker}DefectPixelCorrectionMode", "Off", required=False) for maker in ("", "Bsl")),
    _Rule("BlackLevelClampingEnable", True, required=False),
    _Rule("DigitalShift", 0),
    _Rule("ReverseX", False),
    _Rule("ReverseY", False),
    # These lock the region's offset.
    *(_Rule(name, False, required=False) for name in ("CenterX", "CenterY", "OffsetAutoCenter")),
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
_BLACK_LEVELS = ("BlackLevel", "BlackLevelRaw", "BlackLevelAbs")
_RAW_COMPONENTS = ("PolarizedRaw", "Raw")
_OFF = (False, "Off", "OFF")
"""One maker's switch is another's choice."""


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
    _choose_raw_component(nodes, state)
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
        for spelling in _OFF if _is_off(rule.value) else (rule.value,):
            nodes.write(rule.name, spelling)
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
    return value == wanted or (_is_off(wanted) and value in _OFF)


def _is_off(value: FeatureValue) -> bool:
    return value is False or value == "Off"


def _choose_raw_component(nodes: Nodes, state: LinearState) -> None:
    """A camera that computes DoLP or intensity itself sends those as Mono formats too."""
    offered = nodes.choices("ComponentSelector")
    if raw := next((name for name in _RAW_COMPONENTS if name in offered), None):
        # The wanted one first, since a camera may refuse to be left with none.
        for entry in (raw, *(name for name in offered if name != raw)):
            nodes.write("ComponentSelector", entry)
            if nodes.read("ComponentSelector") == entry:
                _enforce(nodes, _Rule("ComponentEnable", entry == raw), entry, state)
        nodes.write("ComponentSelector", raw)


def _set_gains(nodes: Nodes, state: LinearState) -> None:
    for entry in nodes.each("GainSelector"):
        if entry.endswith(_COLOURS):
            _enforce(nodes, _unit_gain(nodes), entry, state)
    for entry in ("AnalogAll", "All"):
        nodes.write("GainSelector", entry)
    if not gain_is_in_db(nodes):
        # Frames could not record it, so it is held at one known value.
        _enforce(nodes, replace(_unit_gain(nodes), required=False), "", state)


def _unit_gain(nodes: Nodes) -> _Rule:
    if not nodes.readable("Gain") and nodes.readable("GainRaw"):
        # Its steps differ from model to model, so only its lowest is known.
        return _Rule("GainRaw", nodes.range("GainRaw").minimum)
    return _Rule("Gain", 0.0 if gain_is_in_db(nodes) else 1.0)


def _set_black_level(nodes: Nodes, state: LinearState) -> None:
    for entry in nodes.each("BlackLevelSelector"):
        if entry in _COLOURS:
            _enforce(nodes, _Rule(nodes.first_readable(*_BLACK_LEVELS), 0.0), entry, state)
    nodes.write("BlackLevelSelector", "All")
    if name := nodes.first_readable(*_BLACK_LEVELS):
        # An offset that cannot be removed must be subtracted, which takes a known unit.
        in_percent = nodes.find(name).unit.strip().lower() in ("%", "percent")
        _enforce(nodes, _Rule(name, 0.0, required=not in_percent), "", state)
        state.black_fraction = nodes.read(name) / 100 if in_percent else 0.0


def _bits_in(name: str) -> int:
    digits = re.search(r"\d+", name)
    return int(digits[0]) if digits else 0
