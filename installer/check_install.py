"""Try an installed Polarlab as its users would, outside the checkout. Needs only Python 3.11 or later.

    python installer/check_install.py [--frame RAW.png] -- /opt/Polarlab/polarlab

The window opens on the current display, or off screen without one. No real camera or motor is touched.
"""

import argparse
import array
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

METHODS = ("bilinear", "bicubic", "wiener", "admm", "neural", "neural-large")
SIGNATURES = {
    "ome-tiff": ("*.ome.tif", b"II"),
    "png16": ("*.png", b"\x89PNG"),
    "mat": ("*.mat", b"MATLAB"),
    "hdf5": ("*.h5", b"\x89HDF"),
    "exr": ("*.exr", b"v/1\x01"),
    "figure": ("*.png", b"\x89PNG"),
    "pdf": ("*.pdf", b"%PDF"),
    "svg": ("*.svg", b"<svg"),
}
# Cells of 90°, 45° over 135°, 0°, in which S0 = 200, S1 = 0 and S2 = −100.
KNOWN_MOSAIC = (bytes([100, 50]) * 64 + bytes([150, 100]) * 64) * 64
KNOWN_OPTIONS = ("--size", "128x128", "--pixel-format", "Mono8", "--layout", "imx250myr")
KNOWN_DOLP, KNOWN_AOP_DEG = 0.5, 135.0
_DEADLINE_S = 1200


class CheckError(Exception):
    pass


class Install:
    """A `polarlab` command, the folder that it runs in, and a frame with the options that describe it."""

    def __init__(self, command: list[str], folder: Path, frame: list[str] | None) -> None:
        self.command, self.folder = command, folder
        self.frame = frame or ["known.raw", *KNOWN_OPTIONS]
        (folder / "known.raw").write_bytes(KNOWN_MOSAIC)

    def run(self, *arguments: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {
            "POLARLAB_HOME": str(self.folder / "home"),
            "POLARLAB_SIMULATOR_PRODUCERS_ONLY": "1",
            "POLARLAB_SERIAL_PORTS": "none",
        }
        result = subprocess.run(
            [*self.command, *arguments],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_DEADLINE_S,
        )
        expect(result.returncode == status, f"{' '.join(arguments)} ended with {result.returncode}:\n{result.stderr}")
        return result

    def expect_files(self, pattern: str, signature: bytes, count: int = 1) -> None:
        paths = list(self.folder.glob(pattern))
        expect(len(paths) >= count, f"{len(paths)} files match {pattern}, not {count}.")
        for path in paths:
            with path.open("rb") as file:
                expect(signature in file.read(512), f"{path.name} lacks {signature!r}.")


def expect(condition: bool, fault: str) -> None:
    if not condition:
        raise CheckError(fault)


def read_floats(path: Path, name: str) -> "array.array[float]":
    with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as file:
        header_bytes = int.from_bytes(file.read(10)[8:], "little")
        expect(b"'<f4'" in file.read(header_bytes), f"{name} is not float32.")
        return array.array("f", file.read())


def window(install: Install) -> None:
    install.run("view", "--screenshot", "simulated.png")
    install.run("view", *install.frame, "--screenshot", "frame.png")
    for name in ("simulated.png", "frame.png"):
        install.expect_files(name, b"\x89PNG")


def methods(install: Install) -> None:
    for method in METHODS:
        options = ("--method", method, "--products", "dolp,aop")
        install.run("convert", "known.raw", *KNOWN_OPTIONS, *options, "-o", f"known-{method}")
        for name, value in (("dolp", KNOWN_DOLP), ("aop", KNOWN_AOP_DEG)):
            values = read_floats(install.folder / f"known-{method}" / "known.npz", name)
            expect(all(abs(each / value - 1) < 0.01 for each in values), f"{method} does not give {name} {value}.")
        install.run("convert", *install.frame, *options, "-o", method)
        dolp = read_floats(next((install.folder / method).glob("*.npz")), "dolp")
        expect(any(dolp) and all(0 <= each <= 1 for each in dolp), f"{method} gives a DoLP outside 0..1, or none.")


def formats(install: Install) -> None:
    for name, (pattern, signature) in SIGNATURES.items():
        install.run("convert", *install.frame, "--method", "wiener", "--format", name, "-o", name)
        install.expect_files(f"{name}/**/{pattern}", signature)


def measuring(install: Install) -> None:
    result = json.loads(install.run("measure", "known.raw", *KNOWN_OPTIONS, "--roi", "8,8,64,64", "--json").stdout)
    expect([round(each, 2) for each in result["aop"]] == [KNOWN_AOP_DEG] * 3, f"The AoP is {result['aop']}.")


def recording(install: Install) -> None:
    install.run("record", "--camera", "sim", "--frames", "6", "--region", "0,0,256,256", "-o", "run.tif")
    install.run("verify", "run.tif")
    install.run("convert", "run.tif", "--method", "wiener", "--format", "npz", "--format", "mp4", "-o", "run")
    install.expect_files("run/**/*.npz", b"PK", count=6)
    install.expect_files("run/**/*.mp4", b"ftyp")


def capturing(install: Install) -> None:
    install.run("capture", "--simulate", "--scenes", "2", "--size", "256x256", "-o", "dataset")
    install.expect_files("dataset/*/135.png", b"\x89PNG", count=2)
    install.run("verify", "dataset")
    install.run("train", "dataset", "--all", "--patches", "2000", "--rounds", "1", "-o", "model.npz")
    install.run("evaluate", "dataset", "--all", "--method", "wiener", "--model", "model.npz")


def metasurface(install: Install) -> None:
    install.run("meta", "simulate", "-o", "meta")
    install.expect_files("meta/*.png", b"\x89PNG")


def devices(install: Install) -> None:
    found = {device["id"] for device in json.loads(install.run("devices", "--json").stdout)}
    expect("sim" in found, f"Only {found} were found.")
    # Only a producer's own process can find out that this is no library.
    (install.folder / "broken.cti").write_text("no library")
    answer = install.run("devices", "--cti", "broken.cti")
    expect("broken.cti failed" in answer.stdout + answer.stderr, f"No producer's process answered:\n{answer.stderr}")


def extras(install: Install) -> None:
    """Leave this out for an install that has torch or Dask."""
    training = ("train", "--network", "--scenes", "1", "--steps", "1", "-o", "network.npz")
    on_cluster = ("convert", "known.raw", *KNOWN_OPTIONS, "--scheduler", "", "-o", "cluster")
    for arguments in (training, on_cluster):
        refusal = install.run(*arguments, status=1).stderr
        expect("pip" in refusal, f"{arguments[0]} does not say how to get its extra: {refusal}")


CHECKS: dict[str, Callable[[Install], None]] = {
    check.__name__: check
    for check in (window, methods, formats, measuring, recording, capturing, metasurface, devices, extras)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", nargs="+", help="the command that starts Polarlab")
    parser.add_argument("--frame", type=Path, help="a raw frame to show and convert, in place of a uniform one")
    parser.add_argument("--layout", default="imx250myr", help="that frame's layout")
    parser.add_argument("--only", action="append", choices=CHECKS, help="a check to run; repeat for several")
    parser.add_argument("--folder", type=Path, help="an empty folder to work in, which is kept")
    arguments = parser.parse_args()
    # Before Python 3.12, `which` adds no suffix to a path.
    if not (program := shutil.which(arguments.command[0]) or shutil.which(f"{arguments.command[0]}.exe")):
        parser.error(f"{arguments.command[0]} is no program")
    command = [str(Path(program).absolute()), *arguments.command[1:]]
    frame = arguments.frame and [str(arguments.frame.absolute()), "--layout", arguments.layout]
    failures = 0
    with tempfile.TemporaryDirectory(prefix="polarlab 偏光 ") as scratch:
        folder = (arguments.folder or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        install = Install(command, folder, frame)
        for name in arguments.only or CHECKS:
            started_s = time.monotonic()
            try:
                CHECKS[name](install)
            except (CheckError, subprocess.TimeoutExpired) as error:
                failures += 1
                print(f"{name}: FAILED. {error}", file=sys.stderr)
            else:
                print(f"{name}: passed in {time.monotonic() - started_s:.0f} s", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
