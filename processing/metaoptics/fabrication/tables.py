"""What goes with the layouts: geometry tables, efficiencies and point-spread functions."""

from typing import Any, BinaryIO

import numpy as np
from matplotlib.figure import Figure

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import S3_CONVENTION
from polarlab.processing.metaoptics.design import ImagingSystem
from polarlab.processing.metaoptics.fabrication.layout import GratingLayout, Layout, LensLayout, MaskLayout, shapes_of
from polarlab.processing.metaoptics.grating.system import GratingSystem

_SPOT_REACH_PX = 10


def write_table(file: BinaryIO, layout: Layout) -> None:
    """A CSV line for each cell of a mask or of a grating's top left supercell, or each phase level of a lens."""
    columns: dict[str, Any]
    if isinstance(layout, MaskLayout):
        mask, counts = layout.mask, np.diff(layout.edges)
        row, column = np.indices(mask.a_um.shape)
        columns = {"row": row, "column": column, "x_um": layout.centres_um[column], "y_um": 0 - layout.centres_um[row]}
        columns |= {"pillars_x": counts[column], "pillars_y": counts[row]}
    elif isinstance(layout, GratingLayout):
        row, column = np.indices(layout.mask.a_um.shape)
        (x_um, y_um), (down, across) = layout.centre_um(row, column), layout.cell_sites
        columns = {"row": row, "column": column, "x_um": x_um, "y_um": y_um}
        columns |= {"pillars_x": np.full_like(row, across), "pillars_y": np.full_like(row, down)}
    else:
        level = np.arange(len(layout.lens.a_um))
        columns = {"level": level, "phase_rad": 2 * np.pi * level / len(level)}
    a_um, b_um, theta_rad = np.moveaxis(
        shapes_of(layout.lens if isinstance(layout, LensLayout) else layout.mask), -1, 0
    )
    columns |= {"a_nm": 1000 * a_um, "b_nm": 1000 * b_um, "rotation_deg": np.degrees(theta_rad)}
    values = np.stack([np.ravel(each) for each in columns.values()], 1)
    np.savetxt(file, values, "%.9g", ",", header=",".join(columns), comments="")


def efficiencies(layout: Layout) -> dict[str, list[float]]:
    """Shares of unpolarized power, for each wavelength."""
    part = layout.lens if isinstance(layout, LensLayout) else layout.mask
    both = np.stack([part.t_a, part.t_b], 1).reshape(len(part.t_a), 2, -1)
    shares = {"transmission": (np.abs(both) ** 2).mean((1, 2))}
    if isinstance(layout, LensLayout):
        first_order = np.fft.fft(both, norm="forward")[..., 1 % both.shape[-1]]
        shares["focusing"] = (np.abs(first_order) ** 2).mean(1)
    return {name: values.astype(float).round(4).tolist() for name, values in shares.items()}


def write_point_spread(file: BinaryIO, system: ImagingSystem) -> None:
    spread, (centre_px, pitch_um) = np.asarray(system.point_spread, np.float32), _axis_and_pitch(system)
    is_grating = isinstance(system, GratingSystem)
    # A grating's is dark but for a few spots.
    (np.savez_compressed if is_grating else np.savez)(
        file,
        format="polarlab-point-spread",
        version=3 if is_grating else 2,
        s3=S3_CONVENTION,
        point_spread=spread,
        axes="wavelength, Stokes component of the point, row, column; upright, so turned 180 degrees from the sensor",
        centre_px=centre_px if is_grating else centre_px[0],
        pitch_um=pitch_um,
        wavelengths_um=system.wavelengths_um,
    )


def _axis_and_pitch(system: ImagingSystem) -> tuple[Array, float]:
    """The row and column at which the point would land undeflected, and the pitch in µm."""
    if isinstance(system, GratingSystem):
        geometry = system.grating.geometry
        return geometry.zero_order_px + geometry.scene_px // 2, system.grating.pitch_um
    return np.full(2, system.sampling.sensor_px), system.sampling.pitch_um


def point_spread_figure(system: ImagingSystem) -> Figure:
    """Each colour has a row. A grating's images each have a row too, since they lie far apart."""
    (centre_px, pitch_um), spread = _axis_and_pitch(system), np.asarray(system.point_spread)
    names = [f"{1000 * each:g} nm" for each in system.wavelengths_um]
    if isinstance(system, GratingSystem):
        geometry = system.grating.geometry
        middles_px = np.rint(geometry.corners_px).astype(int) + geometry.scene_px // 2
        views = [
            (colour, f"{names[colour]}, image {image + 1}", middles_px[colour, image])
            for colour, image in np.ndindex(middles_px.shape[:2])
        ]
        reach_px = min(_SPOT_REACH_PX, geometry.scene_px // 2)
    else:
        views, power = [(colour, name, centre_px) for colour, name in enumerate(names)], spread[:, 0].sum(0)
        reach_px = min(np.abs(np.argwhere(power >= 1e-3 * power.max()) - centre_px).max() + 4, centre_px[0] - 1)
    figure = Figure((12, 2.7 * len(views)))
    grid = {"left": 0.07, "right": 0.98, "top": 1 - 0.12 / len(views), "bottom": 0.18 / len(views), "hspace": 0.45}
    rows = figure.subplots(len(views), 4, sharex="row", sharey="row", squeeze=False, gridspec_kw=grid)
    for panels, (colour, name, middle_px) in zip(rows, views, strict=True):
        first, stop = middle_px - reach_px, middle_px + reach_px + 1
        (top, left), (bottom, right) = ((each - 0.5 - centre_px) * pitch_um for each in (first, stop))
        peak = max(float(spread[colour, 0].max()), 1e-30)
        for component, panel in enumerate(panels):
            plane = spread[colour, component, first[0] : stop[0], first[1] : stop[1]]
            shown = np.sign(plane) * np.sqrt(np.abs(plane) / peak)
            picture = panel.imshow(shown, "RdBu_r", vmin=-1, vmax=1, extent=(left, right, -bottom, -top))
            panel.set(title=f"S{component} at {name}", xlabel="Upright x (µm)")
        panels[0].set(ylabel="Upright y (µm)")
        figure.colorbar(picture, ax=panels, label="Signed root, of S0's peak", fraction=0.06, pad=0.02)
    return figure
