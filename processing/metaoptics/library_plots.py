"""Pictures by which to judge an atom library: its table, its surrogate and its metalens levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from polarlab.processing.metaoptics.atoms.surrogate_training import SurrogateFit
from polarlab.processing.metaoptics.library import AtomLibrary
from polarlab.processing.metaoptics.phase_levels import PhaseLevels


def table_figure(library: AtomLibrary) -> Figure:
    figure, axes = _panels(2, len(library.materials.wavelengths_um))
    a_nm, b_nm = 1000 * library.table.sides_um.T
    rows = [
        ("Power along a", np.abs(library.table.transmission) ** 2, "viridis", (0, 1)),
        ("Phase along a (rad)", np.angle(library.table.transmission), "twilight", (-np.pi, np.pi)),
    ]
    for panels, (label, bands, colours, limits) in zip(axes, rows, strict=True):
        for panel, values, wavelength_um in zip(panels, bands, library.materials.wavelengths_um, strict=True):
            dots = panel.scatter(a_nm, b_nm, 28, values, marker="s", linewidths=0, cmap=colours, clim=limits)
            panel.set(title=f"{1000 * wavelength_um:g} nm", xlabel="a (nm)", ylabel="b (nm)", aspect="equal")
        figure.colorbar(dots, ax=panels, label=label)
    return figure


def loss_figure(fit: SurrogateFit) -> Figure:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="Epoch", ylabel="Mean squared error", yscale="log", title="Surrogate loss")
    epochs = np.arange(1, len(fit.training_loss) + 1)
    axes.plot(epochs, fit.training_loss, label="Training")
    axes.plot(epochs, fit.validation_loss, label="Validation")
    axes.axvline(epochs[fit.validation_loss.argmin()], color="grey", linestyle=":", label="Epoch kept")
    axes.legend()
    return figure


def regression_figure(fit: SurrogateFit, wavelengths_um: Sequence[float]) -> Figure:
    figure, axes = _panels(2, len(wavelengths_um))
    for panels, (name, part) in zip(axes, [("Re t", np.real), ("Im t", np.imag)], strict=True):
        for band, panel in enumerate(panels):
            truth, prediction = part(fit.test_truth[band]), part(fit.test_prediction[band])
            r_squared = 1 - np.mean((prediction - truth) ** 2) / max(np.var(truth), 1e-12)
            panel.plot([-1, 1], [-1, 1], color="grey", linewidth=0.8)
            panel.scatter(truth, prediction, 8)
            title = f"{name}, {1000 * wavelengths_um[band]:g} nm: R² {r_squared:.4f}"
            panel.set(title=title, xlabel="Table, held out", ylabel="Surrogate", aspect="equal")
    return figure


def phase_levels_figure(levels: PhaseLevels, solved: PhaseLevels | None = None) -> Figure:
    """`solved` holds the same pillars with the solver's transmissions."""
    figure, ((phase, error), (power, sides)) = _panels(2, 2)
    figure.suptitle(f"{len(levels.a_um)} phase levels at {1000 * levels.wavelength_um:g} nm")
    target = levels.target_rad
    phase.plot(target, target, color="grey", linewidth=0.8)
    for name, shown in ("Surrogate", levels), ("Solver", solved):
        if shown is not None:
            both, errors = np.tile(target, 2), shown.phase_error_rad.ravel()
            phase.scatter(both, both + errors, 4, label=f"{name}: R² {shown.r_squared:.4f}")
            error.scatter(both, errors, 4, label=f"MSE {shown.phase_mse:.2g} rad²")
            power.scatter(both, np.abs(shown.transmissions.ravel()) ** 2, 4, label=f"Mean {shown.transmission:.1%}")
    sides.scatter(target, 1000 * levels.a_um, 14, "grey", label="a")
    sides.scatter(target, 1000 * levels.b_um, 2, "black", label="b")
    power.set_ylim(0, 1.02)
    for panel, label in (phase, "Phase (rad)"), (error, "Phase error (rad)"), (power, "Power"), (sides, "Side (nm)"):
        panel.set(xlabel="Target phase (rad)", ylabel=label)
        panel.legend(fontsize="small")
    return figure


def _panels(rows: int, columns: int) -> tuple[Figure, Any]:
    figure = Figure((3.6 * columns + 0.6, 3.3 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)
