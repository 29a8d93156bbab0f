# PyInstaller's recipe. bundle.py runs it in an environment that holds Polarlab's wheel and no extras.

import sys
from importlib.metadata import files
from pathlib import Path

from PyInstaller.utils.hooks import collect_dynamic_libs, collect_submodules, copy_metadata

sys.path.insert(0, SPECPATH)
import bundle_contents
import licences
from frozen import WINDOWED_NAME

ours = [path for path in files("polarlab") if path.parts[0] == "polarlab" and path.suffix != ".pyc"]
analysis = Analysis(
    [str(Path(SPECPATH, "frozen.py"))],
    hiddenimports=[
        *bundle_contents.module_names(ours),
        *collect_submodules("imagecodecs"),
        *collect_submodules("isal"),
        "onnxruntime_ep_webgpu",
        # These load on first use, which spares the start their time.
        *(f"scipy.{name}" for name in ("fft", "io", "optimize", "special")),
        *(f"matplotlib.backends.backend_{name}" for name in ("agg", "pdf", "svg")),
    ],
    datas=[
        *((str(path.locate()), str(path.parent)) for path in ours if path.suffix != ".py"),
        *copy_metadata("polarlab", recursive=True),
    ],
    binaries=[
        *collect_dynamic_libs("genicam", search_patterns=["*.cti", "*.dll", "lib*.so"]),
        *collect_dynamic_libs("onnxruntime_ep_webgpu"),
    ],
    excludes=bundle_contents.UNWANTED_MODULES,
    hooksconfig={"matplotlib": {"backends": ["Agg"]}},
    # numba needs source files to cache by, and whoever gets the bundle is owed the source of the GPL package.
    module_collection_mode=dict.fromkeys(bundle_contents.KEPT_AS_SOURCE, "py"),
)
analysis.binaries = [entry for entry in analysis.binaries if bundle_contents.is_wanted(*entry[:2])]
analysis.datas = [entry for entry in analysis.datas if bundle_contents.is_wanted(*entry[:2])]
# This hook would have matplotlib search the system's fonts again in every run.
scripts = [entry for entry in analysis.scripts if entry[0] != "pyi_rth_mplconfig"]

archive = PYZ(analysis.pure)
if sys.platform == "win32":
    icon = bundle_contents.write_icon(Path(workpath, "polarlab.ico"))
    kinds = [{"name": "polarlab", "icon": str(icon)}, {"name": WINDOWED_NAME, "icon": str(icon), "console": False}]
else:
    kinds = [{"name": "polarlab"}]
executables = [EXE(archive, scripts, exclude_binaries=True, **kind) for kind in kinds]
COLLECT(*executables, analysis.binaries, analysis.datas, name="Polarlab")

collected = scripts + analysis.pure + analysis.binaries + analysis.datas
sources = [Path(source) for _, source, kind in collected if source and kind != "SYMLINK"]
licences.write(Path(DISTPATH, "Polarlab", "licences"), sources)
