"""Any view as H.264 video, in which each frame stays until the next was taken."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

from polarlab.processing.core.arrays import Bytes
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.figures.contents import FigurePage
from polarlab.processing.figures.views import FigureSettings
from polarlab.processing.files.figure import description
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.provenance import Provenance, SourceFile
from polarlab.processing.products.maps import MapSource
from polarlab.processing.render.drawing import draw_parts
from polarlab.processing.storage.metadata import FrameMetadata
from polarlab.processing.storage.writing import atomic_path

UNTIMED_FPS = 5.0

_TICKS_PER_S = 10_000
_LONGEST_TICKS = 2**31 - 1
_FPS_RANGE = (0.01, 1000)
_BT709, _LIMITED_RANGE, _SRGB_CURVE = 1, 1, 13
# Without look-ahead or reordering, the encoder holds the same few frames however long the video is.
_X264 = {"crf": "16", "preset": "veryfast", "tune": "zerolatency", "g": "30"}


class _Clock:
    """When each frame appears, and the words that say when it was taken."""

    def __init__(self, fps: float | None, speed: float) -> None:
        if fps is not None and not _FPS_RANGE[0] <= fps <= _FPS_RANGE[1]:
            raise InputError(f"A video has {_FPS_RANGE[0]} to {_FPS_RANGE[1]} frames a second, not {fps}.")
        if not 0 < speed < math.inf:
            raise InputError(f"The speed of a video must be above zero, not {speed}. Real time is 1.")
        if fps is not None and speed != 1:
            raise InputError("A frame rate and a speed each set a video's pace. Give only one of them.")
        self.fps, self.speed = fps, speed
        self._last: FrameMetadata | None = None
        self._place: int | None = None
        self._start_s: float | None = None
        self._position_s, self._tick = 0.0, -1

    def advance(self, frame: FrameMetadata | None, source_frame: int | None) -> tuple[int, str]:
        last, self._last = self._last, frame
        passed = 1 if source_frame is None or self._place is None else source_frame - self._place
        self._place = source_frame
        first, time_s = self._tick < 0, frame.time_s if frame else None
        if self._start_s is None:
            self._start_s = time_s
        step_s = None
        if self.fps is None and time_s is not None:
            if first:
                step_s = 0.0
            elif last and last.time_s is not None:
                step_s = (time_s - last.time_s) / self.speed
        if step_s is None or step_s < 0:
            fps = self.fps or UNTIMED_FPS
            step_s, pace = (0 if first else 1 / fps), f"shown at {fps:g} frames/s"
        else:
            pace = "real time" if self.speed == 1 else f"{self.speed:g}× speed"
        if step_s * _TICKS_PER_S >= _LONGEST_TICKS:
            raise InputError("Two frames lie days apart, too far for a video. Raise its speed, or give a frame rate.")
        self._position_s += step_s
        self._tick = max(round(self._position_s * _TICKS_PER_S), self._tick + 1)
        words = [] if source_frame is None else [f"frame {source_frame}"]
        if frame and time_s is not None and self._start_s is not None:
            words = [f"frame {frame.frame_id}", f"{time_s - self._start_s:.3f} s"]
        words.append(pace)
        # Frames that a range steps over are in the source, and so are not missing.
        if frame and last and last.source == frame.source and frame.frame_id > last.frame_id + passed:
            words.append(f"{frame.frame_id - last.frame_id - passed} missing")
        return self._tick, " · ".join(words)


class Mp4Writer:
    """Made by `mp4_writer`."""

    def __init__(
        self,
        container: Any,
        settings: FigureSettings,
        clock: _Clock,
        request: Mapping[str, Any] | None,
        experiment: MapSource | None,
    ) -> None:
        self._request, self._experiment = request, experiment
        self._container, self._settings, self._clock = container, settings, clock
        self._canvas: tuple[FigurePage, Bytes] | None = None
        self._stream: Any = None
        self._held: Any = None
        self._last_ticks = round(_TICKS_PER_S / (clock.fps or UNTIMED_FPS))

    def write(
        self, image: PolarImage | RawFrame, source: SourceFile | None = None, source_frame: int | None = None
    ) -> None:
        import av

        record = Provenance.of(image, source, source_frame=source_frame, request=self._request)
        page, blank = self._canvas = self._canvas or self._start(image, record)
        tick, timing = self._clock.advance(record.frame, source_frame)
        draw_parts(pixels := blank.copy(), page.contents(image, record, timing))
        frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
            format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
        )
        frame.pts, frame.time_base = tick, Fraction(1, _TICKS_PER_S)
        self._encode(frame)

    def _start(self, image: PolarImage | RawFrame, record: Provenance) -> tuple[FigurePage, Bytes]:
        page, clock = FigurePage(image, self._settings, record, self._experiment, is_video=True), self._clock
        self._container.metadata["comment"] = description(page, fps=clock.fps, speed=clock.speed)
        # The rate only guides the encoder. Each frame has its own time.
        self._stream = self._container.add_stream("libx264", rate=30, options=_X264)
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt = page.width, page.height, "yuv420p"
        codec.time_base = self._stream.time_base = Fraction(1, _TICKS_PER_S)
        codec.colorspace, codec.color_primaries = _BT709, _BT709
        codec.color_range, codec.color_trc = _LIMITED_RANGE, _SRGB_CURVE
        return page, page.pixels()

    def _encode(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            if self._held is not None:
                self._last_ticks = packet.pts - self._held.pts
                self._store_held()
            self._held = packet

    def _store_held(self) -> None:
        self._held.duration = self._last_ticks
        self._container.mux(self._held)

    def _finish(self) -> None:
        if self._canvas is not None:
            self._encode(None)
        if self._held is None:
            raise InputError("A video needs at least one frame. Choose a range that holds some.")
        self._store_held()
        self._container.close()


@contextmanager
def mp4_writer(
    path: Path,
    settings: FigureSettings | None = None,
    *,
    experiment: MapSource | None = None,
    fps: float | None = None,
    speed: float = 1.0,
    request: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Iterator[Mp4Writer]:
    """Call `write(image, source, source_frame)` for each frame. The file appears when the block ends well.

    Frames follow their own times, `speed` times faster. `fps` spaces them evenly instead, as suits a dataset.
    """
    import av

    clock = _Clock(fps, speed)
    with atomic_path(path, overwrite=overwrite) as temporary:
        # FFmpeg takes names as UTF-8 on Windows too. The prefix keeps it from reading one as an address.
        container = av.open(f"file:{temporary}", "w", "mp4", options={"movflags": "+faststart"})
        writer = Mp4Writer(container, settings or FigureSettings(), clock, request, experiment)
        try:
            yield writer
            writer._finish()
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            raise PolarlabError(f"Cannot write {path}: {error.strerror}. Check the free space and width.") from error
        finally:
            # After a failure, closing may fail too, which must not hide the cause.
            with suppress(av.FFmpegError):
                container.close()
