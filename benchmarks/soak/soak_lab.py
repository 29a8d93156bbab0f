"""The soak's lab: cameras and motors that can be made to fail, and files to open."""

import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from polarlab.app.gui.viewer import sources
from polarlab.app.workflows.devices import search
from polarlab.drivers.catalogue import simulated
from polarlab.drivers.discovery import Found, simulated_devices
from polarlab.drivers.simulated.bench import Bench
from polarlab.drivers.simulated.cable import Cable
from polarlab.drivers.simulated.camera import SimulatedCamera
from polarlab.processing import demosaic
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR
from polarlab.processing.files.dataset.format import SceneDetails
from polarlab.processing.files.dataset.scene import CapturedScene
from polarlab.processing.files.dataset.writer import DatasetWriter
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.files.plan import Plan
from polarlab.processing.images.saving import save_image

COLOUR, MONO, FULL_SIZE = (
    "Simulated colour camera on a cable",
    "Simulated mono camera on a cable",
    "Simulated 5 MP camera",
)
RIG = "Simulated rig camera"
_SHORT_FORM_SIZE = (256, 192)


class Link:
    """What lies between the soak's cameras and the computer."""

    def __init__(self):
        self.cable = Cable()
        self.is_silent = threading.Event()
        self.frames_to_damage = 0


class LinkedCamera(SimulatedCamera):
    def __init__(self, link, name, mosaic, size, layout=None):
        self._link, self._require_connected, self._incomplete = link, link.cable.connect(name), 0
        super().__init__(mosaic, *size)
        self.info = replace(self.info, id=name, name=name)

    def next_frame(self, timeout_s):
        if self._link.is_silent.is_set():
            self._require_open()
            time.sleep(timeout_s)
            return None
        frame = super().next_frame(timeout_s)
        if frame is not None and self._link.frames_to_damage > 0:
            self._link.frames_to_damage -= 1
            self._incomplete += 1
            return None
        return frame

    def counters(self):
        return replace(super().counters(), incomplete=self._incomplete)

    def _require_open(self):
        super()._require_open()
        self._require_connected()


class Lab:
    """In the short form every camera is small."""

    def __init__(self, folder, *, short):
        self.short, self.link = short, Link()
        self.size = _SHORT_FORM_SIZE if short else (816, 680)
        self.bench = Bench(*(_SHORT_FORM_SIZE if short else ()), speed_up=20)
        self.frames, self.export, self.dataset = folder / "frames", folder / "偏光 export.npz", folder / "scenes"
        camera = SimulatedCamera(IMX250MYR, *self.size)
        frames = [camera.capture() for _ in range(12)]
        for number, frame in enumerate(frames):
            write_raw_tiff(self.frames / f"frame {number}.tif", frame)
        save_image(self.export, demosaic(frames[0], method="bilinear"))
        names = [f"scene-{number}" for number in range(4 if short else 12)]
        details = SceneDetails(simulated=True, started_s=1.0, finished_s=2.0, devices=())
        with DatasetWriter(self.dataset, Plan.of({"scenes": names})) as writer:
            for name, frame in zip(names, frames, strict=False):
                writer.add(name, CapturedScene(details, (), camera.truth(frame).clip(0, 0.99)))

    @contextmanager
    def plugged_in(self):
        """Meanwhile, a search for devices finds this lab's."""
        cameras = {COLOUR: (IMX250MYR, self.size), MONO: (IMX250MZR, self.size)}
        cameras |= {} if self.short else {FULL_SIZE: (IMX250MYR, (2448, 2048))}
        found = [
            Found(name, "camera", name, partial(LinkedCamera, self.link, name, *sensor), simulated=True)
            for name, sensor in cameras.items()
        ]
        built_in = partial(sources.available_sources, *(_SHORT_FORM_SIZE if self.short else ()))
        with (
            patch.object(search, "simulated_devices", lambda: (*simulated_devices(), *found)),
            patch.object(simulated, "shared_bench", lambda: self.bench),
            patch.object(sources, "available_sources", built_in),
        ):
            yield
