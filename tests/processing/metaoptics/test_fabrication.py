from dataclasses import replace

import gdstk
import numpy as np
import pytest

from polarlab.processing.core.errors import InputError
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.fabrication import layout as layout_module
from polarlab.processing.metaoptics.fabrication.drawing import write_gds
from polarlab.processing.metaoptics.fabrication.layout import GratingLayout, LensLayout, MaskLayout
from polarlab.processing.metaoptics.fabrication.picture import SIDE_PX, layout_sheet
from polarlab.processing.metaoptics.fabrication.rules import clearance_of, gaps_um
from polarlab.processing.metaoptics.fabrication.solving import with_solver_values
from polarlab.processing.metaoptics.library import load_library
from polarlab.processing.metaoptics.metalens import Metalens
from polarlab.processing.metaoptics.optics.mask import Mask
from polarlab.processing.metaoptics.rcwa import solve_atoms
from polarlab.processing.metaoptics.recipe import Recipe


def mask_of(a_um, b_um, theta_deg):
    a_um, b_um, theta_deg = (np.array(each, float) for each in np.broadcast_arrays(a_um, b_um, theta_deg))
    return Mask(a_um, b_um, np.radians(theta_deg), None, None)


def design_of(mask):
    return Design(Recipe(), np.ones(2), mask, None, b"", "")


def read_back(tmp_path, layout):
    """Each pillar's centre and its corners about it, as x + iy."""
    with (tmp_path / "part.gds").open("wb") as file:
        write_gds(file, "part", layout)
    library = gdstk.read_gds(tmp_path / "part.gds")
    assert (library.unit, library.precision) == pytest.approx((1e-6, 1e-10), rel=1e-12, abs=0)
    (top,) = library.top_level()
    corners = np.array([each.points @ [1, 1j] for each in top.get_polygons(layer=1, datatype=0)])
    return corners.mean(1), corners - corners.mean(1, keepdims=True)


def test_row_0_is_at_the_top_and_side_a_turns_counter_clockwise(tmp_path):
    mask = mask_of([[0.24, 0.1], [0.12, 0.14]], 0.08, [[30, 0], [0, 0]])
    centres, corners = read_back(tmp_path, MaskLayout(mask, 0.4, np.array([0, 3, 5])))
    sites = np.arange(-2, 3) * 0.4
    assert sorted(centres.round(3).tolist(), key=lambda z: (z.real, z.imag)) == pytest.approx(
        (sites[:, None] + 1j * sites).ravel().tolist()
    )
    left, top = centres.real < 0.2, centres.imag > -0.2
    # (120, 40) nm, turned by 30° by hand.
    assert np.abs(corners[left & top] - (0.0839 + 0.0946j)).min(1).max() < 1e-4
    for chosen, a_um in (~left & top, 0.1), (left & ~top, 0.12), (~left & ~top, 0.14):
        assert np.ptp(corners[chosen].real, axis=1) == pytest.approx(a_um)


@pytest.mark.parametrize("focal_um", [60, 40_000])
def test_every_site_of_a_lens_holds_its_level_and_the_check_sees_every_gap(tmp_path, monkeypatch, focal_um):
    monkeypatch.setattr(layout_module, "_SITES_A_BAND", 200)
    a_um, b_um = np.random.default_rng(1).integers(60, 250, (2, 256)) / 1000
    layout = LensLayout(Metalens(a_um, b_um, None, None, np.array([0.7, 0, 0]), focal_um, 0.4358, 28.0), 0.4, 70)
    centres, corners = read_back(tmp_path, layout)
    assert len(centres) == len(np.unique(centres.round(3))) == 70**2
    radius_um = np.abs(centres)
    phase_rad = -2 * np.pi / 0.4358 * (np.hypot(radius_um, focal_um) - focal_um) + 0.7 * (radius_um / 14) ** 2
    level = np.rint(phase_rad / (2 * np.pi) * 256).astype(int) % 256
    assert np.ptp(corners.real, axis=1) == pytest.approx(a_um[level])
    assert np.ptp(corners.imag, axis=1) == pytest.approx(b_um[level])

    level = level[np.lexsort((centres.real.round(3), centres.imag.round(3)))].reshape(70, 70)
    a, b = a_um[level], b_um[level]
    widest_um = max((a[:, 1:] + a[:, :-1]).max(), (b[1:] + b[:-1]).max()) / 2
    clearance = clearance_of(layout)
    assert clearance.gap.nm == pytest.approx(400 - 1000 * widest_um)
    assert clearance.feature.nm == pytest.approx(1000 * min(a.min(), b.min()))


@pytest.mark.parametrize(
    ("cell_sites", "repeats"), [((1, 1), (4, 3)), ((2, 3), (3, 2)), ((3, 1), (1, 2)), ((1, 2), (1, 1))]
)
def test_every_site_of_a_grating_holds_its_pillar_and_the_check_sees_every_gap(tmp_path, cell_sites, repeats):
    shapes = np.random.default_rng(repeats).uniform((0.07, 0.07, 0), (0.28, 0.28, 180), (3, 4, 3))
    layout = GratingLayout(mask_of(*shapes.transpose(2, 0, 1)), 0.4, cell_sites, repeats)
    shapes[..., 2] = np.radians(shapes[..., 2])
    tiled = np.tile(shapes.repeat(cell_sites[0], 0).repeat(cell_sites[1], 1), (9, 9, 1))
    height, width = np.prod([(3, 4), cell_sites, repeats], 0)
    centres, corners = read_back(tmp_path, layout)
    sites = centres.conj() / 0.4 + complex(width - 1, height - 1) / 2
    assert sites == pytest.approx(sites.round(), abs=1e-3)
    rows, columns = sites.round().imag.astype(int), sites.round().real.astype(int)
    assert sorted(rows * width + columns) == list(range(height * width))
    a_um, b_um, theta_rad = tiled[rows, columns].T
    assert corners[:, 0] - corners[:, 1] == pytest.approx(a_um * np.exp(1j * theta_rad), abs=2e-4)
    assert abs(corners[:, 1] - corners[:, 2]) == pytest.approx(b_um, abs=2e-4)
    assert layout.pillars_at(rows, columns) == pytest.approx(tiled[rows, columns])

    gaps = [
        gaps_um(tiled[1:20, 1:20], np.roll(tiled, (-down, -right), (0, 1))[1:20, 1:20], 0.4 * (right - 1j * down))
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1))
    ]
    assert clearance_of(layout).gap.nm == pytest.approx(1000 * np.min(gaps), abs=0.01)


def test_a_gap_from_one_supercell_to_the_next_is_found():
    layout = GratingLayout(mask_of([[0.38, 0.1, 0.36]], 0.1, 0), 0.4, (1, 1), (5, 5))
    with pytest.raises(InputError, match="30 nm between the supercell's row 0, column 2 and row 0, column 0"):
        clearance_of(layout).require("mask", 60, 45)


def test_the_picture_has_row_0_at_the_top_and_turns_pillars_counter_clockwise():
    layout = MaskLayout(mask_of([[0.36, 0.1], [0.1, 0.1]], 0.06, 45), 0.4, np.array([0, 1, 2]))
    pixels = layout_sheet("mask", layout).panels[2].pixels
    is_pillar, middle, reach = (pixels != pixels[0, 0]).any(-1), SIDE_PX // 4, SIDE_PX // 8
    assert is_pillar[middle - reach, middle + reach]
    assert not is_pillar[middle + reach, middle + reach]
    assert not is_pillar[3 * middle - reach, middle + reach]
    assert is_pillar.mean() == pytest.approx(0.06 * 0.66 / 0.8**2, rel=0.15)


def test_gaps_agree_with_growing_a_polygon_until_it_touches():
    rng = np.random.default_rng(2)
    for first, second in rng.uniform((0.05, 0.05, 0), (0.4, 0.4, np.pi), (60, 2, 3)):
        offset = rng.choice([0.4, 0.4j, 0.4 - 0.4j])
        one, other = (gdstk.rectangle((-a / 2, -b / 2), (a / 2, b / 2)).rotate(t) for a, b, t in (first, second))
        other.translate(offset.real, offset.imag)
        gap_um = float(gaps_um(first, second, offset))
        for margin_um in (0.001, -0.001) if gap_um > 0.002 else (0.001,):
            grown = gdstk.offset(one, gap_um + margin_um, "round", 256, 1e-6)
            assert bool(gdstk.boolean(grown, other, "and", 1e-6)) == (margin_um > 0)


def test_a_gap_across_a_border_is_refused_with_its_place():
    layout = MaskLayout(mask_of(0.2, 0.2, np.full((2, 2), 45)), 0.4, np.array([0, 2, 4]))
    assert clearance_of(layout).gap.nm == pytest.approx(400 - 200 * 2**0.5, abs=0.01)
    # Slanted bars pass each other, but two of opposite slant meet corner to corner.
    layout = replace(layout, mask=mask_of(0.4, 0.06, [[25, 25], [25, -25]]))
    clearance = clearance_of(layout)
    assert clearance.gap.nm == pytest.approx(400 - 400 * np.cos(np.radians(25)) - 60 * np.sin(np.radians(25)), abs=0.01)
    with pytest.raises(InputError, match=r"12\.12 nm between the cells at row 1, column 0 .* row 1, column 1 .* 45 nm"):
        clearance.require("mask", 60, 45)
    with pytest.raises(InputError, match=r"side of 60 nm in the cell at row 0, column 0 \(x = -0.4 µm, y = 0.4 µm\)"):
        clearance.require("mask", 61, 10)
    clearance.require("mask", 60, 12)


@pytest.mark.parametrize("orders", [None, 10])
def test_width_error_reaches_the_reference_pillar(orders):
    design = design_of(mask_of([[0.19, 0.09]], [[0.09, 0.19]], 0))
    made, solving = with_solver_values(design, load_library(), width_error_nm=10, orders=orders, max_pillars=5)
    along, across = -0.316 - 0.730j, -0.536 - 0.455j
    assert made.mask.t_a.ravel() == pytest.approx([along, across], abs=0.06)
    assert made.mask.t_b.ravel() == pytest.approx([across, along], abs=0.06)
    assert (solving.distinct_pillars, solving.solved_pillars) == (1, 1 if orders else 0)


def test_a_short_budget_goes_to_the_most_used_pillar_and_the_table_serves_the_rest():
    library, design = load_library(), design_of(mask_of([[0.101, 0.162, 0.162, 0.162]], 0.083, 0))
    made, solving = with_solver_values(design, library, orders=3, max_pillars=1)
    by_table, _ = with_solver_values(design, library, orders=None, max_pillars=1)
    solved = np.array(solve_atoms(library.materials, 0.162, 0.083, 3))[:, 0]
    values, table = (np.stack([each.mask.t_a, each.mask.t_b]).reshape(2, 4) for each in (made, by_table))
    assert values[:, 1] == pytest.approx(solved, abs=1e-6)
    assert values[:, 0] == pytest.approx(table[:, 0])
    assert (solving.solved_pillars, solving.solved_share) == (1, 0.75)
    assert solving.table_error == pytest.approx(np.linalg.norm(solved - table[:, 1]) / 2**0.5, abs=1e-5)
    with pytest.raises(InputError, match="imported table"):
        with_solver_values(design, replace(library, orders=None), orders=3, max_pillars=1)
