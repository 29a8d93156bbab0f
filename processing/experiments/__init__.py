"""The experiments. The commands, the window and scripts ask `Experiment.measure`, and show its `Result`."""

from polarlab.processing.experiments.birefringence import Photoelasticity
from polarlab.processing.experiments.experiment import Experiment, Result
from polarlab.processing.experiments.log import MeasurementLog
from polarlab.processing.experiments.result import Column, RegionResult
from polarlab.processing.experiments.rotation import OpticalRotation
from polarlab.processing.experiments.table import Origin, columns_of

__all__ = [
    "Column",
    "Experiment",
    "MeasurementLog",
    "OpticalRotation",
    "Origin",
    "Photoelasticity",
    "RegionResult",
    "Result",
    "columns_of",
]
