"""Build a Polarlab that needs no Python: an archive on Debian or Ubuntu, an installer on Windows.

The work is done in an environment of its own, so that torch and the test tools stay out.
"""

import argparse
import compileall
import os
import platform
import py_compile
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import system_packages
from bundle_contents import KEPT_AS_SOURCE
from launch import ROOT
from system_packages import SetupError

HERE = ROOT / "installer"


def build(work: Path, output: Path) -> Path:
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    output.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        compiler = _find_inno_setup()
        return pack_installer(compiler, freeze(work), output, version)
    if not shutil.which("dpkg-query"):
        raise SetupError("Bundles are built on Windows, Debian or Ubuntu.")
    # PyInstaller passes over a library that it cannot find, and the bundle would then lack it.
    system_packages.install_libraries()
    return pack_archive(freeze(work), output / f"Polarlab-{version}-linux-{platform.machine()}.tar.gz")


def freeze(work: Path) -> Path:
    python = work / "environment" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    subprocess.run([sys.executable, "-m", "venv", work / "environment"], check=True)
    # setuptools would pack modules that an earlier build left here, even ones deleted since.
    shutil.rmtree(ROOT / "build" / "lib", ignore_errors=True)
    subprocess.run([python, "-m", "pip", "install", "--disable-pip-version-check", ".[bundle]"], cwd=ROOT, check=True)
    places = ["--workpath", str(work / "pyinstaller"), "--distpath", str(work)]
    recipe = HERE / "polarlab.spec"
    subprocess.run([python, "-m", "PyInstaller", "--noconfirm", "--clean", *places, recipe], cwd=work, check=True)
    folder = work / "Polarlab"
    for package in KEPT_AS_SOURCE:
        # A read-only bundle could not keep its bytecode, and installers do not keep exact file times.
        by_hash = py_compile.PycInvalidationMode.CHECKED_HASH
        compileall.compile_dir(folder / "_internal" / package, ddir=package, quiet=1, invalidation_mode=by_hash)
    return folder


def pack_archive(folder: Path, path: Path) -> Path:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mode = 0o755 if member.mode & 0o100 or member.name.endswith(".sh") else 0o644
        return member

    for extra in (*(HERE / "linux").iterdir(), ROOT / "resources" / "polarlab.svg"):
        shutil.copy(extra, folder)
    unfinished = path.with_name(f"{path.name}.partial")
    with tarfile.open(unfinished, "w:gz", compresslevel=6) as archive:
        archive.add(folder, folder.name, filter=anonymous)
    return unfinished.replace(path)


def pack_installer(compiler: str, folder: Path, output: Path, version: str) -> Path:
    name = f"Polarlab-{version}-windows-setup"
    icon = folder.parent / "pyinstaller" / "polarlab" / "polarlab.ico"
    options = [f"/DVersion={version}", f"/DBundle={folder}", f"/DIcon={icon}", f"/O{output}", f"/F{name}"]
    subprocess.run([compiler, *options, HERE / "windows" / "polarlab.iss"], check=True)
    return output / f"{name}.exe"


def _find_inno_setup() -> str:
    places = ("%PATH%", r"%ProgramFiles(x86)%\Inno Setup 6", r"%LOCALAPPDATA%\Programs\Inno Setup 6")
    if compiler := shutil.which("ISCC", path=os.pathsep.join(map(os.path.expandvars, places))):
        return compiler
    raise SetupError("Install Inno Setup 6.3 or later, or put its ISCC.exe on the PATH.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "bundle", help="by default, build/bundle")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", help="by default, dist")
    arguments = parser.parse_args()
    try:
        print(build(arguments.work.absolute(), arguments.output.absolute()))
    except (SetupError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
