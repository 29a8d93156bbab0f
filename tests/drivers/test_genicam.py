"""The real adapter on the simulator producers, disguised as Lucid and FLIR cameras and made to fail."""

import itertools
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Event, Timer

import numpy as np
import pytest
from genicam import gentl
from harvesters.core import ImageAcquirer

from polarlab.drivers.camera import FeatureCamera, FrameCounters
from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.genicam import camera as adapter
from polarlab.drivers.genicam import producers
from polarlab.drivers.genicam.discovery import find_cameras
from polarlab.drivers.genicam.models import model_named
from polarlab.drivers.genicam.producers import producer_files
from polarlab.drivers.genicam.stream import buffers_for
from polarlab.processing.core.errors import CancelledError
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR, MONO
from polarlab.processing.core.region import Region
from support.disguise import FLIR, LUCID, READ_ONLY, choice, disguise, number, send, switch
from support.gentl import TLSIMU, TLSIMU_ID, VIKY, VIKY_ID, open_camera

PATIENCE_S = 30


@pytest.fixture
def connect(monkeypatch, tmp_path):
    opened = []

    def connect(model=None, nodes=(), layout=None):
        if model:
            disguise(monkeypatch, tmp_path, model, nodes)
        opened.append(open_camera(TLSIMU, TLSIMU_ID, layout))
        return opened[-1]

    yield connect
    monkeypatch.undo()
    for camera in opened:
        camera.close()


@pytest.fixture
def lucid(connect):
    return connect("TRI050S-P", LUCID)


@pytest.fixture
def flir(connect):
    return connect("Blackfly S BFS-U3-51S5PC", FLIR)


def change(camera, **settings):
    return camera.apply(replace(camera.settings(), **settings))


def values_of(camera):
    return {feature.name: feature.value for feature in camera.features()}


def test_a_stream_gets_more_buffers_than_a_single_frame(connect, monkeypatch):
    camera, counts, start = connect(), [], ImageAcquirer.start
    monkeypatch.setattr(ImageAcquirer, "start", lambda self: (counts.append(self.num_buffers), start(self)))
    camera.capture()
    camera.start()
    assert camera.next_frame(PATIENCE_S) is not None
    assert (counts[0], counts[-1]) == (16, 64)
    assert [buffers_for(size) for size in (2448 * 2048, 4096 * 3000 * 2)] == [51, 16]


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("PHX050S-Q", IMX250MYR),
        ("TRI050S1-QC", IMX250MYR),
        ("PHX050S-PC", IMX250MZR),
        ("Blackfly S BFS-U3-51S5PC", IMX250MYR),
        ("Blackfly S BFS-U3-51S5P-C", IMX250MZR),
        ("Blackfly S BFS-U3-04S2M", MONO),
        ("TRI050S-C", None),
        ("Blackfly S BFS-U3-51S5C", None),
    ],
)
def test_known_models(name, layout):
    assert model_named(name).layout == layout


def test_no_producer_is_explained_and_vendor_folders_are_searched_outside_tests(monkeypatch, tmp_path):
    folder = tmp_path / "Lucid Vision Labs" / "Arena SDK" / "x64Release"
    folder.mkdir(parents=True)
    (folder / "GenTL_LUCID_v140.cti").touch()
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path))
    (problem,) = find_cameras().problems
    assert "No GenTL producer" in problem.cause
    assert "Add a producer" in problem.remedy
    assert "--cti" in problem.remedy
    monkeypatch.delenv("POLARLAB_SIMULATOR_PRODUCERS_ONLY")
    assert producer_files() == [(folder / "GenTL_LUCID_v140.cti").resolve()]


def test_a_producer_that_fails_hides_no_other(monkeypatch, tmp_path):
    (tmp_path / "сломан.cti").write_text("not a library")
    monkeypatch.setenv("GENICAM_GENTL64_PATH", os.pathsep.join([str(tmp_path), "", str(VIKY.parent)]))
    search = find_cameras([tmp_path / "absent.cti", TLSIMU, VIKY])
    assert [found.id for found in search.devices] == [TLSIMU_ID, "SN_InterfaceB_0", "viky-0", "viky-1", "viky-2"]
    assert all(found.simulated and not found.needs_layout for found in search.devices)
    for name in ("сломан.cti", "absent.cti", "TLSimuColor"):
        assert any(name in problem.cause for problem in search.problems)


def test_searching_and_a_second_opening_leave_a_stream_and_ctrl_c_alone(connect):
    handler = signal.getsignal(signal.SIGINT)
    camera = connect()
    assert signal.getsignal(signal.SIGINT) is handler
    camera.start()
    with ThreadPoolExecutor() as pool:
        searches = list(pool.map(find_cameras, [[TLSIMU]] * 3))
    assert all(search.devices[0].id == TLSIMU_ID for search in searches)
    with pytest.raises(DeviceError, match="Close any other program"):
        connect()
    assert all(camera.next_frame(PATIENCE_S) for _ in range(40))


def test_an_unknown_model_needs_a_layout_that_suits_it(connect):
    with pytest.raises(DeviceError, match="Name its layout"):
        connect("Acme 5", FLIR)
    assert find_cameras([TLSIMU]).devices[0].needs_layout
    with pytest.raises(DeviceError, match="needs a colour one"):
        connect(layout="imx250mzr")
    with pytest.raises(DeviceError, match="state the layout 0,45,135,90:RGGB"):
        connect(layout="0,45,135,90:GBRG")
    assert connect(layout="0,45,135,90:RGGB").capture().layout.name == "0,45,135,90:RGGB"


def test_a_camera_left_in_a_state_is_set_right(lucid):
    expected = {
        "AcquisitionMode": "Continuous",
        "ChunkModeActive": "False",
        "ExposureAuto": "Off",
        "GainAuto": "Off",
        "BalanceRatio[Red]": "1.0",
        "BalanceRatio[Blue]": "1.0",
        "GammaEnable": "False",
        "LUTEnable": "False",
        "ReverseX": "False",
        "BinningVertical": "1",
        "BlackLevel": "0.0",
        "TriggerMode": "Off",
        "ADCBitDepth": "Bits12",
    }
    assert expected.items() <= lucid.info.state.items()
    assert (lucid.settings().region, lucid.settings().pixel_format) == ((0, 0, 64, 48), "PolarizeMono12p")
    assert lucid._nodes.read("Saves") == 0


@pytest.mark.parametrize(
    ("stuck", "message"),
    [
        ([switch("ReverseX", True, READ_ONLY)], "ReverseX stays at True"),
        ([switch("GammaEnable", True, READ_ONLY), number("Gamma", 0.8, 0, 2, lock=READ_ONLY)], "Gamma stays at 0.8"),
        ([number("BlackLevel", 9, 4, 99)], "BlackLevel stays at 4"),
    ],
)
def test_a_camera_that_cannot_be_made_linear_is_refused(connect, stuck, message):
    with pytest.raises(DeviceError, match=message):
        connect("TRI050S-P", [*LUCID, *stuck])


def test_a_black_level_that_cannot_be_removed_travels_with_the_frame(connect):
    camera = connect("BFS-U3-51S5PC", [*FLIR, number("BlackLevel", 5, 2, 10, "<Unit>%</Unit>")])
    assert camera.capture().black_level == pytest.approx(5.1)


def test_only_raw_formats_can_be_chosen(flir):
    assert flir.limits().pixel_formats == ("BayerRG8",)
    with pytest.raises(DeviceError, match="no raw format"):
        change(flir, pixel_format="PolarizedDolpAolp_BayerRG8")


@pytest.mark.parametrize(
    ("name", "code", "data", "samples", "white"),
    [
        ("PolarizeMono8", 0x81080001, "1234", [0x12, 0x34], 255),
        ("PolarizeMono12p", 0x810C0047, "123456", [0x412, 0x563], 4095),
        ("PolarizeMono12Packed", 0x810C0006, "123456", [0x124, 0x563], 4095),
        ("PolarizeMono16", 0x81100007, "f0ff1000", [0xFFF0, 0x10], 65520),
    ],
)
def test_vendor_codes_are_decoded(lucid, monkeypatch, name, code, data, samples, white):
    change(lucid, pixel_format=name)
    payload = bytes.fromhex(data) * (64 * 24)
    lucid.start()
    send(monkeypatch, pixel_format=code, raw_buffer=payload, size_filled=len(payload))
    frame = lucid.next_frame(PATIENCE_S)
    np.testing.assert_array_equal(frame.pixels, np.tile(samples, (48, 32)))
    assert (frame.pixel_format, frame.black_level, frame.white_level) == (name, 0, white)


def test_an_unknown_code_is_named_and_its_buffers_go_back_to_the_pool(connect, monkeypatch):
    camera = connect()
    camera.start()
    send(monkeypatch, pixel_format=0x8BADF00D)
    for _ in range(40):
        with pytest.raises(DeviceError, match="0x8BADF00D"):
            camera.next_frame(PATIENCE_S)
    send(monkeypatch, pixel_format=0x81080001)
    assert camera.next_frame(PATIENCE_S).pixel_format == "PolarizeMono8"


def test_the_layout_follows_the_offset(flir):
    assert change(flir, region=Region(3, 2, 21, 17)).region == (3, 2, 20, 16)
    layout = flir.capture().layout
    assert (layout.angles_deg, layout.colour_phase) == ((45, 90, 0, 135), (2, 3))
    assert change(flir, region=Region(99, 99, 60, 44)).region == (4, 4, 60, 44)


@pytest.mark.parametrize(("maker", "longest_s", "fastest_hz"), [("lucid", 10, 24), ("flir", 30, 75)])
def test_the_frame_rate_gives_way_to_a_long_exposure_and_comes_back(request, maker, longest_s, fastest_hz):
    camera = request.getfixturevalue(maker)
    assert camera.limits().exposure_s.maximum == pytest.approx(longest_s)
    long = change(camera, exposure_s=2.0, gain_db=6.0)
    assert (long.exposure_s, long.gain_db, long.frame_rate_hz) == (2.0, 6.0, 0.5)
    assert change(camera, exposure_s=0.001).frame_rate_hz == fastest_hz
    assert change(camera, frame_rate_hz=5).frame_rate_hz == 5


def test_frames_held_from_before_a_move_are_never_captured(connect, monkeypatch):
    camera = connect()
    camera.start()
    camera.next_frame(PATIENCE_S)
    fetch, held = ImageAcquirer.try_fetch, [0, 0]
    angle = [45]

    def fetch_held_first(acquirer, **options):
        if held:
            # These two outlive the restart, as frames in the camera's own memory would.
            acquirer.remote_device.node_map.TriggerSoftware.execute()
            options["timeout"] = PATIENCE_S
        buffer = fetch(acquirer, **options)
        if buffer is not None:
            angle[0] = held.pop() if held else 45
        return buffer

    monkeypatch.setattr(ImageAcquirer, "try_fetch", fetch_held_first)
    send(monkeypatch, raw_buffer=lambda: bytes(angle) * 512**2)
    assert [camera.capture().pixels[0, 0] for _ in range(2)] == [45, 45]
    assert not held
    assert camera.counters() == FrameCounters()


def test_without_a_trigger_no_waiting_frame_is_captured(monkeypatch):
    camera = open_camera(VIKY, VIKY_ID)
    try:
        camera.start()
        camera.next_frame(PATIENCE_S)
        events = []
        for name in ("stop", "start"):
            act = getattr(ImageAcquirer, name)
            monkeypatch.setattr(ImageAcquirer, name, lambda self, act=act, name=name: (events.append(name), act(self)))
        assert camera.capture().width == 400
        assert events == ["stop", "start"]
    finally:
        camera.close()


def test_a_frame_that_comes_sooner_than_its_exposure_is_not_accepted(flir, monkeypatch):
    change(flir, exposure_s=20.0)
    monkeypatch.setattr(flir, "_expect_stragglers", lambda: None)
    with pytest.raises(DeviceError, match="no usable frames"):
        flir.capture()


def test_a_capture_is_cancelled_while_it_waits(connect, monkeypatch):
    camera, cancel = connect(), Event()
    monkeypatch.setattr(adapter, "PATIENCE_S", 600)
    with monkeypatch.context() as patch:
        patch.setattr(ImageAcquirer, "try_fetch", lambda *_, timeout, **__: time.sleep(timeout))
        Timer(0.4, cancel.set).start()
        with pytest.raises(CancelledError):
            camera.capture(cancel)
    assert camera.capture().width == 512


@pytest.mark.parametrize("damage", ["flagged", "short"])
def test_only_damaged_frames_end_in_an_error_and_a_count(connect, monkeypatch, damage):
    camera = connect()
    monkeypatch.setattr(adapter, "PATIENCE_S", 1.0)
    camera.start()
    if damage == "flagged":
        monkeypatch.setattr(gentl.Buffer, "is_complete", lambda _: False)
    else:
        send(monkeypatch, size_filled=512**2 - 1)
    for wait in (lambda: camera.next_frame(PATIENCE_S), camera.capture):
        counted = camera.counters().incomplete
        with pytest.raises(DeviceError, match="incomplete"):
            wait()
        assert camera.counters().incomplete > counted


def test_losses_are_counted_once_and_leave_gaps_across_the_gige_wrap(connect, monkeypatch):
    camera = connect()
    camera.start()
    ids, whole = iter([65530, 65534, 65535, 1, 4]), itertools.chain([True, False], itertools.repeat(True))
    send(monkeypatch, frame_id=lambda: next(ids))
    monkeypatch.setattr(gentl.Buffer, "is_complete", lambda _: next(whole))
    assert [camera.next_frame(PATIENCE_S).frame_id for _ in range(5)] == [0, 4, 5, 6, 9]
    assert camera.counters() == FrameCounters(incomplete=1, missing=4)


@pytest.mark.parametrize("wait", ["next_frame", "capture", "apply"])
def test_a_pulled_cable_is_reported_and_the_camera_opens_again(connect, monkeypatch, wait):
    camera = connect()
    camera.start()
    camera.next_frame(PATIENCE_S)
    monkeypatch.setattr(adapter, "PATIENCE_S", 600)

    def fail(*_):
        raise gentl.IoException("The device is gone.")

    calls = {
        "next_frame": lambda: camera.next_frame(PATIENCE_S),
        "capture": camera.capture,
        "apply": lambda: change(camera, region=Region(0, 0, 16, 16)),
    }
    with monkeypatch.context() as unplugged:
        unplugged.setattr(ImageAcquirer, "try_fetch", lambda *_, timeout, **__: time.sleep(timeout))
        unplugged.setattr(gentl.Port, "read", fail)
        unplugged.setattr(gentl.Port, "write", fail)
        with pytest.raises(DeviceLostError, match="cable"):
            calls[wait]()
        camera.close()
    assert connect().capture().width == 512


def test_a_camera_that_answers_but_sends_nothing_is_reported(connect, monkeypatch):
    camera = connect()
    camera.start()
    monkeypatch.setattr(adapter, "PATIENCE_S", 0.2)
    monkeypatch.setattr(ImageAcquirer, "try_fetch", lambda *_, timeout, **__: time.sleep(timeout))
    with pytest.raises(DeviceLostError, match="firewall"):
        camera.next_frame(PATIENCE_S)


def test_features_are_listed_and_set_while_streaming(flir):
    assert isinstance(flir, FeatureCamera)
    flir.start()
    warmth = next(feature for feature in flir.features() if feature.name == "DeviceTemperature")
    assert (warmth.category, warmth.value, warmth.unit, warmth.writable) == (("Extras",), 41.5, "C", False)
    assert flir.set_feature("DeviceIndicatorMode", "Inactive").value == "Inactive"
    assert flir.set_feature("DeviceLinkThroughputLimit", " 1500").value == 1500
    assert flir.next_frame(PATIENCE_S).exposure_s == 0.005


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("GammaEnable", True, "linear"),
        ("ReverseX", True, "mosaic"),
        ("UserSetSave", None, "memory"),
        ("UserSetDefault", "UserSet1", "memory"),
        ("TriggerMode", "On", "fresh"),
        ("ExposureTime", 100, "controls"),
        ("VividLook", True, "alters LUTEnable"),
        ("DeviceLinkThroughputLimit", 5000, "from 100 to 2000"),
        ("DeviceLinkThroughputLimit", "nan", "whole number"),
        ("DeviceLinkThroughputLimit", 150, "could not set"),
        ("DeviceIndicatorMode", "Loud", "Active, Inactive"),
        ("Nothing", 1, "no feature"),
    ],
)
def test_a_refused_feature_gives_the_reason_and_changes_nothing(flir, name, value, reason):
    before = values_of(flir)
    with pytest.raises(DeviceError, match=reason):
        flir.set_feature(name, value)
    assert values_of(flir) == before


def test_a_gain_that_is_a_factor_is_not_passed_off_as_decibels(connect):
    nodes = [*LUCID, number("Gain", 2, 1, 16), choice("PixelFormat", {"Mono8": 0x01080001})]
    camera = connect("Acme 5", nodes, "mono")
    assert camera.settings().gain_db is None
    assert (camera.info.state["Gain"], values_of(camera)["Gain"]) == ("1.0", 1.0)


def test_a_burst_of_captures_pays_for_no_restart_no_wait_and_no_preview_rate(flir, monkeypatch):
    settings = change(flir, frame_rate_hz=2, exposure_s=0.001)
    flir.start()
    first = flir.capture()
    with monkeypatch.context() as patch:
        patch.setattr(adapter, "TRANSFER_S", 600)
        for name in ("start", "stop"):
            patch.setattr(ImageAcquirer, name, lambda _: pytest.fail("The stream was restarted."))
        assert flir.apply(settings) == settings
        assert [flir.capture().frame_id - first.frame_id for _ in range(5)] == [1, 2, 3, 4, 5]
        assert flir._clear_at_s < time.monotonic()
    assert flir._nodes.read("AcquisitionFrameRate") == 75
    assert flir.next_frame(PATIENCE_S)
    assert (flir._nodes.read("AcquisitionFrameRate"), flir.settings()) == (2, settings)


def test_an_ignored_trigger_is_sent_again(connect, monkeypatch):
    camera = connect()
    execute, ignored = camera._nodes.execute, []
    monkeypatch.setattr(camera._nodes, "execute", lambda name: execute(name) if ignored else ignored.append(name))
    assert camera.capture().width == 512
    assert ignored == ["TriggerSoftware"]


def test_windows_gets_a_non_latin_producer_by_its_bare_name_once_it_is_loaded(monkeypatch):
    plain, foreign, loaded = Path("sdk", "a.cti"), Path("偏光", "b.cti"), []
    assert producers._preloaded(foreign) == str(foreign)
    monkeypatch.setattr(producers.ctypes, "CDLL", loaded.append)
    assert [producers._preloaded(file) for file in (plain, foreign)] == [str(plain), "b.cti"]
    assert loaded == [str(plain), str(foreign)]
