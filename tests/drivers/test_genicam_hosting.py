"""Producers in processes of their own, which are made to hang and to crash."""

import sys
from contextlib import closing
from dataclasses import replace
from threading import Event, Timer

import numpy as np
import psutil
import pytest

from polarlab.app.workflows.devices.search import find_devices
from polarlab.app.workflows.record.plan import RecordingPlan
from polarlab.app.workflows.record.run import record_frames
from polarlab.drivers.camera import CameraInfo, FeatureCamera
from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.genicam.hosting import process
from polarlab.drivers.genicam.hosting.camera import HostedCamera
from polarlab.drivers.genicam.sighting import CameraIdentity
from polarlab.processing.core.errors import CancelledError
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.core.region import Region
from polarlab.processing.files.recording.reader import Recording
from support.gentl import TLSIMU, TLSIMU_ID, VIKY

PATIENCE_S = 30
HANG = "ctypes.PyDLL(None).sleep(600)"
"""In C, holding the GIL."""
CRASH = "os.kill(os.getpid(), 9)"
NUMBERED = """
numbers = itertools.count()
def fetch(*arguments, fetch=ImageAcquirer.try_fetch, **options):
    print("Producers print.", flush=True)
    return fetch(*arguments, **options)
def samples(_):
    if (number := next(numbers)) == {at}:
        {fault}
    return bytes([number % 256]) * 512**2
ImageAcquirer.try_fetch, gentl.Buffer.raw_buffer = fetch, property(samples)
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The faults are made with POSIX calls.")


@pytest.fixture(autouse=True)
def patch_children(monkeypatch, tmp_path):
    """Give it code that each new process runs first. None may outlive the test."""

    def patch(code):
        imports = "import ctypes, itertools, os\nfrom genicam import gentl\nfrom harvesters.core import *\n"
        (tmp_path / "sitecustomize.py").write_text(imports + code)
        monkeypatch.syspath_prepend(tmp_path)

    monkeypatch.delenv("POLARLAB_PRODUCERS_IN_PROCESS")
    before = psutil.Process().children()
    yield patch
    assert set(psutil.Process().children()) <= set(before)


def open_hosted():
    info = CameraInfo(TLSIMU_ID, "TLSimu", IMX250MYR, 0, 0, simulated=True)
    return HostedCamera(TLSIMU.resolve(), CameraIdentity("TLSimuMono", TLSIMU_ID), info)


def test_a_search_survives_a_producer_that_crashes_and_its_camera_keeps_the_contract(patch_children):
    patch_children(
        "def load(self, file, load=gentl.GenTLProducer.open):\n"
        f"    {CRASH} if 'viky' in file else load(self, file)\n"
        "gentl.GenTLProducer.open = load\n"
    )
    search = find_devices(producers=[VIKY, TLSIMU], kinds=["camera"])
    assert "viky.cti crashed" in search.problems[0].cause
    with closing(search.devices[0].open(layout=IMX250MYR)) as camera:
        assert isinstance(camera, HostedCamera)
        assert isinstance(camera, FeatureCamera)
        assert (camera.info.id, camera.info.sensor_width) == (TLSIMU_ID, 512)
        with pytest.raises(DeviceError, match="Start it"):
            camera.next_frame(0)
        settings = camera.apply(replace(camera.settings(), region=Region(0, 0, np.int64(64), 48)))
        assert settings == camera.settings()
        assert settings.region == Region(0, 0, 64, 48)
        camera.start()
        first = camera.next_frame(PATIENCE_S)
        kept, captured = first.pixels.copy(), camera.capture()
        assert (captured.pixels.shape, captured.layout, captured.simulated) == ((48, 64), IMX250MYR, True)
        assert captured.frame_id > first.frame_id
        np.testing.assert_array_equal(first.pixels, kept)
        width = next(feature for feature in camera.features() if feature.name == "Width")
        assert (width.value, type(width.value), width.writable) == (64, int, False)
        with pytest.raises(DeviceError, match="no feature"):
            camera.set_feature("Nothing", 1)
    with pytest.raises(DeviceError, match="closed"):
        camera.capture()


@pytest.mark.parametrize(("fault", "word"), [(HANG, "hung"), (CRASH, "crashed")])
def test_a_recording_keeps_its_frames_when_the_producer_fails(patch_children, monkeypatch, tmp_path, fault, word):
    patch_children(NUMBERED.format(at=5, fault=fault))
    monkeypatch.setattr(process, "HANG_S", 1.5)
    with closing(open_hosted()) as camera:
        status = record_frames(camera, tmp_path / "run.tif", RecordingPlan(frames=99))
        with pytest.raises(DeviceLostError, match=word):
            camera.capture()
    assert word in status.failure
    with Recording(tmp_path / "run.tif") as recording:
        assert [np.unique(frame.pixels).tolist() for frame in recording] == [[0], [1], [2], [3], [4]]


def test_a_long_capture_is_no_hang_and_can_be_cancelled_and_a_closing_that_hangs_is_cut_short(
    patch_children, monkeypatch
):
    patch_children(
        "ImageAcquirer.try_fetch = lambda *_, timeout, **__: __import__('time').sleep(timeout)\n"
        f"Harvester.reset = lambda _: {HANG}\n"
    )
    camera, cancel = open_hosted(), Event()
    monkeypatch.setattr(process, "HANG_S", 0.8)
    monkeypatch.setattr(process, "CLOSE_S", 0.2)
    Timer(1.1, cancel.set).start()
    with closing(camera), pytest.raises(CancelledError):
        camera.capture(cancel)
