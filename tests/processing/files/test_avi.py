"""Raw frames in videos."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset, open_input
from polarlab.processing.files.reading import open_stack
from support.containers import clip, stored


def save_avi(path, frames, codec, form, source="gray", times=None, **options):
    with av.open(path, "w") as video:
        stream = video.add_stream(codec, rate=10, options=options)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], form
        for index, samples in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(samples, format=source)
            frame.pts, frame.time_base = times[index] if times else index, Fraction(1, 10)
            video.mux(stream.encode(frame))
        video.mux(stream.encode(None))
    return path


@pytest.mark.parametrize(
    ("codec", "form"),
    [
        *(("rawvideo", form) for form in ("gray", "bgr24")),
        *(("ffv1", form) for form in ("gray", "gray12le", "gray16le", "bgr0")),
        ("huffyuv", "rgb24"),
        ("ffvhuff", "gray"),
        ("png", "gray"),
        ("utvideo", "gbrp"),
    ],
)
def test_lossless_video_gives_its_frames_in_any_order(tmp_path, codec, form):
    is_deep = form.endswith("le")
    frames = clip(30, dtype="u2") * 37 if is_deep else clip(30)
    path = save_avi(tmp_path / "a.avi", frames, codec, form, form if is_deep else "gray")
    stack = open_stack(path, ImportPreset())
    assert (stack.count, stack.notes, stack.read(0).bits) == (30, (), 12 if "12" in form else None)
    for index in (29, 0, 1, 17, 17, 18, 3):
        assert (stack.read(index).pixels == frames[index, ..., None]).all()
    stack.close()


def test_a_windows_bitmap_video_is_read_from_the_bottom_up_through_its_palette(tmp_path):
    def chunk(kind, *parts):
        return kind + struct.pack("<I", sum(map(len, parts))) + b"".join(parts)

    frames = clip()
    main = struct.pack("<14I", 100_000, 0, 0, 0, 5, 0, 1, 0, 48, 32, 0, 0, 0, 0)
    stream = b"vidsDIB " + struct.pack("<12I", 0, 0, 0, 1, 10, 0, 5, 0, 0, 0, 0, 0)
    bitmap = struct.pack("<IiiHH6I", 40, 48, 32, 1, 8, 0, 0, 0, 0, 256, 0)
    palette = b"".join(bytes([code, code, code, 0]) for code in range(256))
    streams = chunk(b"LIST", b"strl", chunk(b"strh", stream), chunk(b"strf", bitmap, palette))
    movie = chunk(b"LIST", b"movi", *(chunk(b"00db", frame[::-1].tobytes()) for frame in frames))
    (path := tmp_path / "a.avi").write_bytes(
        chunk(b"RIFF", b"AVI ", chunk(b"LIST", b"hdrl", chunk(b"avih", main), streams), movie)
    )
    with open_input(path, ImportPreset(layout="imx250mzr")) as opened:
        for index in (3, 4, 0, 2):
            assert np.array_equal(opened[index].pixels, frames[index])


@pytest.mark.parametrize(("code", "form", "dtype"), [(b"Y16 ", "gray16le", "u2"), (b"BY8 ", "gray", "u1")])
def test_video_under_a_cameras_own_code_for_plain_samples(tmp_path, code, form, dtype):
    frames = clip(dtype=dtype)
    content = (path := save_avi(tmp_path / "a.avi", frames, "rawvideo", form, form)).read_bytes()
    place = content.index(b"strf") + 24
    path.write_bytes(content[:place] + code + content[place + 4 :])
    assert np.array_equal(stored(path), frames)


def test_dropped_video_frames_are_noted(tmp_path):
    path = save_avi(tmp_path / "a.avi", clip(), "ffv1", "gray", times=[0, 1, 2, 5, 6])
    assert np.array_equal(stored(path), clip())
    with open_input(path, ImportPreset(layout="imx250mzr")) as opened:
        assert "dropped" in opened.notes[0]


@pytest.mark.parametrize(
    ("codec", "form", "cause"),
    [("mjpeg", "yuvj420p", "lossy"), ("mpeg4", "yuv420p", "lossy"), ("ffv1", "yuv420p", "shifts and rounds")],
)
def test_video_that_changes_the_samples_is_refused(tmp_path, codec, form, cause):
    with pytest.raises(InputError, match=cause):
        stored(save_avi(tmp_path / "a.avi", clip(), codec, form))


def test_damaged_video_is_not_patched_from_other_frames(tmp_path):
    path = save_avi(tmp_path / "a.avi", clip(5, 64, 64), "ffv1", "gray", level="3", slicecrc="1")
    whole = path.read_bytes()
    for content in (whole[:-3000], whole[:-1000] + bytes([whole[-1000] ^ 1]) + whole[-999:]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            stored(path)


def test_a_playlist_named_avi_is_not_followed(tmp_path):
    save_avi(tmp_path / "real.avi", clip(), "rawvideo", "gray")
    for start in (b"", b"RIFF\4\0\0\0AVI \n"):
        (path := tmp_path / "a.avi").write_bytes(start + b"ffconcat version 1.0\nfile real.avi\n")
        with pytest.raises(InputError, match=r"no AVI|damaged"):
            stored(path)
