"""One wavelength: retardance up to a quarter wave, and where it may have folded back.

A linear retarder turns the Poincaré sphere about an axis in its equator. One such turn takes the reference's light
to the sample's, so the linear part that a real circular polarizer leaves is removed exactly. S3 is not measured: it
follows from the light being fully polarized, and from taking it to have kept its sign. It changes sign at a fold,
where DoLP is 1. Only the side of a fold that rises smoothly out of the empty field is known to be the near one.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from polarlab.processing.applications.photoelasticity.marks import UNSEEN, RetardanceMark
from polarlab.processing.applications.photoelasticity.observation import (
    MAX_LEAK,
    MAX_REFERENCE_DOLP,
    Observation,
    Solution,
    bend_of,
    blurred,
    hollows,
)
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.filters import grown
from polarlab.processing.images.validity import IMPOSSIBLE_DOLP, Invalid

_FOLD_DEVIATIONS = 2.5
_MAX_PLAIN_REACH = 0.15
_RIDGE_DOLP = 0.82
_CREST_DOLP = 0.9
"""Lower than a fold's mark, since scattering, blur and a broad band all lower the crest."""

_HILL_DOLP = 0.7
_MIN_SOLIDITY = 0.95
_MIN_SUMMIT_SHARE = 1 / 3
_FLANK_DOLP = 0.06
_MAX_BEND = 0.35
_MAX_CLEAR_BEND = 0.1
_EMPTY_DOLP = 0.03
_MIN_EMPTY_SHARE = 0.03
_MIN_AREA_CELLS = 25
_MIN_OUTLINE_CELLS = 40
_ONE_SIDE = 0.6
"""A ridge with areas along more than this share of its outline has a far side."""

_BOTH_SIDES = 0.95
"""An area along more than this share lies on both sides."""


@dataclass(frozen=True)
class Folding:
    wavelength_nm: float
    wavelength_error: float
    """As a share of it."""
    contrast: float
    contrast_error: float
    sense: int
    is_under_a_fold: bool
    """Whether the user vouches for that."""
    may_be_white: bool = False
    """Whether the colours only look alike, as those of white light do around a quarter wave."""

    def read(self, change: Array, reference: Array, variance: Array) -> tuple[Array, Array, Array]:
        """The vector of retardance in nm, its variance, and the marks that a light earns by itself."""
        before, after = reference * (1 / self.contrast), (reference + change) * (1 / self.contrast)
        dolp, step = np.abs(after), np.abs(change)
        direction = (change + (step == 0)) * (1 / (step + (step == 0)))
        across, circular = (after * direction.conj()).real, np.sqrt(np.maximum(1 - dolp * dolp, 0))
        start_rad = np.arctan2((before * direction.conj()).real, np.sqrt(np.maximum(1 - np.abs(before) ** 2, 0)))
        turn_rad = np.abs(np.arctan2(across, circular) - start_rad)
        # The slope grows without bound at a fold, so the error is taken over two deviations, to the worse side.
        reach = 2 * np.sqrt(variance + (self.contrast_error * step) ** 2)
        low, middle, high = (np.arcsin(np.clip(each, -1, 1)) for each in (dolp - reach, dolp, dolp + reach))
        error_rad = np.maximum(high - middle, middle - low) / 2
        is_near = dolp > 1 - _FOLD_DEVIATIONS * self.contrast_error
        if self.may_be_white:
            # Where one colour is plainly at its fold, the bluer ones may be past theirs.
            is_near |= np.logical_or.accumulate(is_near & (reach < _MAX_PLAIN_REACH), axis=0)
        marks = is_near * np.uint32(RetardanceMark.NEAR_FOLD)
        marks |= (dolp > IMPOSSIBLE_DOLP + reach) * np.uint32(Invalid.IMPOSSIBLE)
        if not self.is_under_a_fold:
            marks |= np.uint32(RetardanceMark.ORDER_ASSUMED)
        nm_per_rad = self.wavelength_nm / (2 * np.pi)
        # Right-handed light leaves polarized 45° counter-clockwise of the fast axis.
        vector_nm = direction * turn_rad * (-1j * self.sense * nm_per_rad)
        return vector_nm, (error_rad**2 + (self.wavelength_error * turn_rad) ** 2) * nm_per_rad**2, marks


def read_folds(seen: Observation, folding: Folding) -> Solution:
    noises = np.sqrt(np.median(seen.noise[:, ::4, ::4], (1, 2), keepdims=True))
    bends = np.array([bend_of(change) for change in seen.change])
    # An edge too weak for a mark still smears the cells on it.
    smear = np.maximum(bends - 6 * noises, 0) / 2
    vector_nm, variance_nm2, marks = folding.read(seen.change, seen.reference, seen.noise + seen.leak + smear * smear)
    marks |= seen.marks_within(MAX_REFERENCE_DOLP)
    for colour, (change, plane) in enumerate(zip(seen.change, marks, strict=True)):
        noise = float(noises[colour, 0, 0])
        is_rough = (seen.leak[colour] > MAX_LEAK**2) | (bends[colour] > _MAX_BEND + 6 * noise)
        plane[grown(is_rough, seen.blur_cells)] |= np.uint32(RetardanceMark.TOO_FINE)
        dolp = np.abs(change + seen.reference[colour]) / np.float32(folding.contrast)
        # Noise must not punch holes into the band along a fold.
        is_near = cv2.blur(dolp, (3, 3)) > 1 - _FOLD_DEVIATIONS * folding.contrast_error
        plane[is_near] |= np.uint32(RetardanceMark.NEAR_FOLD)
        # A stated maximum cannot vouch for what lies beyond a fold that the picture shows.
        if not folding.is_under_a_fold or (is_near & ~is_rough & (plane & UNSEEN == 0)).any():
            # A lens flattens fringes long before the mosaic fails them, and a crest may then be missed.
            is_flattened = bend_of(blurred(change[None], 3)[0]) > _MAX_CLEAR_BEND + noise
            is_seen = plane & UNSEEN == 0
            is_blind = is_rough | is_flattened | ~is_seen
            is_past = _past_a_fold(change, dolp, is_blind, noise)
            if folding.is_under_a_fold:
                areas = _labels(~grown(is_near) & ~is_blind)
                is_past &= ~is_near & (_counts(areas, _empty_field(change, is_blind, noise)) == 0)[areas]
            plane[is_past & is_seen] |= np.uint32(RetardanceMark.PAST_FOLD)
    return Solution(vector_nm.astype(np.complex64, copy=False), variance_nm2.astype(np.float32, copy=False), marks)


def _past_a_fold(change: Array, dolp: Array, is_blind: Array, noise: float) -> Array:
    """Ridges of DoLP, and blind cells, cut the picture into areas. Those beside a crossed ridge are in doubt."""
    steady = cv2.blur(dolp, (3, 3))

    def is_above(level: float) -> Array:
        return np.asarray((steady > level) | (dolp > level + 4 * noise))

    ridges = _labels(is_above(_RIDGE_DOLP) & ~is_blind, connectivity=8)
    ridges *= (_counts(ridges, is_above(_CREST_DOLP + noise)) >= 3)[ridges]
    if not ridges.any():
        return np.zeros(dolp.shape, np.bool_)
    is_empty, is_wall = _empty_field(change, is_blind, noise), grown(is_blind) & (ridges == 0)
    areas = _labels((ridges == 0) & ~is_wall & ~is_empty)
    is_scrap = (np.bincount(areas.ravel()) < _MIN_AREA_CELLS)[areas] & (areas > 0)
    areas *= ~is_scrap
    is_rising = _counts(areas, grown(is_empty)) > _counts(areas, grown(is_wall))

    ridge, area, shares = _borders(ridges, areas)
    count = ridges.max() + 1
    sides, near_sides, touched = (np.bincount(ridge, each, count) for each in (None, is_rising[area], shares))
    is_crossed = (sides > 1) | (touched > _ONE_SIDE) | (_counts(ridges, grown(is_wall)) > 0) & (near_sides > 0)
    is_near = is_rising[area] & ((shares <= _BOTH_SIDES) | _summits(ridges, steady, is_wall)[ridge])
    is_past = np.zeros(is_rising.size, np.bool_)
    is_past[area[is_crossed[ridge] & ~is_near]] = True

    # Fringes that crowd together leave scraps, and fade until they look like none.
    is_crossed[ridge[is_past[area]]] = True
    found = is_past[areas] | is_crossed[ridges]
    is_cut_off = (areas > 0) & ~is_rising[areas] & (_counts(areas, grown(is_empty)) == 0)[areas]
    is_inner_wall = is_wall & ~grown(is_empty, 2)
    clusters = _labels(found | is_inner_wall | is_cut_off | (is_scrap & ~grown(is_empty)), connectivity=8)
    found = (_counts(clusters, found) > 0)[clusters]
    found |= grown(hollows(found, found), 2) & ~(is_rising & ~is_past)[areas]
    # A ridge's flank belongs to the area below it, up to a safe distance from the crest.
    flanks = _labels((ridges > 0) & (steady < np.quantile(steady[ridges > 0], 0.9) - _FLANK_DOLP))
    is_near_flank = (_counts(flanks, grown((areas > 0) & ~found)) > 0) & (_counts(flanks, grown(is_past[areas])) == 0)
    return np.asarray(found & ~(is_near_flank[flanks] & ~grown(is_wall, 2)))


def _summits(ridges: Array, steady: Array, is_wall: Array) -> Array:
    """Which ridges are the tops of convex hills. What surrounds one is its near side, and any far side lies within."""
    hills = _labels(steady > _HILL_DOLP, connectivity=8)
    is_hill, is_summit = hills > 0, np.zeros(ridges.max() + 1, np.bool_)
    sizes, flaws = np.bincount(hills.ravel()), _counts(hills, grown(is_wall))
    hull_sizes = np.full(len(sizes), np.inf)
    for outline in cv2.findContours(is_hill.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        hull_sizes[hills[tuple(outline[0, 0, ::-1])]] = cv2.contourArea(cv2.convexHull(outline))
    is_plain = (flaws == 0) & (sizes > _MIN_SOLIDITY * hull_sizes)
    is_top = is_hill & (ridges > 0)
    ridge, hill = ridges[is_top], hills[is_top]
    is_summit[ridge] = is_plain[hill] & (_counts(ridges, is_top)[ridge] > _MIN_SUMMIT_SHARE * sizes[hill])
    return is_summit


def _empty_field(change: Array, is_blind: Array, noise: float) -> Array:
    """Wide areas without retardance that reach the border. A half wave shows none either, but only along a line."""
    flats = _labels(~grown(np.abs(blurred(change[None], 5)[0]) > _EMPTY_DOLP + noise / 2, 2) & ~is_blind)
    is_border = np.pad(np.zeros(np.subtract(change.shape, 2).clip(0), np.bool_), 1, constant_values=True)
    is_empty = (_counts(flats, is_border[: len(flats), : flats.shape[1]]) > 0)[flats]
    is_low = np.abs(change) < 4 * (_EMPTY_DOLP + noise)
    return np.asarray(grown(is_empty, 6) & is_low & ~is_blind & (is_empty.mean() > _MIN_EMPTY_SHARE))


def _borders(ridges: Array, areas: Array) -> tuple[Array, Array, Array]:
    """Each ridge and area that touch, with the share of the ridge's outline along which they do."""
    rows, columns = np.nonzero(ridges)
    own, wide_ridges, wide_areas = ridges[rows, columns].astype(np.int64), np.pad(ridges, 1), np.pad(areas, 1)
    count, keys = int(areas.max()) + 1, []
    for down, across in ((0, 1), (2, 1), (1, 0), (1, 2)):
        beside = rows + down, columns + across
        keys.append((own * count + wide_areas[beside])[wide_ridges[beside] == 0])
    pairs, lengths = np.unique(np.concatenate(keys), return_counts=True)
    ridge, area = divmod(pairs, count)
    outline = np.bincount(ridge, lengths)[ridge]
    # The outline of a speck says nothing of its sides.
    shares = np.where(outline > _MIN_OUTLINE_CELLS, lengths / outline, 0)
    return ridge[area > 0], area[area > 0], shares[area > 0]


def _labels(mask: Array, connectivity: int = 4) -> Array:
    return np.asarray(cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)[1])


def _counts(labels: Array, mask: Array) -> Array:
    """How many cells of a mask each label has. Label 0 has none."""
    counts = np.bincount(labels[mask], minlength=labels.max() + 1)
    counts[0] = 0
    return counts
