"""A package from outside Polarlab, which adds a method, a format, a camera and a driver whose search fails."""

from dataclasses import replace

import numpy as np

from polarlab import Driver, Format, Method
from polarlab.drivers.discovery import Found, Search


def cells(samples, layout):
    """Each pixel takes the samples of its own 2×2 or 4×4 cell."""
    side = layout.period
    channel = layout.channel_indices(side, side).ravel()
    blocks = samples.reshape(len(samples) // side, side, -1, side).swapaxes(1, 2)
    blocks = blocks.reshape(*blocks.shape[:2], -1)
    means = np.stack([blocks[..., channel == index].mean(-1) for index in range(4 * layout.colours)], -1)
    return means.repeat(side, 0).repeat(side, 1).reshape(*samples.shape, 4, -1)


def write_text(path, frame):
    np.savetxt(path, frame.image.dolp[..., 0], header=frame.provenance.to_json())


def open_pinhole():
    """It sees even light, with a DoLP of 0.5."""
    from polarlab.drivers.simulated.camera import SimulatedCamera
    from polarlab.drivers.simulated.scene import Scene

    camera = SimulatedCamera("imx250mzr", 64, 48, scene=Scene.uniform(64, 48, np.array([0.8, 0.4, 0.0])))
    camera.info = replace(camera.info, id="pinhole-1", name="Pinhole 1")
    return camera


def find_pinholes(_places):
    return Search((Found("pinhole-1", "camera", "Pinhole 1", open_pinhole),))


CELLS = Method(name="cells", title="Whole cells", help="no interpolation", function=cells, reach_px=3)
TEXT = Format(name="text", title="Plain text", suffixes=(".text",), write=write_text, read_mosaic=np.loadtxt)
PINHOLE = Driver(name="pinhole", title="Pinhole cameras", kind="camera", search=find_pinholes)
JAMMED = Driver(name="jammed", title="Jammed cameras", rank=0, kind="camera", search=lambda _places: 1 / 0)
