"""Running a method on a frame."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from threading import Event
from typing import Any, Literal

from polarlab.processing.calibration import Calibration
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.closing import Closing
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import MAX_PIXELS, RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.progress import Progress
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic.method import BEST_METHOD, METHODS, MethodSetup
from polarlab.processing.demosaic.model import Model, load_model
from polarlab.processing.demosaic.solvers import cpu_solver
from polarlab.processing.demosaic.tiles import Mosaic, solve_in_tiles
from polarlab.processing.demosaic.tuned.admm import PRESETS, AdmmSettings
from polarlab.processing.demosaic.uneven import MakeSolver, solver_for_noise
from polarlab.processing.gpu import Device, GpuError, parse_device
from polarlab.processing.gpu.choice import CPU, default_device, run_on
from polarlab.processing.images.image import HDR, NO_METHOD, PolarImage
from polarlab.processing.images.slimming.pending import PendingImage
from polarlab.processing.images.validity import Spread
from polarlab.processing.noise import NoiseLevel, noise_of

_MIN_SIDE = 8
# A smaller frame is done on the CPU before a GPU has started.
_MIN_GPU_PIXELS = 1_000_000

_Arrays = tuple[Floats, Floats, Floats, Floats]


def demosaic(
    raw: Array | RawFrame | PolarImage,
    layout: str | Layout | None = None,
    method: str | None = None,
    *,
    white_level: float | None = None,
    black_level: float | None = None,
    region: Region | tuple[int, int, int, int] | None = None,
    calibration: Calibration | Path | None = None,
    noise: NoiseLevel | Literal["auto"] | None = "auto",
    keep_faint: bool = True,
    mend_defects: bool = True,
    admm: str | AdmmSettings = "default",
    model: Path | Model | None = None,
    device: Device | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> PolarImage:
    """Recover every angle and colour at every pixel, with S0, DoLP and AoP.

    `raw` is a frame, or a 2-D array with its `layout`. Floats are taken as they are. Integers need a `white_level`,
    unless they plainly use their type's whole range. With `region`, only that part is computed, and it equals
    the same part of the whole result. `admm` is a preset's name or settings, and `model` replaces the shipped
    one. All cores work unless `threads` says otherwise. Setting `cancel` ends the call with `CancelledError`.
    A `calibration`, or its file, corrects the samples first; one that does not fit the frame is refused.
    `neural-large` is `neural` with a larger network: more accurate, and slower.
    These two and `admm` remove the `noise` that is stated, or that follows from a frame's gain; None keeps it.
    For a steadied or merged frame, that is the noise of one exposure, and less is removed where more went in.
    With `keep_faint` false they smooth more, and shrink small patches of faint polarization.
    They run on the `device`: "cpu", "gpu", or by default "auto". `settings["device"]` says what ran.
    Hot and dead samples are replaced and marked; with `mend_defects` false they are only marked.
    An image that is already whole is returned, unless other numbers are asked for than it holds.
    """
    device = parse_device(device or default_device())
    region = None if region is None else Region(*map(int, region))
    if isinstance(raw, PolarImage):
        stated = any(each is not None for each in (white_level, black_level, calibration, model))
        tuned = (noise, keep_faint, mend_defects, admm) != ("auto", True, True, "default")
        if stated or tuned or (method and raw.method not in (NO_METHOD, METHODS.require(method).name)):
            raise InputError(
                f"This image is already whole (method {raw.method}), so such options cannot change it. "
                "Leave them out, or pass its mosaic, which an export with raw gives when opened with prefer_raw=True."
            )
        return raw.cropped(region) if region else raw
    frame = _as_frame(raw, layout, white_level, black_level)
    region = region or frame.bounds
    region.require_inside(frame.width, frame.height)
    chosen = METHODS.require(best_method(model, admm) if method is None else method)
    tuning = admm_preset(admm) if isinstance(admm, str) else admm

    if not chosen.denoises or noise == NoiseLevel(0):
        noise = None
    elif noise == "auto":
        noise = noise_of(frame)
    elif not isinstance(noise, NoiseLevel | None):
        raise InputError(f'The noise is "auto", None or a NoiseLevel, not {noise!r}.')

    if calibration is not None:
        frame = (calibration if isinstance(calibration, Calibration) else Calibration.load(calibration)).apply(frame)
    mosaic = Mosaic(frame, cancel, noise, mends=mend_defects)
    settings: dict[str, object] = {}
    learned = None
    # The paper's method has no linear steps, by which faint polarization is given back.
    keep_faint = bool(keep_faint and chosen.denoises and (tuning.fit_samples or not chosen.takes_presets))
    if chosen.uses_model:
        learned = model if isinstance(model, Model) else load_model(model)
        settings = {"model": learned.description, "model_sha256": learned.checksum}
    if chosen.denoises:
        settings["noise"] = noise and asdict(noise)
    if chosen.takes_presets:
        settings |= asdict(tuning)
    if chosen.denoises:
        settings["keep_faint"] = keep_faint
    if not mend_defects:
        settings["mend_defects"] = False
    if frame.steadied:
        settings["steady"] = frame.steadied.stated
    if frame.merged:
        settings[HDR] = frame.merged.stated
    setup = MethodSetup(chosen.name, mosaic.layout, learned, tuning, keep_faint)
    spread = Spread(setup.reach_px, max(Spread.px_per_stop, setup.reach_px / chosen.fade_stops), mend_defects)

    def solve(make: MakeSolver) -> _Arrays:
        return solve_in_tiles(solver_for_noise(frame, mosaic.noise, make, spread), mosaic, region, threads, progress)

    arrays, used = _solve_on(device, setup, mosaic, solve)
    return PolarImage(*arrays, chosen.name, settings | {"device": used}, frame, region, spread=spread)


def demosaic_in_parts(frame: RawFrame, *, progress: Progress | None = None, **options: Any) -> PendingImage:
    """With `demosaic`'s options. Nothing but a corner is solved until a part is asked for."""
    corner = demosaic(frame, region=Region(0, 0, 1, 1), **options)
    # One device makes all the parts, since the image names only one.
    options["device"] = "cpu" if corner.settings["device"] == CPU else "gpu"

    def solve(region: Region) -> PolarImage:
        part = demosaic(frame, region=region, **options)
        if progress:
            progress((region.y * frame.width + (region.x + region.width) * region.height) / frame.pixels.size)
        return part

    return PendingImage(frame.bounds, solve, corner)


def _solve_on(
    device: Device, setup: MethodSetup, mosaic: Mosaic, solve: Callable[[MakeSolver], _Arrays]
) -> tuple[_Arrays, str]:
    def on_cpu() -> _Arrays:
        return solve(lambda _: cpu_solver(setup))

    def on_gpu() -> _Arrays:
        if refusal:
            raise GpuError(refusal)
        from polarlab.processing.demosaic.on_gpu import OnGpu

        return solve(lambda noise: OnGpu(setup, noise))

    if (gpu := METHODS[setup.method].gpu) is None:
        return on_cpu(), CPU
    refusal = gpu.refusal(setup)
    # By the frame and not the region, so that a part is made as the whole is.
    suits_gpu = not refusal and mosaic.bounds.width * mosaic.bounds.height >= _MIN_GPU_PIXELS
    return run_on(device, gpu.trial, setup, on_gpu, on_cpu, suits_gpu=suits_gpu, cancel=mosaic.cancel)


def admm_preset(name: str) -> AdmmSettings:
    if name not in PRESETS:
        raise InputError(f"Unknown ADMM preset {name!r}. Choose one of {', '.join(PRESETS)}.")
    return PRESETS[name]


def best_method(model: Path | Model | None = None, admm: str | AdmmSettings = "default") -> str:
    """The method to use when none is named: `neural`, unless ADMM is set up or the model has no networks."""
    has_networks = model is None or (model if isinstance(model, Model) else load_model(model)).has_networks
    return BEST_METHOD if has_networks and admm == "default" else "admm"


def _as_frame(
    raw: Array | RawFrame, layout: str | Layout | None, white_level: float | None, black_level: float | None
) -> RawFrame:
    if isinstance(raw, RawFrame):
        if layout is not None and Layout.parse(layout) != raw.layout:
            raise InputError(f"This frame's layout is {raw.layout}, not {layout}. Leave the layout out.")
        frame = replace(
            raw,
            white_level=raw.white_level if white_level is None else white_level,
            black_level=raw.black_level if black_level is None else black_level,
        )
    elif isinstance(raw, Closing | Path | str):
        raise InputError("This is a file, not a frame. Pass one of its frames, such as polarlab.open(path)[0].")
    elif layout is None:
        raise InputError('An array does not say its layout. Pass layout="imx250myr", "imx250mzr" or another.')
    else:
        frame = RawFrame.from_array(raw, layout, white_level=white_level, black_level=black_level or 0.0)
    if min(frame.pixels.shape) < _MIN_SIDE or frame.pixels.size > MAX_PIXELS:
        raise InputError(
            f"A mosaic must measure at least {_MIN_SIDE}×{_MIN_SIDE} and at most {MAX_PIXELS // 10**6} "
            f"megapixels, but this one is {frame.width}×{frame.height}."
        )
    return frame
