"""Still lifes for datasets: balls, cans, cards and sheet polarizers on a textured table, by number and seed."""

from collections.abc import Collection
from dataclasses import dataclass

import cv2
import numpy as np

from polarlab.drivers.simulated.optics import (
    WAVELENGTHS_NM,
    fresnel_reflectances,
    linear_light,
    loaded_disc_stress,
    through_polarizer,
    through_retarder,
)
from polarlab.drivers.simulated.scene import Scene
from polarlab.drivers.simulated.sunlit import SUNLIT, sunlit
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError

_F = np.float32
_LENS_BLUR_PX = 0.7
_BRIGHTEST = 0.8
"""Behind a polarizer at any angle, so that nothing clips in the reference exposure."""
_GLYPHS = list("ABCDEFGHKMNPRSTUWXZabdeghkpqy2345689")


def table_scene(number: int, width: int = 720, height: int = 540, *, seed: int = 0, polarized: bool = False) -> Scene:
    """The same number and seed give the same objects in either light. `Scene.channels` gives the truth."""
    if min(number, seed) < 0 or min(width, height) < 8:
        raise InputError("A table scene needs a number and a seed of 0 or more, and sides of at least 8 pixels.")
    table = _Table(np.random.default_rng([seed, number]), width, height, polarized)
    rng = table.rng
    solids = (table.ball, table.can, table.card, table.chart)
    sheets = (table.polarizer, table.plastic_disc)
    # Every scene holds a sheet polarizer, so that its planes differ whatever the light.
    objects = [*(solids[i] for i in rng.integers(4, size=rng.integers(6, 10))), sheets[rng.integers(2)], sheets[0]]
    for draw, cell in zip(objects, rng.permutation(12), strict=False):
        draw(table.place(int(cell)))
    return table.photographed()


def scene_for(number: int, words: Collection[str], width: int, height: int, seed: int = 0) -> Scene:
    """What a simulated capture shows as its scene of this number, whose name and tags are `words`."""
    if SUNLIT in words:
        return sunlit(width, height)
    polarized = "polarized" in words or (number % 5 == 0 and "unpolarized" not in words)
    return table_scene(number, width, height, seed=seed, polarized=polarized)


@dataclass(frozen=True)
class _Place:
    box: tuple[slice, slice]
    u: Floats
    v: Floats
    """The object's own axes, in units of its radius."""
    radius_px: float
    turn_deg: float
    """Of the u axis, counter-clockwise from image right."""

    def disc(self) -> Floats:
        return self._edge(1 - np.sqrt(self.u**2 + self.v**2))

    def rectangle(self, half_height: float) -> Floats:
        return self._edge(np.minimum(1 - np.abs(self.u), half_height - np.abs(self.v)))

    def _edge(self, depth: Array) -> Floats:
        return np.clip(depth * self.radius_px + 0.5, 0, 1).astype(_F)


class _Table:
    def __init__(self, rng: np.random.Generator, width: int, height: int, polarized: bool) -> None:
        self.rng, self._width, self._height = rng, width, height
        self._lamp = linear_light(rng.uniform(0, 180), 0.97 * polarized).astype(_F)
        texture = self._texture(height, width, min(width, height) / rng.uniform(5, 14))
        self._stokes = self._matte(texture) + self._sheen(rng.uniform(0.02, 0.08), rng.uniform(0, 180))
        """(3, 3, H, W): S0, S1 and S2 in R, G and B."""

    def place(self, cell: int) -> _Place:
        """Somewhere in one cell of a 4×3 grid."""
        rng, width, height = self.rng, self._width, self._height
        x, y = (cell % 4 + rng.uniform(0.2, 0.8)) * width / 4, (cell // 4 + rng.uniform(0.2, 0.8)) * height / 3
        radius, turn_deg = rng.uniform(0.08, 0.16) * (width * height) ** 0.5, rng.uniform(0, 180)
        reach = 1.3 * radius + 2
        rows = slice(max(int(y - reach), 0), min(int(y + reach), height))
        columns = slice(max(int(x - reach), 0), min(int(x + reach), width))
        right = (np.arange(columns.start, columns.stop, dtype=_F) - x)[None] / radius
        up = (y - np.arange(rows.start, rows.stop, dtype=_F))[:, None] / radius
        cosine, sine = _F(np.cos(np.radians(turn_deg))), _F(np.sin(np.radians(turn_deg)))
        return _Place((rows, columns), right * cosine + up * sine, up * cosine - right * sine, radius, turn_deg)

    def ball(self, place: _Place) -> None:
        self._curved(place, place.disc(), place.u, place.v)

    def can(self, place: _Place) -> None:
        half_height = self.rng.uniform(0.4, 0.7)
        self._curved(place, place.rectangle(half_height), np.zeros_like(place.u), place.v / half_height)

    def card(self, place: _Place) -> None:
        """Printed, glossy and tilted."""
        rng, side = self.rng, 192
        page = np.zeros((side, side), np.uint8)
        size = rng.uniform(0.7, 1.6)
        for baseline in range(20, side + 20, round(30 * size)):
            words = "".join(rng.choice(_GLYPHS, 16))
            cv2.putText(page, words, (4, baseline), cv2.FONT_HERSHEY_SIMPLEX, size, (255,), 2, cv2.LINE_AA)
        smooth = cv2.GaussianBlur(page.astype(_F) / 255, (0, 0), 0.2 * side / place.radius_px)
        ink = cv2.remap(smooth, (place.u + 1) * (side / 2), (1 - place.v) * (side / 2), cv2.INTER_LINEAR)
        light = self._matte(self._two_tone(ink)) + self._sheen(rng.uniform(0.03, 0.2), place.turn_deg)
        self._cover(place, place.rectangle(rng.uniform(0.55, 0.8)), light)

    def chart(self, place: _Place) -> None:
        """Patches of saturated colour between dark lines."""
        count = self.rng.uniform(2, 4)
        across, down = (place.u + 2) * count, (place.v + 2) * count
        patches = self.rng.uniform(0.25, 0.95, (3, 17, 17)).astype(_F) ** 2
        albedo = patches[:, np.clip(down, 0, 16).astype(int), np.clip(across, 0, 16).astype(int)]
        to_line = np.minimum(np.abs(across - np.rint(across)), np.abs(down - np.rint(down)))
        inside = np.clip((to_line - 0.08) * place.radius_px / count + 0.5, 0, 1)
        self._cover(place, place.rectangle(0.75), self._matte(0.05 + (albedo - 0.05) * inside))

    def polarizer(self, place: _Place) -> None:
        behind = self._stokes[..., *place.box]
        self._cover(place, place.rectangle(0.75), 0.9 * through_polarizer(behind, place.turn_deg))

    def plastic_disc(self, place: _Place) -> None:
        """Clear and under load, on a piece of polarizer."""
        stress, axis_deg = loaded_disc_stress(place.u, place.v)
        waves = self.rng.uniform(200, 600) / np.array(WAVELENGTHS_NM, _F)[:, None, None] * np.minimum(stress, 3)
        behind = through_polarizer(self._stokes[..., *place.box], place.turn_deg + 45)
        light = through_retarder(behind, axis_deg + place.turn_deg, np.cos(2 * np.pi * waves))
        self._cover(place, place.disc(), 0.85 * light)

    def photographed(self) -> Scene:
        """Under a lamp that is brighter on one side, and through a lens."""
        width, height = self._width, self._height
        across, down = self.rng.uniform(-0.15, 0.15, 2)
        lamp = np.add.outer(
            np.linspace(-down, down, height, dtype=_F), np.linspace(1 - across, 1 + across, width, dtype=_F)
        )
        shapes = np.empty((9, height + 2, width + 2), _F)
        for shape, plane in zip(shapes, self._stokes.reshape(9, height, width), strict=True):
            shape[:] = cv2.copyMakeBorder(
                cv2.GaussianBlur(plane * lamp, (5, 5), _LENS_BLUR_PX), 1, 1, 1, 1, cv2.BORDER_REPLICATE
            )
        peak = float((shapes[:3] + np.sqrt(shapes[3:6] ** 2 + shapes[6:] ** 2)).max()) / 2
        return Scene.of_shapes(shapes, np.eye(9).reshape(9, 3, 3) * _BRIGHTEST / peak)

    def _curved(self, place: _Place, cover: Floats, normal_u: Floats, normal_v: Floats) -> None:
        """A painted dielectric in a light tent, whose gloss is polarized across the plane of incidence."""
        facing = np.sqrt(np.maximum(1 - normal_u**2 - normal_v**2, 0.04))
        s, p = fresnel_reflectances(facing, 1.5)
        _, cosine, sine = linear_light(np.degrees(np.arctan2(normal_v, normal_u)) + (place.turn_deg + 90))
        along = self._lamp[1] * cosine + self._lamp[2] * sine
        across = self._lamp[2] * cosine - self._lamp[1] * sine
        # Below Brewster's angle, a reflection mirrors the lamp's polarization in the plane of incidence.
        mirrored = across * np.sqrt(s * p) * np.sign(facing - 1 / np.hypot(1, 1.5)).astype(_F)
        total, kept = (s + p + (s - p) * along) / 2, (s - p + (s + p) * along) / 2
        gloss = np.array([total, kept * cosine - mirrored * sine, kept * sine + mirrored * cosine])
        paint = self._texture(facing.shape[0], facing.shape[1], place.radius_px / self.rng.uniform(1.5, 4))
        self._cover(place, cover, self._matte(paint * (0.3 + 0.65 * facing)) + 1.5 * gloss[:, None])

    def _cover(self, place: _Place, cover: Floats, light: Array) -> None:
        behind = self._stokes[..., *place.box]
        behind += cover * (light - behind)

    def _matte(self, albedo: Array) -> Floats:
        """Scattering keeps a little of the lamp's polarization."""
        kept = self._lamp * np.array([1, *[self.rng.uniform(0.1, 0.4)] * 2], _F)
        return np.multiply.outer(kept, albedo.astype(_F, copy=False))

    def _sheen(self, strength: float, aop_deg: float) -> Floats:
        """A flat surface's reflection near Brewster's angle."""
        return (2 * strength * through_polarizer(self._lamp, aop_deg)).astype(_F)[:, None, None, None]

    def _texture(self, height: int, width: int, scale_px: float) -> Floats:
        """(3, h, w) albedo: wood, weave, tiles or pebbles, with a fine grain."""
        rng, scale_px = self.rng, max(scale_px, 6.0)
        coarse, turn_rad = self._noise(height, width, scale_px), rng.uniform(0, np.pi)
        cosine, sine = (_F(2 * np.pi / scale_px * part) for part in (np.cos(turn_rad), np.sin(turn_rad)))
        x, y = np.arange(width, dtype=_F), np.arange(height, dtype=_F)[:, None]
        u, v = x * cosine + y * sine, y * cosine - x * sine
        match rng.integers(4):
            case 0:
                pattern = 1.5 * np.sin(u + 1.5 * coarse)
            case 1:
                pattern = np.sin(1.5 * u + 0.5 * coarse) + np.sin(1.5 * v - 0.5 * coarse)
            case 2:
                pattern = np.sin(u / 2) * np.sin(v / 2) * (scale_px / 3)
            case _:
                pattern = coarse * (scale_px / 4)
        grain = np.clip(1 + 0.1 * self._noise(height, width, 3.0) + 0.06 * coarse, 0.6, 1.3)
        return np.asarray(self._two_tone(np.clip(0.5 + pattern / 2, 0, 1)) * grain, _F)

    def _two_tone(self, share: Array) -> Floats:
        """Two colours, of which one is the darker in R, G and B alike."""
        pale = self.rng.uniform(0.3, 0.85, (3, 1, 1)).astype(_F)
        dark = pale * self.rng.uniform(0.15, 0.55, (3, 1, 1)).astype(_F)
        albedo: Floats = pale + (dark - pale) * share
        return albedo

    def _noise(self, height: int, width: int, scale_px: float) -> Floats:
        knots = self.rng.standard_normal((int(height / scale_px) + 2, int(width / scale_px) + 2), _F)
        return np.asarray(cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC), _F)
