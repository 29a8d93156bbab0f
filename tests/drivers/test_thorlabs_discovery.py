import errno
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from polarlab.drivers.errors import DeviceError
from polarlab.drivers.simulated.fw102c_emulator import FW102CEmulator
from polarlab.drivers.simulated.k10cr1_emulator import K10CR1Emulator
from polarlab.drivers.thorlabs.discovery import find_rotators, find_wheels
from polarlab.drivers.thorlabs.port import Deadlines, explain_refusal, port_key, port_label
from support.motors import needs_terminal


def usb(device, product_id, serial_number, product):
    info = ListPortInfo(device, skip_link_detection=True)
    info.vid, info.pid, info.serial_number, info.product = 0x0403, product_id, serial_number, product
    return info


@pytest.fixture
def opened(monkeypatch):
    """The names of the ports opened."""
    names, real = [], serial.Serial

    def spy(name, *arguments, **options):
        names.append(name)
        return real(name, *arguments, **options)

    monkeypatch.setattr(serial, "Serial", spy)
    return names


@needs_terminal
def test_only_recognized_ports_are_opened(monkeypatch, opened):
    with K10CR1Emulator() as stage, FW102CEmulator() as wheel, FW102CEmulator() as other, K10CR1Emulator() as cube:
        ports = [
            usb(other.port, 0x6001, "A1", "FT232R USB UART"),
            usb(cube.port, 0xFAF0, "28000001", "Brushless Motor Controller"),
            usb(stage.port, 0xFAF0, "55000001", "APT Stepper Motor Controller"),
            usb(wheel.port, 0x6001, "TP01", "FW102C"),
        ]
        monkeypatch.setattr(list_ports, "comports", lambda: ports)
        rotators, wheels = find_rotators([stage.port, wheel.port]), find_wheels([stage.port, cube.port])
        assert [found.id for found in (*rotators.devices, *wheels.devices)] == ["k10cr-55000001", "fw-TP01"]
        assert rotators.problems == wheels.problems == ()
        assert set(opened) == {stage.port, wheel.port}
        assert {message[:2] for message in stage.received} == {b"\x05\x00"}
        assert not any(b"=" in command for command in wheel.received)


@needs_terminal
def test_named_ports_of_both_kinds_are_told_apart_and_stay_listed_while_open():
    with K10CR1Emulator(speed_up=200) as stage, FW102CEmulator(speed_up=200) as turret:
        ports = [stage.port, turret.port]
        brief = Deadlines(reply_s=0.25)
        (rotator,), (wheel,) = find_rotators(ports, brief).devices, find_wheels(ports, brief).devices
        with closing(rotator.open()) as open_rotator, closing(wheel.open()) as open_wheel:
            assert (find_rotators(ports).devices, find_wheels(ports).devices) == ((rotator,), (wheel,))
            assert open_rotator.home().homed
            assert open_wheel.move_to(2) == 2


@needs_terminal
def test_a_port_in_use_a_swapped_stage_and_another_controller():
    with K10CR1Emulator() as stage:
        with serial.Serial(stage.port, exclusive=True):
            assert "in use" in find_rotators([stage.port]).problems[0].cause
        (found,) = find_rotators([stage.port]).devices
        stage.serial_number = 55_000_002
        with pytest.raises(DeviceError, match="now leads to k10cr-55000002"):
            found.open()
        stage.serial_number, stage.model = 28_000_001, "KBD101"
        assert "KBD101" in find_rotators([stage.port]).problems[0].cause


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (serial.SerialException(errno.EACCES, "could not open port"), "dialout"),
        (serial.SerialException(errno.ENOENT, "could not open port"), "no serial port"),
        (serial.SerialException("could not open port 'COM3': PermissionError(13, 'Access is denied.')"), "in use"),
        (serial.SerialException("could not open port 'COM3': FileNotFoundError(2, '')"), "no serial port"),
    ],
)
def test_refusals_say_what_to_do(error, words):
    assert words in str(explain_refusal("COM3", error))


def test_tests_cannot_reach_real_motors(monkeypatch, opened, tmp_path):
    elsewhere = str(tmp_path / "ttyUSB0")
    monkeypatch.setattr(list_ports, "comports", lambda: [usb(elsewhere, 0xFAF0, "55000001", "APT")])
    assert "virtual COM port" in find_rotators().problems[0].remedy
    assert "POLARLAB_SERIAL_PORTS" in find_wheels([elsewhere]).problems[0].cause
    assert opened == []
    check = "import sys; from polarlab.drivers.thorlabs.port import is_allowed; print(is_allowed(sys.argv[1]))"
    assert subprocess.check_output([sys.executable, "-c", check, elsewhere], text=True).strip() == "False"


@pytest.mark.parametrize("name", ["COM12", "com12", r"\\.\COM12"])
def test_every_spelling_of_a_com_port_names_the_same_wheel(monkeypatch, name):
    monkeypatch.setattr("polarlab.drivers.thorlabs.port.sys", SimpleNamespace(platform="win32"))
    assert port_label(name) == port_key(name) == "COM12"
