"""Exporting files, folders, recordings and datasets: the job behind `polarlab convert` and the window's queue.

    settings = ExportSettings(formats=("npz", "mp4"), views=("dolp",), frames=FrameRange.parse("10:50"))
    plan = plan_batch(inputs, folder, settings)
    plan.report(), plan.size_bytes, plan.free_bytes  # the dry run
    report = run_batch(plan)

Planning reads every input, so it too belongs off the window's thread, and it raises `CancelledError`. A cancelled
run returns its report, with `cancelled` set.
"""

from polarlab.app.workflows.batch.plan import BatchPlan
from polarlab.app.workflows.batch.planning import plan_batch
from polarlab.app.workflows.batch.report import OutputOutcome, Report
from polarlab.app.workflows.batch.running import run_batch
from polarlab.app.workflows.batch.settings import ExportSettings, FrameRange

__all__ = ["BatchPlan", "ExportSettings", "FrameRange", "OutputOutcome", "Report", "plan_batch", "run_batch"]
