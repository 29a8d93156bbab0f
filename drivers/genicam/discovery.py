"""Finding GenICam cameras, choosing a producer for each, and saying why one may be missing."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from polarlab.drivers.camera import Camera, CameraInfo
from polarlab.drivers.discovery import Found, Problem, Search
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.genicam.hosting.camera import HostedCamera, sight_hosted
from polarlab.drivers.genicam.models import model_named
from polarlab.drivers.genicam.producers import producer_files
from polarlab.drivers.genicam.sighting import REACH_IT, CameraIdentity, Sighting, Sightings, connect, sight
from polarlab.processing.core.layout import Layout

_INSTALL = (
    "Install the camera maker's SDK, such as Lucid's Arena or FLIR's Spinnaker, with its 64-bit GenTL producer, or "
    "name a .cti file: with 'Add a producer' in the window, or --cti on the command line."
)
_BALLUFF = r"balluff|matrix.?vision|mvgentl"
# Each matches a maker's names for itself, its SDK and its producers.
_MAKERS = (
    _BALLUFF,
    r"lucid|arena",
    r"flir|point.?grey|spinnaker",
    r"basler|pylon",
    r"allied.?vision|\bavt\b|vimba",
    r"baumer|bgapi",
    r"\bids(\b|_)",
    r"\bjai(\b|_)",
    r"imaging.?source|\bic4",
    r"dalsa|sapera",
    r"daheng|\bgx(gv|u3v)tl",
    r"hik(robot|vision)|mvproducer",
)
_HOSTED: WeakValueDictionary[tuple[CameraIdentity, Path], HostedCamera] = WeakValueDictionary()


def find_cameras(extra_producers: Sequence[Path] = (), *, hosted: bool = False) -> Search[Camera]:
    """Search every producer, from any thread. Open cameras are listed too, and are not disturbed.

    With `hosted`, each search and each camera gets a process of its own, and this one loads no producer.
    """
    files = producer_files(extra_producers)
    problems = [] if files else [Problem("camera", "No GenTL producer is installed.", _INSTALL)]
    routes = _routes(files, hosted, problems)
    if not routes and not problems:
        cause = f"No camera answered through {', '.join(file.name for file in files)}."
        problems.append(Problem("camera", cause, f"Check its cable and power. {REACH_IT}"))

    found: list[Found[Camera]] = []
    for identity, through in routes.items():
        model, serial = model_named(identity.model), identity.serial_number
        if model.pixel_formats == ():
            problems.append(Problem("camera", f"{identity.name} sends no raw samples.", "Use a mono camera instead."))
            continue
        camera_id = identity.id(len(serial) < 4 or sum(other.serial_number == serial for other in routes) > 1)
        opener = partial(_open, identity, camera_id, through, hosted)
        found.append(
            Found(
                camera_id, "camera", identity.name, opener, serial, str(through[0]), model.simulated, not model.layout
            )
        )
    return Search(tuple(found), tuple(problems))


def _routes(files: Sequence[Path], hosted: bool, problems: list[Problem]) -> dict[CameraIdentity, list[Path]]:
    """For each camera, the producers that may open it, its maker's own first."""
    with ThreadPoolExecutor() as pool:
        searches = list((pool.map if hosted else map)(partial(_search, hosted=hosted), files))
    problems += [problem for search in searches for problem in search.problems]
    sightings: dict[CameraIdentity, list[tuple[Path, str, Sighting]]] = {}
    for file, search in zip(files, searches, strict=True):
        for camera in search.cameras:
            sightings.setdefault(camera.identity, []).append((file, f"{search.producer_vendor} {file.name}", camera))
    # To the search's process, a camera that is open in another of ours looks taken, or is not there.
    ours = {identity: [file] for (identity, file), camera in list(_HOSTED.items()) if camera.is_open}
    routes = {}
    for identity, seen in sightings.items():
        maker = _maker(" ".join(camera.vendor for _, _, camera in seen))
        # Balluff's producer draws a moving watermark into other makers' frames, from 20 s on.
        usable = [one for one in seen if _maker(one[1]) != _BALLUFF or maker == _BALLUFF]
        if not usable:
            cause = f"{identity.name} is seen only by Balluff's producer, which draws into other makers' frames."
            problems.append(Problem("camera", cause, "Install the GenTL producer of the camera's maker."))
            continue
        usable.sort(key=lambda one: not maker or _maker(one[1]) != maker)
        routes[identity] = list(dict.fromkeys(file for file, _, _ in usable))
        # A camera that two producers see needs only one of them to reach it.
        obstacles = [camera.obstacle for _, _, camera in usable]
        if all(obstacles) and obstacles[0] and identity not in ours:
            problems.append(obstacles[0])
    return routes | {identity: through for identity, through in ours.items() if identity not in routes}


def _maker(names: str) -> str:
    return next((maker for maker in _MAKERS if re.search(maker, names, re.IGNORECASE)), "")


def _search(file: Path, hosted: bool) -> Sightings:
    if not file.is_file():
        return Sightings(problems=(Problem("camera", f"There is no GenTL producer at {file}.", "Check the path."),))
    return sight_hosted(file) if hosted else sight(file)


def _open(
    identity: CameraIdentity, camera_id: str, files: Sequence[Path], hosted: bool, layout: str | Layout | None = None
) -> Camera:
    model = model_named(identity.model)
    layout = layout or model.layout
    if layout is None:
        raise DeviceError(
            f"The mosaic of {identity.name} is not known. Name its layout: imx250myr, imx250mzr, mono or its angles. "
            f"{model.advice}".strip()
        )
    info = CameraInfo(camera_id, identity.name, Layout.parse(layout), 0, 0, model.simulated, identity.serial_number)
    failures = []
    for file in files:
        try:
            if not hosted:
                return connect(file, identity, info)
            camera = _HOSTED[identity, file] = HostedCamera(file, identity, info)
        except DeviceError as error:
            failures.append(error)
        else:
            return camera
    raise failures[0]
