"""Exporting files, folders, recordings and datasets: the job behind `polarlab convert` and the window's queue.

    settings = ExportSettings(formats=("npz", "mp4"), products=("dolp", "aop"), views=("dolp",),
                              frames=FrameRange.parse("10:50"), method="admm", preset="default", model=None,
                              importing=ImportPreset(), fps=None, overwrite=False)
    plan = plan_batch(inputs, folder, settings, progress=None, cancel=None)
    plan.report(), plan.size_bytes, plan.free_bytes  # the dry run
    report = run_batch(plan, scheduler=None, progress=None, cancel=None, on_outcome=None)
    report = export_frame(raw_frame_or_polar_image, folder, name, settings, progress=None, cancel=None)

Planning reads every input, so it belongs off the window's thread too. A cancelled run returns its report, with
`cancelled` set. `FORMATS` is `NUMERIC_FORMATS` and `PICTURE_FORMATS`; `PRODUCTS` and `VIEWS` are the other choices.
"""

from polarlab.app.workflows.batch.report import Outcome, Report

__all__ = ["Outcome", "Report"]
