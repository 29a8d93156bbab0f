"""Judging a captured scene while it is still on the table."""

from polarlab.processing.checks.correction import correct_shifts
from polarlab.processing.checks.judge import judge_mosaic, judge_motors, judge_scene
from polarlab.processing.checks.light import FrameReading, read_frame
from polarlab.processing.checks.malus import fit_stokes, residual_map
from polarlab.processing.checks.verdict import Finding, Shift, Verdict

__all__ = [
    "Finding",
    "FrameReading",
    "Shift",
    "Verdict",
    "correct_shifts",
    "fit_stokes",
    "judge_mosaic",
    "judge_motors",
    "judge_scene",
    "read_frame",
    "residual_map",
]
