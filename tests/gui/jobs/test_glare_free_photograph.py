"""A photograph without its glare, by clicks."""

import cv2
import numpy as np
from PySide6.QtWidgets import QComboBox

from support.real_data import DATA
from support.saving import choose, save


def car(path):
    """The real headlight, or else a grey ramp under polarized glare behind filters that favour green."""
    if (real := DATA / "raw" / "colour-car.png").is_file():
        pixels = cv2.imread(str(real), cv2.IMREAD_UNCHANGED)[200:360, 100:340]
    else:
        passed = np.tile(np.kron([[0.8, 1], [1, 0.8]], np.ones((2, 2))), (40, 60))
        pixels = (passed * (np.linspace(40, 160, 240) + np.tile([[0, 20], [20, 40]], (80, 120)))).astype(np.uint8)
    cv2.imwrite(str(path), pixels)
    return path


def test_a_glare_free_photograph_is_neutral_and_saved_as_it_is_shown(idle, tmp_path):
    idle.open_as(car(tmp_path / "car.png"), "imx250myr")
    idle.choose(idle.live.method_box, "Bilinear")
    products = next(each for each in idle.live.viewer.findChildren(QComboBox) if each.findText("Glare-free") >= 0)
    saved = {}
    for title in ("S0", "Glare-free"):
        idle.choose(products, title)
        idle.wait_for_tiles(title)
        idle.wait_until_filled()
        choose(idle.canvas, idle.tile(title).center().toPoint(), f"Save {title} as a picture…")
        saved[title] = cv2.imread(str(save(idle, tmp_path / f"{title}.png")))[..., ::-1].astype(float)
    photograph = saved["Glare-free"]
    assert photograph.shape == (160, 240, 3)
    assert np.ptp(photograph.mean(axis=(0, 1))) < 8
    assert photograph.mean() < saved["S0"].mean() - 4
    screen = idle.canvas.grab().toImage()
    pixels = [(x, y) for x in range(10, 240, 20) for y in range(30, 160, 20)]
    points = [idle.point("Glare-free", x, y) * screen.devicePixelRatio() for x, y in pixels]
    errors = [photograph[y, x] - screen.pixelColor(at).getRgb()[:3] for (x, y), at in zip(pixels, points, strict=True)]
    assert np.percentile(np.abs(errors), 90) <= 2
