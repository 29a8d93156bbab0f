"""Real motor drivers over emulators, with short deadlines."""

import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from polarlab.drivers.simulated.emulators.ell14 import ELL14Emulator
from polarlab.drivers.simulated.emulators.kdc101 import KDC101Emulator
from polarlab.drivers.simulated.fw102c_emulator import FW102CEmulator
from polarlab.drivers.simulated.k10cr1_emulator import K10CR1Emulator
from polarlab.drivers.simulated.mechanics import StageMechanism
from polarlab.drivers.thorlabs.ell14 import ELL14
from polarlab.drivers.thorlabs.fw102c import FW102C
from polarlab.drivers.thorlabs.k10cr1 import K10CR1
from polarlab.drivers.thorlabs.kdc101 import KDC101
from polarlab.drivers.thorlabs.port import Deadlines

SPEED_UP = 200.0
needs_terminal = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminals")


def quick_deadlines(speed_up=SPEED_UP):
    """Many short attempts ride out a loaded machine."""
    return Deadlines(
        reply_s=0.06, attempts=12, start_s=0.15, margin_s=0.7, poll_s=0.002, speed_up=speed_up, pause_s=0.002
    )


@contextmanager
def emulated_rotator(stage=None, speed_up=SPEED_UP, model="K10CR1", **options):
    stage = stage or StageMechanism(speed_up)
    if model == "ELL14":
        with emulated_bus(stage, **options) as ((rotator,), emulator):
            yield rotator, emulator
        return
    is_servo = model == "PRM1Z8"
    with (
        KDC101Emulator(stage, **options) if is_servo else K10CR1Emulator(stage, model=model, **options) as emulator,
        closing((KDC101 if is_servo else K10CR1)(emulator.port, quick_deadlines(stage.speed_up))) as rotator,
    ):
        yield rotator, emulator


@contextmanager
def emulated_bus(*stages, **options):
    """An ELL14 for each stage, all on one port."""
    with ELL14Emulator(*stages, **options) as emulator, ExitStack() as stack:
        opened = (ELL14(emulator.port, one.address, quick_deadlines(one.stage.speed_up)) for one in emulator.mounts)
        yield [stack.enter_context(closing(rotator)) for rotator in opened], emulator


@contextmanager
def emulated_wheel(mechanism=None, speed_up=SPEED_UP, **options):
    with (
        FW102CEmulator(mechanism, speed_up=speed_up, **options) as emulator,
        closing(FW102C(emulator.port, quick_deadlines(emulator.wheel.speed_up))) as wheel,
    ):
        yield wheel, emulator


@contextmanager
def once_moving(mechanism, action):
    """Run `action` on another thread as soon as the mechanism moves."""

    def watch():
        deadline_s = time.monotonic() + 20
        while not mechanism.remaining_s() and time.monotonic() < deadline_s:
            time.sleep(0.001)
        action()

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        thread.join()


@contextmanager
def fails_in_time(error, match):
    began_s = time.monotonic()
    with pytest.raises(error, match=match):
        yield
    assert time.monotonic() - began_s < 15
