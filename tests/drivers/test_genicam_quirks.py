"""Lines, limits and producers that depart from the plain standard, on a disguised simulator producer."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from socket import AF_INET
from types import SimpleNamespace

import pytest
from genicam import gentl

from polarlab.drivers.errors import DeviceError
from polarlab.drivers.genicam import camera as adapter
from polarlab.drivers.genicam import discovery, packets
from polarlab.drivers.genicam.nodes import Nodes
from polarlab.drivers.genicam.sighting import CameraIdentity, Sighting, Sightings
from polarlab.drivers.genicam.stream import Stream
from support.disguise import LUCID, choice, disguise, formula, number
from support.gentl import TLSIMU, TLSIMU_ID, open_camera

PATIENCE_S = 30


def by_line(name, *codes):
    values = "".join(f'<ValueIndexed Index="{line}">{code}</ValueIndexed>' for line, code in enumerate(codes))
    indexed = f"<pIndex>LineSelectorCode</pIndex>{values}<ValueDefault>0</ValueDefault>"
    return number(f"{name}ByLine", indexed, 0, 9, kind="Integer")


def line_choice(name, entries, lock=""):
    return choice(name, entries, lock).replace(f"<pValue>{name}Code", f"<pValue>{name}ByLine")


# Line0 is an input, Line1 an output, and Line2 either. The producer still takes its pulses from TriggerSoftware.
LINES = [
    choice("TriggerSource", "Software Line0 Line2 Counter0End"),
    choice("TriggerActivation", "LevelHigh RisingEdge FallingEdge"),
    choice("LineSelector", "Line0 Line1 Line2"),
    line_choice("LineMode", "Input Output", "<pIsLocked>IsOneWay</pIsLocked>"),
    formula("IsOneWay", "2 > L", "IntSwissKnife", L="LineSelectorCode"),
    line_choice("LineSource", "Off UserOutput0 ExposureActive"),
    '<Boolean Name="LineInverter"><pValue>LineInverterByLine</pValue></Boolean>',
    by_line("LineMode", 0, 1, 0),
    by_line("LineSource", 0, 1, 0),
    by_line("LineInverter", 1, 0, 0),
]


@pytest.fixture
def connect(monkeypatch, tmp_path):
    opened = []

    def connect(*nodes):
        if nodes:
            disguise(monkeypatch, tmp_path, "TRI050S-P", [*LUCID, choice("PixelFormat", {"Mono8": 0x01080001}), *nodes])
        opened.append(open_camera(TLSIMU, TLSIMU_ID))
        return opened[-1]

    monkeypatch.setattr(adapter, "TRANSFER_S", 0.05)
    yield connect
    monkeypatch.undo()
    for camera in opened:
        camera.close()


def change(camera, **settings):
    return camera.apply(replace(camera.settings(), **settings))


def lines_of(camera):
    nodes = camera._nodes
    return [tuple(map(nodes.read, ("LineMode", "LineSource", "LineInverter"))) for _ in nodes.each("LineSelector")]


def test_lines_are_set_read_back_and_left_as_they_were_found(connect):
    camera = connect(*LINES)
    found, free = lines_of(camera), camera.settings()
    assert camera.limits().triggers == ("Line0", "Line0:falling", "Line2", "Line2:falling")
    assert camera.limits().strobes == ("Line1", "Line1:inverted", "Line2", "Line2:inverted")
    assert change(camera, trigger="Line0:falling", strobe="Line2:inverted").frame_rate_hz is None
    assert lines_of(camera) == [("Input", "Off", False), found[1], ("Output", "ExposureActive", True)]
    camera.start()
    read = [camera._nodes.read(f"Trigger{name}") for name in ("Mode", "Source", "Activation")]
    assert read == ["On", "Line0", "FallingEdge"]
    with pytest.raises(DeviceError, match="strobe off first"):
        camera.set_feature("LineInverter", False)
    with pytest.raises(DeviceError, match="both trigger and strobe"):
        change(camera, trigger="Line2")
    assert change(camera, trigger=None, strobe=None) == free
    assert lines_of(camera) == found
    assert camera.next_frame(PATIENCE_S)


def test_each_pulse_gives_one_frame_and_a_pause_is_no_fault(connect, monkeypatch):
    camera = connect(*LINES)
    camera.start()
    camera.next_frame(PATIENCE_S)
    change(camera, trigger="Line0")
    camera.start()
    monkeypatch.setattr(adapter, "PATIENCE_S", 0.01)
    ids = []
    for _ in range(3):
        camera._nodes.execute("TriggerSoftware")
        ids.append(camera.next_frame(PATIENCE_S).frame_id)
        assert camera.next_frame(0.05) is None
    assert ids == [ids[0], ids[0] + 1, ids[0] + 2]


def test_a_capture_takes_a_later_pulse_and_gives_up_without_one(connect, monkeypatch):
    camera = connect(*LINES)
    change(camera, trigger="Line0")
    camera.start()
    camera._nodes.execute("TriggerSoftware")
    with monkeypatch.context() as patch:
        patch.setattr(adapter, "MAX_TRIGGER_WAIT_S", 0.1)
        with pytest.raises(DeviceError, match="no pulse on Line0"):
            camera.capture()
    with ThreadPoolExecutor() as pool:
        capture = pool.submit(camera.capture)
        while camera._mode != "pulsed" or camera._skip_one:
            time.sleep(0.01)
        camera._nodes.execute("TriggerSoftware")
        assert capture.result(PATIENCE_S).exposure_s == 0.005


@pytest.mark.parametrize("is_stated", [True, False])
def test_an_exposure_that_must_end_short_of_the_period_is_kept(connect, monkeypatch, is_stated):
    """The camera cuts it without a word, whether or not its range says so. Unlimited, it runs at 14 frames a second."""
    variables = {"ON": "AcquisitionFrameRateEnableFlag", "RATE": "AcquisitionFrameRate"}
    write = Nodes.write

    def write_and_cut(nodes, name, value):
        write(nodes, name, value)
        if nodes.readable("Cap") and nodes.read("ExposureTime") > nodes.read("Cap"):
            nodes.find("ExposureTime").value = nodes.read("Cap")

    monkeypatch.setattr(Nodes, "write", write_and_cut)
    camera = connect(
        formula("Cap", "1000000/(ON ? RATE : 14)-141", **variables),
        number("ExposureTime", 5000, 20, "Cap" if is_stated else 10_000_000),
    )
    for exposure_s in (0.1, 0.5, 2.0, 0.05):
        settings = change(camera, exposure_s=exposure_s)
        assert settings.exposure_s == pytest.approx(exposure_s, rel=1e-9)
        assert camera._nodes.read("AcquisitionFrameRateEnable")
        assert settings.frame_rate_hz == camera._nodes.read("AcquisitionFrameRate")
        assert 0.98 <= settings.frame_rate_hz * (exposure_s + 141e-6) <= 1
        assert change(camera, gain_db=settings.gain_db + 1).exposure_s == settings.exposure_s
    assert change(camera, exposure_s=0.001).frame_rate_hz == 24


@pytest.mark.parametrize(
    ("mtu", "switch_bytes", "expected"), [(1500, 9000, 1496), (9014, 9000, 9000), (9014, 1500, 1496)]
)
def test_packets_are_as_large_as_the_network_carries(connect, monkeypatch, mtu, switch_bytes, expected):
    subnets = {"office": "10.0.0.2", "cameras": "192.168.7.1"}
    adapters = {
        name: [SimpleNamespace(family=AF_INET, address=at, netmask="255.255.255.0")] for name, at in subnets.items()
    }
    stats = {"office": SimpleNamespace(mtu=4000), "cameras": SimpleNamespace(mtu=mtu)}
    monkeypatch.setattr(packets, "psutil", SimpleNamespace(net_if_addrs=lambda: adapters, net_if_stats=lambda: stats))
    take = Stream.take

    def take_what_fits(stream, *arguments):
        fits = stream._acquirer.remote_device.node_map.GevSCPSPacketSize.value <= switch_bytes
        return take(stream, *arguments) if fits else time.sleep(0.01)

    monkeypatch.setattr(Stream, "take", take_what_fits)
    monkeypatch.setattr(adapter, "PATIENCE_S", 0.2 if switch_bytes < mtu else PATIENCE_S)
    camera = connect(
        number("GevSCPSPacketSize", 8000, 576, 16000, "<Inc>8</Inc>", "Integer"),
        number("GevCurrentIPAddress", 0xC0A80709, 0, 2**32, kind="Integer"),
    )
    assert camera._nodes.read("GevSCPSPacketSize") == expected


def not_utf8(_):
    raise UnicodeDecodeError("utf-8", b"\xc0", 0, 1, "invalid start byte")


def test_text_that_cannot_be_decoded_hides_no_camera(connect, monkeypatch):
    urls = gentl.Port.url_info_list
    monkeypatch.setattr(gentl.DeviceInfo, "user_defined_name", property(not_utf8))
    monkeypatch.setattr(gentl.DeviceInfo, "model", property(lambda _: "TLSimuMono\udcc0x"))
    monkeypatch.setattr(gentl.Device, "remote_port", property(_marking(gentl.Device.remote_port)))
    monkeypatch.setattr(
        gentl.Port, "url_info_list", property(lambda port: (urls.fget if hasattr(port, "mark") else not_utf8)(port))
    )
    assert connect().capture().source == f"TLSimuMono {TLSIMU_ID}"


def _marking(getter):
    def marked(device):
        port = getter.fget(device)
        port.mark = True
        return port

    return marked


@pytest.mark.parametrize("untidy", ["{}; {}; {}\0\0rubbish;", "{};0x{};0x{};SchemaVersion=1.1.0", " {};{};{}ÿ"])
def test_an_untidy_address_of_the_description_is_read(connect, monkeypatch, untidy):
    kind, url = gentl.URLInfo, gentl.URLInfo.url
    monkeypatch.setattr(kind, "url", property(lambda it: untidy.format(*url.fget(it).split("?")[0].split(";"))))
    assert connect().capture().width == 512


def test_the_makers_own_producer_comes_first_and_balluffs_serves_only_its_own(monkeypatch, tmp_path):
    def seen(*serials):
        vendors = {"1001": "Point Grey Research", "1002": "Acme", "1003": "MATRIX VISION GmbH"}
        return tuple(Sighting(CameraIdentity("Cam", serial), vendors[serial], None) for serial in serials)

    producers = {
        "mvGenTLProducer.cti": Sightings("", seen("1001", "1002", "1003")),
        "ProducerU3V.cti": Sightings("Basler", seen("1001", "1003")),
        "Spinnaker_GenTL.cti": Sightings("Teledyne", seen("1001")),
    }
    for name in producers:
        (tmp_path / name).touch()
    monkeypatch.setattr(discovery, "sight", lambda file: producers[file.name])
    search = discovery.find_cameras([tmp_path / name for name in producers])
    assert [found.id for found in search.devices] == ["1001", "1003"]
    assert search.devices[0].connection.endswith("Spinnaker_GenTL.cti")
    assert search.devices[1].connection.endswith("mvGenTLProducer.cti")
    assert ["1002 is seen only by Balluff" in problem.cause for problem in search.problems] == [True]
