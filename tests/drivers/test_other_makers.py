"""Set-up on small node maps that name and lock their features as other makers' cameras do."""

import pytest
from genicam import genapi

from polarlab.drivers.errors import DeviceError
from polarlab.drivers.genicam.controls import Controls
from polarlab.drivers.genicam.models import model_named
from polarlab.drivers.genicam.nodes import Nodes
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR, Layout
from support.disguise import READ_ONLY, choice, number, switch

_HEAD = (
    '<RegisterDescription ModelName="M" VendorName="V" ToolTip="" StandardNameSpace="None" SchemaMajorVersion="1" '
    'SchemaMinorVersion="1" SchemaSubMinorVersion="0" MajorVersion="1" MinorVersion="0" SubMinorVersion="0" '
    'ProductGuid="00000000-0000-0000-0000-000000000001" VersionGuid="00000000-0000-0000-0000-000000000002" '
    'xmlns="http://www.genicam.org/GenApi/Version_1_1"><Category Name="Root"><pFeature>Width</pFeature></Category>'
)


def whole(name, value, low, high, lock=""):
    return number(name, value, low, high, kind="Integer", lock=lock)


def set_up(*features, formats="Mono8 Mono12 Mono12Packed", layout=IMX250MZR):
    node_map = genapi.NodeMap()
    sizes = whole("Width", 32, 8, 64), whole("Height", 32, 8, 48), choice("PixelFormat", formats)
    node_map.load_xml_from_string("".join((_HEAD, *sizes, *features, "</RegisterDescription>")))
    nodes = Nodes(node_map)
    return nodes, Controls(nodes, "The camera", model_named(""), layout)


@pytest.mark.parametrize(
    ("polarizing", "plain"),
    [
        ("acA2440-75umPOL", "acA2440-75um"),
        ("Mako G-508B POL", "Mako G-507B"),
        ("U3-308xCP-P", "U3-308xCP-M"),
        ("GO-5100MP-USB", "GO-5100M-USB"),
        ("MER2-503-36U3M POL", "MER2-503-36U3M"),
        ("MV-CH050-10UP", "MV-CH050-10UM"),
    ],
)
def test_a_polarization_model_is_told_from_its_plain_twin(polarizing, plain):
    assert (model_named(polarizing).layout, model_named(plain).layout) == (IMX250MZR, None)


@pytest.mark.parametrize("name", ["VCXU-50MP", "G3-GM14-M2450", "DZK 33UX250 4591", "DYK 33GX250"])
def test_a_doubtful_readout_is_asked_for_with_advice(name):
    model = model_named(name)
    assert model.layout is None
    assert ("imx250myr+2+2" if "DYK" in name else "imx250mzr") in model.advice


def test_raw_gain_and_black_level_and_the_srgb_curve_are_set_right():
    nodes, controls = set_up(
        whole("GainRaw", 300, 136, 500),
        whole("BlackLevelRaw", 64, 0, 1023),
        choice("GammaSelector", "sRGB User"),
        switch("GammaEnable", True, READ_ONLY),
        number("Gamma", 1, 0, 4),
        switch("SequenceEnable", True),
        switch("CenterX", True),
        number("ExposureTimeAbs", 5000, 20, 1e7),
    )
    names = "GainRaw", "BlackLevelRaw", "GammaSelector", "SequenceEnable", "CenterX"
    assert [nodes.read(name) for name in names] == [136, 0, "User", False, False]
    assert (controls.settings.gain_db, controls.settings.exposure_s) == (None, 0.005)
    assert controls.settings.pixel_format == "Mono12Packed"


def test_a_raw_gain_that_mirrors_the_gain_in_db_is_left_to_it():
    nodes, controls = set_up(
        number("Gain", 6, 0, 40),
        whole("GainRaw", 6, 0, 40),
        switch("DefectMaskEnable", True),
        choice("StreamHoldEnable", "On Off"),
        number("BalanceRatioAbs", 1.7, 0.8, 3),
    )
    names = "GainRaw", "DefectMaskEnable", "StreamHoldEnable", "BalanceRatioAbs"
    assert [nodes.read(name) for name in names] == [6, False, "Off", 1]
    assert controls.settings.gain_db == 6


@pytest.mark.parametrize(
    "stuck",
    [
        switch("FfcEnable", True, READ_ONLY),
        whole("BlackLevelRaw", 9, 4, 99),
        choice("BslColorSpace", "sRgb Off", READ_ONLY),
    ],
)
def test_a_correction_that_stays_on_is_refused(stuck):
    with pytest.raises(DeviceError, match="cannot be made linear"):
        set_up(stuck)


def test_a_flat_field_is_switched_off_however_it_is_spelt():
    nodes, _ = set_up(switch("FfcEnable", True), choice("FFCEnable", "ON OFF"))
    assert (nodes.read("FfcEnable"), nodes.read("FFCEnable")) == (False, "OFF")


def test_only_the_raw_component_is_sent():
    flags = '<ValueIndexed Index="0">1</ValueIndexed><ValueIndexed Index="1">0</ValueIndexed>'
    _, controls = set_up(
        choice("ComponentSelector", "Intensity Raw"),
        '<Boolean Name="ComponentEnable"><pValue>Flags</pValue></Boolean>',
        whole("Flags", f"<pIndex>ComponentSelectorCode</pIndex>{flags}<ValueDefault>0</ValueDefault>", 0, 1),
    )
    values = controls.linear.values
    assert (values["ComponentEnable[Raw]"], values["ComponentEnable[Intensity]"]) == ("True", "False")


def test_polarized_format_names_open_and_a_centred_region_is_freed():
    nodes, controls = set_up(
        choice("OffsetAutoCenter", "On Off"),
        formats="PolarizedMono8 PolarizedMono16 PolarizedMono12Packed PolarizedMono12p",
    )
    assert (controls.settings.pixel_format, nodes.read("OffsetAutoCenter")) == ("PolarizedMono12p", "Off")


def test_red_and_blue_are_never_swapped():
    formats = "PolarizedBayerBG8 PolarizedBayerBG12p PolarizedBayerBG16"
    with pytest.raises(DeviceError, match="colours lie as BGGR") as refusal:
        set_up(formats=formats, layout=IMX250MYR)
    advised = Layout.parse(str(refusal.value).split()[-1].rstrip("."))
    assert (advised.bayer_order, advised.angles_deg) == ("BGGR", IMX250MYR.angles_deg)
    assert set_up(formats=formats, layout=advised)[1].settings.pixel_format == "PolarizedBayerBG12p"
    assert set_up(formats="BayerBG12p BayerRG8", layout=IMX250MYR)[1].limits.pixel_formats == ("BayerRG8",)
