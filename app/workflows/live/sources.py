"""The cameras that can be opened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from polarlab.drivers.camera import Camera
from polarlab.processing.frames import RawFrame
from polarlab.processing.layout import IMX250MYR, IMX250MZR, Layout


@dataclass(frozen=True)
class Source:
    id: str
    name: str
    open: Callable[[], Camera] = field(compare=False)
    """Called on the thread that will own the camera."""
    simulated: bool = False


def available_sources(width: int = 2448, height: int = 2048) -> tuple[Source, ...]:
    """The default comes first. The size is that of the simulated sensors."""
    return (
        Source("sim", "Simulated colour camera", partial(_open_simulated, IMX250MYR, width, height), simulated=True),
        Source("sim-mono", "Simulated mono camera", partial(_open_simulated, IMX250MZR, width, height), simulated=True),
    )


def replay_source(paths: Sequence[Path], read: Callable[[Path], RawFrame], frame_rate_hz: float = 5.0) -> Source:
    """Image files, played in a loop as a camera."""
    from polarlab.drivers.replay import ReplayCamera

    name = f"Replay of {paths[0].name}" if len(paths) == 1 else f"Replay of {len(paths)} files"
    return Source("replay", name, partial(ReplayCamera, tuple(paths), read, frame_rate_hz))


def _open_simulated(layout: Layout, width: int, height: int) -> Camera:
    from polarlab.drivers.simulated.camera import SimulatedCamera

    return SimulatedCamera(layout=layout, width=width, height=height)
