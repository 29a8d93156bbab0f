"""Gathers the licences of everything that a bundle holds. A part with no licence text stops the build."""

import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterable
from importlib.metadata import Distribution, distribution, distributions
from pathlib import Path

_LICENCE_NAME = re.compile(r"licen[cs]e|copying|copyright|notice|patents", re.IGNORECASE)
_CODE_SUFFIXES = (".py", ".pyc", ".pyi")
_QT_PACKAGES = ("pyside6_essentials", "shiboken6")
# Where the wheels that every bundle holds quote the GNU licences in full.
_GNU_TEXTS = {
    "GPL-3.0": ("thorlabs-apt-device", r"GNU GENERAL PUBLIC LICENSE\s+Version 3,.*"),
    "LGPL-2.1": ("opencv-python-headless", r"GNU LESSER GENERAL PUBLIC LICENSE\s+Version 2\.1,.*?(?=\n-{70})"),
    "LGPL-3.0": ("opencv-python-headless", r"GNU LESSER GENERAL PUBLIC LICENSE\s+Version 3,.*?(?=\n-{70})"),
}
_INTRODUCTION = """\
Third-party software in this bundle

Each part has its own licence, in the folder of its name. GNU licences that parts only refer to are beside this file.
Before you pass the bundle on, read the manual's Install page, under Help.

- thorlabs-apt-device is under the GPL 3.0 or later. Its source is in _internal/thorlabs_apt_device.
- Qt, PySide6 and shiboken6 are used under the LGPL 3.0. They are separate, unmodified libraries in _internal, which
  you may replace. Source: https://download.qt.io/official_releases/
  Qt's own third-party parts, such as ICU: https://doc.qt.io/qt-6/licenses-used-in-qt.html
- av holds FFmpeg with x264 and x265, which are under the GPL 2.0 or later. Its wheel carries no notices for the
  libraries in _internal/av.libs. Their versions and sources: https://github.com/PyAV-Org/pyav-ffmpeg
- opencv-python-headless holds another FFmpeg on Linux, under the LGPL 2.1.
- genicam may be passed on only without modification.

"""


def write(folder: Path, sources: Iterable[Path]) -> None:
    """`sources` are the files that were collected, where they lie on the build machine."""
    collected = {path.resolve() for path in sources}
    folder.mkdir(parents=True)
    for name, (holder, pattern) in _GNU_TEXTS.items():
        (folder / f"{name}.txt").write_text(_quoted_text(holder, pattern), "utf-8")
    parts = [_write_python(folder)]
    for package in sorted(distributions(), key=lambda package: package.name.lower()):
        paths = {Path(path.locate()).resolve() for path in package.files or ()}
        if paths & collected and package.name != "polarlab":
            parts.append(_write_package(folder, package))
        collected -= paths
    if sys.platform == "linux":
        libraries = [path for path in collected if re.match(r"lib(?!python).*\.so", path.name)]
        parts += sorted({_write_system_library(folder, path) for path in libraries})
    (folder / "README.txt").write_text(_INTRODUCTION + "".join(f"{part}\n" for part in parts), "utf-8")


def _licence_files(package: Distribution) -> dict[str, Path]:
    """Each under a name of its own, since packages hold many files called LICENSE."""
    paths = (path for path in package.files or () if path.suffix not in _CODE_SUFFIXES)
    found = (path for path in paths if _LICENCE_NAME.search(path.name) or "licenses" in path.parts[:2])
    return {"-".join(part for part in path.parts[1:] if part != "licenses"): Path(path.locate()) for path in found}


def _quoted_text(package: str, pattern: str) -> str:
    for path in _licence_files(distribution(package)).values():
        if found := re.search(pattern, path.read_text("utf-8"), re.DOTALL):
            return found[0]
    raise SystemExit(f"{package} no longer quotes the licence that matches {pattern}. Name another package that does.")


def _write_python(folder: Path) -> str:
    """On Windows, the file also covers OpenSSL and the other libraries that come with Python."""
    (folder / "Python").mkdir()
    home = sys.base_prefix if sys.platform == "win32" else sysconfig.get_path("stdlib")
    shutil.copyfile(Path(home, "LICENSE.txt"), folder / "Python" / "LICENSE.txt")
    return f"Python {platform.python_version()}"


def _write_package(folder: Path, package: Distribution) -> str:
    own = folder / package.name
    own.mkdir()
    for name, path in _licence_files(package).items():
        shutil.copyfile(path, own / name)
    if package.name.lower().replace("-", "_") in _QT_PACKAGES:
        # The LGPL adds permissions to the GPL, so it needs both texts.
        for name in ("LGPL-3.0.txt", "GPL-3.0.txt"):
            shutil.copyfile(folder / name, own / name)
    if not any(own.iterdir()):
        _write_from_source(own, package)
    return f"{package.name} {package.version}"


def _write_from_source(own: Path, package: Distribution) -> None:
    """pyserial's wheel, for one, leaves out the licence that its source archive holds."""
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--quiet", "--no-deps", "--no-binary", package.name, "--dest", scratch]
        command = [sys.executable, "-m", "pip", "download", *options, f"{package.name}=={package.version}"]
        subprocess.run(command, check=True)
        with tarfile.open(next(Path(scratch).iterdir())) as archive:
            for member in archive:
                path = Path(member.name)
                if len(path.parts) == 2 and _LICENCE_NAME.search(path.name) and (text := archive.extractfile(member)):
                    (own / path.name).write_bytes(text.read())
    if not any(own.iterdir()):
        raise SystemExit(f"Neither the wheel nor the source of {package.name} holds a licence.")


def _write_system_library(folder: Path, library: Path) -> str:
    # dpkg may know /usr/lib by its older name, /lib.
    pattern = f"*/{library.parent.name}/{library.name}"
    package = subprocess.check_output(["dpkg-query", "--search", pattern], text=True).split(":")[0]
    version = subprocess.check_output(["dpkg-query", "--show", "--showformat=${Version} ", package], text=True)
    own, text = folder / package, Path("/usr/share/doc", package, "copyright").read_text("utf-8")
    own.mkdir(exist_ok=True)
    (own / "copyright").write_text(text, "utf-8")
    for common in Path("/usr/share/common-licenses").iterdir():
        if re.search(rf"{re.escape(str(common))}(?![\w-]|\.\d)", text):
            shutil.copyfile(common, own / common.name)
    return f"{package} {version.split()[0]}"
