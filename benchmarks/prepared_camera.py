"""What recording.py runs in place of a producer's process: the real one, with a camera that costs only a copy."""

import time
from dataclasses import replace

from polarlab.drivers.genicam.hosting import child
from polarlab.drivers.genicam.stream import buffers_for
from polarlab.drivers.pacing import FrameClock
from polarlab.drivers.simulated.camera import SimulatedCamera

WIDTH, HEIGHT, RATE_HZ = 2448, 2048, 75.0
CAMERA_BUFFERS = buffers_for(WIDTH * HEIGHT)


class PreparedCamera(SimulatedCamera):
    """Rendering each frame would measure the simulator."""

    def __init__(self):
        super().__init__(width=WIDTH, height=HEIGHT)
        self.apply(replace(super().settings(), pixel_format="BayerRG8"))
        self.prepared = [self.capture() for _ in range(4)]

    def settings(self):
        return replace(super().settings(), frame_rate_hz=RATE_HZ)

    def start(self):
        self.pace, self.began_s, self.number = FrameClock(RATE_HZ), time.time(), 0

    def next_frame(self, timeout_s):
        if not self.pace.wait_for(self.number, timeout_s):
            return None
        number = max(self.number, self.pace.newest() - CAMERA_BUFFERS + 1)
        self.number, frame = number + 1, self.prepared[number % len(self.prepared)]
        return replace(frame, pixels=frame.pixels.copy(), frame_id=number, time_s=self.began_s + number / RATE_HZ)


if __name__ == "__main__":
    child.connect = lambda *_: PreparedCamera()
    child.main()
