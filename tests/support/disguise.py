"""TLSimu disguised as another camera. Real GenApi enforces the added nodes; pixels respond only where patched."""

import re
from functools import cache

from genicam import gentl
from harvesters.core import ImageAcquirer, ParameterKey

from polarlab.drivers.genicam.producers import Connection, list_devices
from support.gentl import TLSIMU, TLSIMU_ID


def number(name, value, low, high, extra="", kind="Float", lock=""):
    high = f"<pMax>{high}</pMax>" if isinstance(high, str) else f"<Max>{high}</Max>"
    value = value if isinstance(value, str) else f"<Value>{value}</Value>"
    return f'<{kind} Name="{name}">{lock}{value}<Min>{low}</Min>{high}{extra}</{kind}>'


def switch(name, on, lock=""):
    flag = number(f"{name}Flag", int(on), 0, 1, kind="Integer")
    return f'<Boolean Name="{name}">{lock}<pValue>{name}Flag</pValue></Boolean>{flag}'


def choice(name, entries, lock=""):
    """The first entry is the one selected."""
    codes = entries if isinstance(entries, dict) else {entry: code for code, entry in enumerate(entries.split())}
    listed = "".join(f'<EnumEntry Name="{entry}"><Value>{code}</Value></EnumEntry>' for entry, code in codes.items())
    code = number(f"{name}Code", next(iter(codes.values())), 0, 2**32, kind="Integer")
    return f'<Enumeration Name="{name}">{lock}{listed}<pValue>{name}Code</pValue></Enumeration>{code}'


def formula(name, text, kind="SwissKnife", **variables):
    named = "".join(f'<pVariable Name="{short}">{node}</pVariable>' for short, node in variables.items())
    return f'<{kind} Name="{name}">{named}<Formula>{text}</Formula></{kind}>'


READ_ONLY = "<ImposedAccessMode>RO</ImposedAccessMode>"
_RATIOS = "".join(f'<ValueIndexed Index="{index}">{ratio}</ValueIndexed>' for index, ratio in enumerate((1.1, 1.83)))
_LEFT_IN_A_STATE = [
    choice("AcquisitionMode", "SingleFrame Continuous"),
    switch("ChunkModeActive", True),
    choice("ExposureAuto", "Continuous Off"),
    choice("GainAuto", "Continuous Off"),
    choice("BalanceWhiteAuto", "Continuous Off"),
    choice("BalanceRatioSelector", "Red Blue"),
    number("BalanceRatio", f"<pIndex>BalanceRatioSelectorCode</pIndex>{_RATIOS}<ValueDefault>1</ValueDefault>", 0, 8),
    switch("GammaEnable", True),
    number("Gamma", 0.8, 0.2, 2),
    switch("LUTEnable", True),
    switch("ReverseX", True),
    number("BinningVertical", 2, 1, 8, kind="Integer"),
    number("BlackLevel", 2, 0, 10, "<Unit>%</Unit>"),
    number("Gain", 0, 0, 48, "<Unit>dB</Unit>"),
    number("Width", "<pValue>WidthReg</pValue>", 8, "WidthRoom", "<Inc>4</Inc>", "Integer"),
    number("Height", "<pValue>HeightReg</pValue>", 8, "HeightRoom", "<Inc>4</Inc>", "Integer"),
    formula("WidthRoom", "64-X", "IntSwissKnife", X="OffsetX"),
    formula("HeightRoom", "48-Y", "IntSwissKnife", Y="OffsetY"),
    number("OffsetX", 6, 0, "XRoom", "<Inc>1</Inc>", "Integer"),
    number("OffsetY", 2, 0, "YRoom", "<Inc>2</Inc>", "Integer"),
    formula("XRoom", "W > 64 ? 6 : 64-W", "IntSwissKnife", W="WidthReg"),
    formula("YRoom", "H > 48 ? 2 : 48-H", "IntSwissKnife", H="HeightReg"),
    switch("AcquisitionFrameRateEnable", True),
    choice("UserSetDefault", "Default UserSet1"),
    '<Command Name="UserSetSave"><pValue>Saves</pValue><CommandValue>1</CommandValue></Command>',
    number("Saves", 0, 0, 1, kind="Integer", lock="<Visibility>Invisible</Visibility>"),
    choice("DeviceIndicatorMode", "Active Inactive"),
    number("DeviceLinkThroughputLimit", 1000, 100, 2000, "<Inc>100</Inc>", "Integer"),
    number("DeviceTemperature", 41.5, 0, 99, "<Unit>C</Unit>", lock=READ_ONLY),
    '<Boolean Name="VividLook"><pValue>LUTEnableFlag</pValue></Boolean>',
]
_LIMITED = "<pIsLocked>AcquisitionFrameRateEnableFlag</pIsLocked>"
LUCID = [
    *_LEFT_IN_A_STATE,
    choice(
        "PixelFormat",
        {
            "PolarizedAngles_0d_45d_90d_135d_Mono8": 0x8220000F,
            "PolarizeMono8": 0x81080001,
            "PolarizeMono12p": 0x810C0047,
            "PolarizeMono12Packed": 0x810C0006,
            "PolarizeMono16": 0x81100007,
        },
    ),
    number("AcquisitionFrameRate", 10, 0.1, 24),
    number("ExposureTime", 5000, 20, "Period"),
    formula("Period", "1000000/(ON ? RATE : 10)", ON="AcquisitionFrameRateEnableFlag", RATE="AcquisitionFrameRate"),
    choice("ADCBitDepth", "Bits10 Bits12"),
]
FLIR = [
    *_LEFT_IN_A_STATE,
    choice(
        "PixelFormat",
        {"Mono8": 0x01080001, "BayerRG8": 0x01080009, "PolarizedDolpAolp_BayerRG8": 0x8210020F, "RGB8": 0x02180014},
        _LIMITED,
    ),
    number("AcquisitionFrameRate", 10, 1, 75),
    number("ExposureTime", 5000, 20, 30_000_000, lock=_LIMITED),
]


@cache
def _description():
    devices, _ = list_devices(TLSIMU.resolve())
    connection = Connection(next(device for device in devices if device.serial_number == TLSIMU_ID))
    try:
        port = connection.acquirer.remote_device.port
        _, address, size = port.url_info_list[0].url.split("?")[0].split(";")
        return port.read(int(address, 16), int(size, 16))[1].rstrip(b"\0").decode()
    finally:
        connection.close()


def disguise(monkeypatch, folder, model, nodes):
    """Give TLSimu's cameras this model name and these nodes, each in place of any that has its name."""
    text = _description()
    named = {re.search(r'Name="(\w+)"', node)[1]: node for node in nodes}
    for name in named:
        text = re.sub(rf'<(Integer|Enumeration|Boolean) Name="{name}".*?</\1>', "", text, flags=re.DOTALL)
    features = "".join(f"<pFeature>{name}</pFeature>" for name, node in named.items() if "SwissKnife" not in node)
    text = text.replace('<Category Name="Root">', '<Category Name="Root"><pFeature>Extras</pFeature>')
    added = f'<Category Name="Extras">{features}</Category>{"".join(named.values())}</RegisterDescription>'
    path = folder / "disguise.xml"
    path.write_text(text.replace("</RegisterDescription>", added), "utf-8")
    create = ImageAcquirer.__init__

    def create_disguised(self, *, config, **others):
        config.add(ParameterKey.REMOTE_DEVICE_SOURCE_XML_FILE_PATH, str(path))
        create(self, config=config, **others)

    monkeypatch.setattr(ImageAcquirer, "__init__", create_disguised)
    monkeypatch.setattr(gentl.DeviceInfo, "model", property(lambda _: model))


def send(monkeypatch, **facts):
    """Make every buffer report these facts. A function is asked each time."""
    for name, fact in facts.items():
        monkeypatch.setattr(gentl.Buffer, name, property(lambda _, fact=fact: fact() if callable(fact) else fact))
