"""Merging a bracket's raw samples, each weighted by the inverse of its variance."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.filters import grown
from polarlab.processing.core.frames import CLIPPED_FRACTION, MAX_MERGED_FRAMES, Merged, RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.hdr.motion import MOTION_REACH_PX, has_moved
from polarlab.processing.hdr.pairs import usable_share
from polarlab.processing.hdr.response import Response, response_of
from polarlab.processing.noise import NoiseLevel

_STRIP_ROWS = 128
_MAX_THREADS = 4
# Shares of the frame that moved.
_MAX_HARMLESS_SHARE, _MAX_REFINED_SHARE = 0.02, 0.25
_MAX_EXPOSURE_RATIO = 1e7
_SHARED: dict[str, Callable[[RawFrame], object]] = {
    "size": lambda frame: f"{frame.width}×{frame.height}",
    "layout": lambda frame: frame.layout,
    "white level": lambda frame: frame.white_level,
    "black level": lambda frame: frame.black_level,
    "gain": lambda frame: "unknown" if frame.gain_db is None else f"{frame.gain_db:.1f} dB",
    "place on the sensor": lambda frame: frame.sensor_offset,
    "camera": lambda frame: frame.serial_number or "unnamed",
    "number of averaged exposures": lambda frame: frame.averaged_frames,
    "dark frame": lambda frame: "subtracted" if frame.dark_subtracted else "left in",
}
_F = np.float32


def merge(frames: Iterable[RawFrame], exposures_s: Sequence[float] | None = None) -> RawFrame:
    """One float32 raw frame from exposures of one scene, in any order, with the levels and scale of the shortest.

    `exposures_s` stands in for the frames' own. Their ratios and the black level are refined from the samples, and
    a ratio that these contradict is refused. A sample that clipped in every exposure is white.
    The result's `merged` holds the ratios, the noise, and where the scene moved.
    """
    given = _checked(frames)
    stated_s = _exposures_of(given, exposures_s)
    order = np.argsort(stated_s, kind="stable")
    bracket, times_s = [given[i] for i in order], [stated_s[i] for i in order]
    first: RawFrame = bracket[0]
    response = response_of(bracket, times_s)
    pixels, moved = _combined(bracket, response)
    if moved.mean() > _MAX_HARMLESS_SHARE:
        # What moved has had a say in the ratios and the noise. Where much did, the rest has probably moved a little.
        refines = moved.mean() < _MAX_REFINED_SHARE
        response = response_of(bracket, times_s, ~grown(moved, MOTION_REACH_PX // 2), refines=bool(refines))
        pixels, moved = _combined(bracket, response)
    span = first.white_level - first.black_level
    noise = response.noise and response.noise.of_mean(1 / first.averaged_frames)
    merged = Merged(
        exposures_s=tuple(times_s),
        ratios=response.ratios,
        noise=(noise.shot, noise.dark) if noise else None,
        step=response.step,
        black_error=response.black_error * span,
        moved=moved if moved.any() else None,
    )
    simulated, insisted = any(each.simulated for each in given), any(each.insisted for each in given)
    return replace(first, pixels=pixels, exposure_s=times_s[0], merged=merged, simulated=simulated, insisted=insisted)


def _combined(bracket: list[RawFrame], response: Response) -> tuple[Floats, Array]:
    """The merged samples, and where the scene moved."""
    first = bracket[0]
    pixels, moved = np.empty(first.pixels.shape, _F), np.zeros(first.pixels.shape, np.bool_)
    span, ceiling = first.white_level - first.black_level, response.ceiling - response.black_error

    def fill(top: int) -> None:
        strip = Region(0, top, first.width, _STRIP_ROWS).intersection(first.bounds)
        around = strip.grown(MOTION_REACH_PX).intersection(first.bounds)
        inner = strip.relative_to(around).slices
        samples = [frame.normalized(around) - _F(response.black_error) for frame in bracket]
        for (short, long), (low, high) in zip(pairwise(samples), pairwise(response.ratios), strict=True):
            moved[strip.slices] |= has_moved(short, long, high / low, ceiling, response.max_noise)[inner]
        light = _weighted_mean([each[inner] for each in samples], response, ceiling)
        light[samples[0][inner] >= CLIPPED_FRACTION * response.ceiling - response.black_error] = 1
        pixels[strip.slices] = light * _F(span) + _F(first.black_level)

    with ThreadPoolExecutor(_MAX_THREADS, "merge") as pool:
        list(pool.map(fill, range(0, first.height, _STRIP_ROWS)))
    return pixels, moved


def _weighted_mean(samples: list[Floats], response: Response, ceiling: float) -> Floats:
    """On the first exposure's scale. Each longer one joins the mean so far, as much as it is usable and surer."""
    shares = [usable_share(each, ceiling) for each in samples[1:]]
    scaled = [each * _F(1 / ratio) for each, ratio in zip(samples[1:], response.ratios[1:], strict=True)]
    # Weights from each sample's own value would favour those that read low, so all follow the best single one.
    level = samples[0].copy()
    for values, share in zip(scaled, shares, strict=True):
        level += share * (values - level)
    noise = response.max_noise
    noise = NoiseLevel(noise.shot, max(noise.dark, 1e-6))
    mean, variance = samples[0].copy(), noise.variance(level)
    for values, share, ratio in zip(scaled, shares, response.ratios[1:], strict=True):
        own = NoiseLevel(noise.shot / math.sqrt(ratio), noise.dark / ratio).variance(level)
        share *= variance / (variance + own)
        mean *= 1 - share
        mean += share * values
        variance = (1 - share) ** 2 * variance + share**2 * own
    return mean


def _checked(frames: Iterable[RawFrame]) -> list[RawFrame]:
    given = list(islice(frames, MAX_MERGED_FRAMES + 1))
    if not 2 <= len(given) <= MAX_MERGED_FRAMES:
        count = "one frame" if len(given) == 1 else "more" if given else "none"
        raise InputError(f"A bracket has 2 to {MAX_MERGED_FRAMES} frames, not {count}. Give one for each exposure.")
    for number, frame in enumerate(given, 1):
        if not isinstance(frame, RawFrame):
            raise InputError(f"Frame {number} is a {type(frame).__name__}, not a raw frame. Merge the raw frames.")
        if frame.correction or frame.merged or frame.steadied:
            done = "calibrated" if frame.correction else "merged" if frame.merged else "steadied"
            raise InputError(f"Frame {number} is already {done}. Merge the frames as the camera gave them.")
        if frame.pixels.dtype.kind == "f" and not np.isfinite(frame.pixels).all():
            raise InputError(f"Frame {number} holds NaN or infinite samples. Replace them with numbers first.")
        for name, fact in _SHARED.items():
            if fact(frame) != fact(given[0]):
                raise InputError(
                    f"Frames 1 and {number} differ in their {name}: {fact(given[0])} and {fact(frame)}. "
                    "Merge frames that differ only in exposure."
                )
    return given


def _exposures_of(frames: list[RawFrame], exposures_s: Sequence[float] | None) -> list[float]:
    stated: list[float | None] = [frame.exposure_s for frame in frames] if exposures_s is None else [*exposures_s]
    if len(stated) != len(frames):
        raise InputError(f"There are {len(frames)} frames but {len(stated)} exposures. State one for each frame.")
    if None in stated:
        raise InputError(
            f"Frame {stated.index(None) + 1} does not say its exposure. State each frame's, in order, with "
            "--exposures-ms, or exposures_s in Python."
        )
    times_s = [float(each) for each in stated if each is not None]
    if not all(0 < each < math.inf for each in times_s) or max(times_s) > _MAX_EXPOSURE_RATIO * min(times_s):
        raise InputError("Exposures must be above zero, and within a factor of ten million. Check them.")
    return times_s


def merge_in_words(frame: RawFrame) -> list[str]:
    """Sentences on what a merge found: its range, what it refined, and what is marked."""
    merged = frame.merged
    assert merged is not None
    times = ", ".join(f"{each * 1e3:.4g}" for each in merged.exposures_s)
    words = [f"Merged exposures of {times} ms, which add {20 * math.log10(frame.exposure_range):.0f} dB."]
    errors = np.array(merged.ratios) * merged.exposures_s[0] / merged.exposures_s - 1
    if np.abs(errors).max() > 0.01:
        words.append(f"The samples gave their ratios as {' : '.join(f'{each:.4g}' for each in merged.ratios)}.")
    if merged.black_error:
        words.append(f"The samples put black at {frame.black_level + merged.black_error:.4g}, which was allowed for.")
    if share := frame.clipped_share():
        words.append(f"{100 * share:.2g}% of the samples clipped in every exposure, and are marked.")
    if merged.moved is not None:
        words.append(f"{100 * merged.moved.mean():.2g}% moved or changed between exposures, and are marked.")
    return words
