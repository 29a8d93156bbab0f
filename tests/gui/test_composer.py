"""What the figure composer remembers."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from polarlab import RawFrame, Region
from polarlab.app.gui.composer.remembered import ComposerState, begin_from
from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.processing.display import DisplaySettings
from polarlab.processing.products import ProductChoice


def test_a_figure_follows_the_screen_and_another_source_keeps_only_its_style():
    frame, state = RawFrame.from_array(np.full((32, 32), 0.25), "imx250mzr"), ComposerState()
    shown = Shown(frame, "a.tif", ((ProductChoice("dolp"),),), region=Region(0, 0, 16, 16), path=Path("a.tif"))
    first = begin_from(state, shown)
    assert (first.view, first.crop, first.scale_bar) == ("dolp", (0, 0, 16, 16), False)
    state.settings = mine = replace(first, view="s0,aop", inset=(1, 1, 4, 4), pixel_size_um=3, font_pt=9, caption="A")
    state = ComposerState.model_validate_json(state.model_dump_json())
    brighter = DisplaySettings(brightness=2)
    assert begin_from(state, replace(shown, display=brighter)) == replace(mine, display=brighter)
    assert begin_from(state, replace(shown, path=Path("b.tif"))) == replace(first, font_pt=9)


def test_a_cameras_pixel_size_lasts_for_one_launch():
    state, shown = (
        ComposerState(),
        Shown(RawFrame.from_array(np.full((32, 32), 0.25), "imx250mzr"), "frame", ((ProductChoice("s0"),),)),
    )
    state.settings = mine = replace(begin_from(state, shown), view="aop", pixel_size_um=3, scale_bar=True)
    assert begin_from(state, shown) == mine
    state = ComposerState.model_validate_json(state.model_dump_json())
    assert begin_from(state, shown) == replace(mine, pixel_size_um=None, scale_bar=False)
