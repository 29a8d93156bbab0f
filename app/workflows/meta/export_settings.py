"""What an export for fabrication is asked for."""

from dataclasses import dataclass
from pathlib import Path

from polarlab.processing.core.errors import InputError
from polarlab.processing.metaoptics.fabrication.solving import SolvingMethod
from polarlab.processing.metaoptics.rcwa import MAX_ORDERS


@dataclass(frozen=True)
class FabricationSettings:
    design: str | Path
    folder: Path | None = None
    """None for a check that writes nothing."""
    size_px: int | None = None
    library: Path | None = None
    """By default, the one that the design's recipe names."""
    min_feature_nm: float = 60
    min_gap_nm: float = 45
    grid_nm: float = 1
    width_error_nm: float = 10
    rescore: SolvingMethod | None = None
    """By default the solver, unless the library was imported from another."""
    orders: int | None = None
    solves: int = 6000
    """For one polarization and wavelength each. They go to the most used pillars."""
    scenes: int | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        for name, value, low, high in (
            ("smallest feature in nm", self.min_feature_nm, 0, 50_000),
            ("smallest gap in nm", self.min_gap_nm, 0, 50_000),
            ("grid in nm", self.grid_nm, 0.2, 100),
            ("width error in nm", self.width_error_nm, 0.1, 100),
            ("number of orders", self.orders, 1, MAX_ORDERS),
            ("number of solves", self.solves, 18, 10_000_000),
            ("number of scenes", self.scenes, 1, 100_000),
        ):
            if value is not None and not low <= value <= high:
                raise InputError(f"The {name} cannot be {value:g}. Use {low} to {high}.")
        if abs(5 * self.grid_nm - round(5 * self.grid_nm)) > 1e-6:
            raise InputError(f"Sides on a grid of {self.grid_nm:g} nm cannot be drawn. Use a multiple of 0.2 nm.")
        if self.rescore == "table" and self.orders is not None:
            raise InputError("Orders are a setting of the solver, which the table replaces. Leave one of them out.")
