from dataclasses import replace
from xml.etree import ElementTree

import av
import matplotlib
import numpy as np
import pytest
from PIL import Image

from polarlab.processing import InputError, PolarImage, RawFrame, demosaic
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR
from polarlab.processing.display import AopMap, ColourMap, DisplaySettings
from polarlab.processing.figures import FigureSettings
from polarlab.processing.figures.contents import FigurePage
from polarlab.processing.figures.views import view_titles
from polarlab.processing.files.figure import read_picture_record, write_figure
from polarlab.processing.files.mp4 import mp4_writer
from polarlab.processing.images.provenance import Provenance, SourceFile
from polarlab.processing.products import ProductChoice
from polarlab.processing.render.colour_maps import colour_table, half_wheel
from polarlab.processing.render.lettering import fitted, line_width
from polarlab.processing.render.page import Page, draw_sheet
from polarlab.processing.render.sheet import Panel, Sheet
from polarlab.processing.storage.writing import OutputExistsError
from support.samples import SAMPLES

SOURCE = SourceFile(name=r"$\frac{образец (偏光 <b>&amp;$.png", sha256="ab" * 32)
SMALL = FigureSettings("dolp,aop", width_px=481)


def light(dolp=0.4, aop_deg=30, shape=(23, 37), colours=3):
    angles = np.radians([0, 45, 90, 135])
    intensities = 0.4 * (1 + dolp * np.cos(2 * (angles - np.radians(aop_deg))))
    return np.broadcast_to(intensities[:, None], (*shape, 4, colours)).astype(np.float32)


def captured(channels=None, layout=IMX250MYR, **details):
    mosaic = layout.mosaic(light() if channels is None else channels)
    return demosaic(RawFrame(mosaic, layout, 1.0, **details), method="bilinear")


def panels(pixels, image, settings):
    return [pixels[panel.slices].astype(int) for panel in FigurePage(image, settings).places]


def decoded(path):
    with av.open(str(path)) as video:
        frames = list(video.decode(video=0))
        return [frame.time for frame in frames], [frame.to_ndarray(format="rgb24") for frame in frames]


@pytest.mark.parametrize("make", [captured, PolarImage.from_channels])
@pytest.mark.parametrize("shape", [(23, 37), (301, 403)])
def test_known_light_has_its_legends_colours(tmp_path, make, shape):
    image = make(light(0.2, 120, shape))
    settings = replace(SMALL, display=DisplaySettings(dolp_top=0.25, aop_map=AopMap.HSV))
    write_figure(tmp_path / "a.png", image, None, settings)
    dolp, aop = panels(np.array(Image.open(tmp_path / "a.png")), image, settings)
    assert np.abs(dolp - 255 * np.array(matplotlib.colormaps["viridis"](0.8)[:3])).max() <= 1
    assert (aop == (0, 0, 255)).all()


@pytest.mark.parametrize("angle_deg", [10, 45, 120, 170])
def test_the_wheel_shows_each_colour_in_its_own_direction(angle_deg):
    wheel = half_wheel(ProductChoice("aop").legend(DisplaySettings(), IMX250MYR), 200)
    x, y = 200 + 160 * np.cos(np.radians(angle_deg)), 200 - 160 * np.sin(np.radians(angle_deg))
    assert np.abs(wheel[int(y), int(x)].astype(int) - colour_table(AopMap.EVEN)[2 * angle_deg]).max() <= 3


def test_reducing_averages_light_and_not_angles():
    channels = light(0.5, 5, (400, 800)).copy()
    channels[::2] = light(0.5, 175, (200, 800))
    image = PolarImage.from_channels(channels)
    tile = FigurePage(image, FigureSettings("aop", width_px=320)).tiles(image)[0]
    assert np.abs(tile.astype(int) - colour_table(AopMap.EVEN)[0]).max() < 10


@pytest.mark.parametrize("make", [captured, PolarImage.from_channels])
def test_one_clipped_pixel_survives_reduction_and_darkness_is_marked(make):
    channels = light(shape=(400, 600)).copy()
    channels[100, 100], channels[300:] = 1, 0
    image = make(channels)
    tile = FigurePage(image, SMALL).tiles(image)[0]
    scale = ProductChoice("dolp").legend(DisplaySettings(), IMX250MYR)
    assert (tile == scale.marks.clipped).all(axis=2).any()
    is_inked = (tile == scale.marks.dark).all(axis=2)
    assert is_inked[-1].all()
    assert is_inked[-12:-1].any(axis=0).all()
    assert not is_inked[: len(tile) // 2].any()


@pytest.mark.parametrize("view", [*view_titles(), "channels,raw,stokes,composite"])
@pytest.mark.parametrize("shape", [(24, 36), (400, 8), (8, 900)])
def test_panels_lie_apart_on_the_page(view, shape):
    for layout in (IMX250MYR, IMX250MZR):
        image = captured(light(shape=shape, colours=layout.colours), layout)
        page = FigurePage(image, FigureSettings(view, width_px=640))
        cover, tiles = np.zeros((page.caption_top, page.width), int), page.tiles(image)
        for panel in page.places:
            cover[panel.slices] += 1
        assert cover.max() == 1
        assert cover.sum() == sum(tile.size // 3 for tile in tiles)


@pytest.mark.parametrize("suffix", [".png", ".PDF", ".svg", ".mp4"])
def test_each_file_says_how_it_was_made_whatever_its_names(tmp_path, suffix):
    path, image = tmp_path / "偏光 é %d" / f"図{suffix}", captured(simulated=True)
    settings = replace(SMALL, title="$x^{$ \U0010fffd")

    def write():
        if suffix != ".mp4":
            return write_figure(path, image, SOURCE, settings, request={"a": 1})
        with mp4_writer(path, settings, request={"a": 1}) as video:
            return video.write(image, SOURCE)

    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight"}):
        write()
    record = read_picture_record(path)
    assert record.provenance == Provenance.of(image, SOURCE, request={"a": 1})
    assert record.picture["title"] == settings.title
    assert FigurePage(image, settings).caption(image, record.provenance)[0].startswith("SIMULATED DATA")
    if suffix == ".svg":
        assert SOURCE.sha256 in ElementTree.parse(path).find(".//{*}description").text
    with pytest.raises(OutputExistsError):
        write()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["picture-v1.png", "picture-v1.mp4"])
def test_version_1_still_opens(name):
    record = read_picture_record(SAMPLES / name)
    assert (record.picture["view"], record.provenance.method) == ("dolp", "bilinear")


def test_video_is_ordinary_h264_in_the_legends_colours(tmp_path):
    cases = [(0.2, 10), (0.6, 70), (0.8, 150)]
    with mp4_writer(tmp_path / "a.mp4", SMALL) as video:
        for case in cases:
            video.write(PolarImage.from_channels(light(*case)))
    with av.open(str(tmp_path / "a.mp4")) as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.colorspace) == ("h264", "yuv420p", 1)
        assert file.duration == 600_000
    for (dolp, aop_deg), pixels in zip(cases, decoded(tmp_path / "a.mp4")[1], strict=True):
        shown = [np.median(panel, axis=(0, 1)) for panel in panels(pixels, captured(), SMALL)]
        expected = colour_table(ColourMap.VIRIDIS)[round(255 * dolp)], colour_table(AopMap.EVEN)[2 * aop_deg]
        assert np.abs(np.array(shown) - expected).max() <= 4


@pytest.mark.parametrize(
    ("taken_s", "pace", "shown_s"),
    [
        ([0, 0.02, 0.08, 0.1], {}, [0, 0.02, 0.08, 0.1]),
        ([0, 600, 1800], {}, [0, 600, 1800]),
        ([0, 600, 1800], {"speed": 600}, [0, 1, 3]),
        ([0, 600, 1800], {"fps": 10}, [0, 0.1, 0.2]),
        ([5, 5, 0, 1], {}, [0, 0.0001, 0.2, 1.2]),
    ],
)
def test_frames_appear_when_they_were_taken(tmp_path, taken_s, pace, shown_s):
    with mp4_writer(tmp_path / "a.mp4", SMALL, **pace) as video:
        for time_s in taken_s:
            video.write(captured(time_s=1.8e9 + time_s))
    assert decoded(tmp_path / "a.mp4")[0] == pytest.approx(shown_s)


def test_a_scene_of_another_shape_is_not_stretched():
    page = FigurePage(captured(light(shape=(20, 40))), SMALL)
    tile = page.tiles(captured(light(shape=(30, 30))))[0]
    assert (tile[0] != 255).any(axis=1).sum() == len(tile)


def test_a_plain_sensor_shows_its_samples():
    frame = RawFrame.from_array(np.full((20, 30), 0.25), "mono")
    page = FigurePage(frame, FigureSettings(display=DisplaySettings(gamma=1), width_px=400))
    assert (page.tiles(frame)[0] == 64).all()


def test_what_cannot_be_shown_is_refused_and_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="no view called 'dolpp'"):
        FigureSettings("s0,dolpp")
    with pytest.raises(InputError, match="no raw mosaic"):
        write_figure(tmp_path / "a.png", PolarImage.from_channels(light()), None, FigureSettings("raw"))
    with pytest.raises(InputError, match="not demosaiced"):
        write_figure(tmp_path / "a.png", captured().frame)
    with pytest.raises(InputError, match="at least one frame"), mp4_writer(tmp_path / "a.mp4"):
        pass
    with pytest.raises(InputError, match="different legends"), mp4_writer(tmp_path / "a.mp4", SMALL) as video:
        list(map(video.write, [captured(), captured(), PolarImage.from_channels(light(colours=1))]))
    assert not list(tmp_path.iterdir())


def test_names_in_other_scripts_stay_distinct():
    def written(text):
        return draw_sheet(Sheet([[Panel(text, np.zeros((1, 1, 3), np.uint8))]]), 8).tobytes()

    assert len({written(letter) for letter in "жюλΩ偏光한글"}) == 8
    assert fitted("образец\n\U0010fffd", 12, 500) == "образец [U+10FFFD]"
    assert line_width(fitted("x" * 5000, 12, 100), 12) <= 100


def test_the_caption_keeps_time_and_losses_beside_a_long_name(tmp_path, monkeypatch):
    lines = []
    monkeypatch.setattr(Page, "caption_parts", lambda page, caption: lines.append(caption[0]) or [])
    with mp4_writer(tmp_path / "a.mp4", SMALL) as video:
        for place, frame_id in ((0, 7), (10, 17), (20, 30)):
            video.write(captured(time_s=frame_id / 10, frame_id=frame_id, source="long" * 60), None, place)
    assert lines[1].endswith("frame 17 · 1.000 s · real time")
    assert lines[2].endswith("frame 30 · 2.300 s · real time · 3 missing")
    assert FigurePage(captured(), SMALL).caption_part(lines[2]) == lines[2]
