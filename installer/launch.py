"""Set Polarlab up in .venv and run it. Needs only Python 3.11 to 3.14.

python installer/launch.py [ARGUMENTS]         run `polarlab`; without arguments, open the window
python installer/launch.py --test [ARGUMENTS]  run the tests; the arguments go to pytest
python installer/launch.py --prepare [EXTRAS]  only install, with extras such as test,lint
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036 - an older Python must get this far
    sys.exit("Polarlab needs Python 3.11 to 3.14. Get one from python.org, and run this command with it.")

import compileall
import hashlib
import importlib.util
import os
import platform
import signal
import subprocess
import sysconfig
from pathlib import Path

import system_packages
from system_packages import SetupError

ROOT = Path(__file__).resolve().parents[1]


def require_wheels(python: tuple[int, int], system: str, machine: str) -> None:
    """genicam comes only as wheels. `system` is sysconfig's name for what this Python was built for."""
    if python > (3, 14):
        raise SetupError(
            f"Polarlab needs Python 3.11 to 3.14, not {python[0]}.{python[1]}. "
            "Get one from python.org, and run this command with it."
        )
    if system in ("win32", "win-arm64"):
        raise SetupError(
            "On Windows, Polarlab needs a Python built for x64, even on an ARM computer. "
            'Get the "Windows installer (64-bit)" from python.org, and run this command with that Python.'
        )
    if system.startswith("macosx") and machine == "x86_64":
        raise SetupError(
            "Polarlab's camera library, genicam, is not made for Intel Macs. "
            "Use Windows or Linux, or on Apple silicon a Python built for it."
        )


class Environment:
    """The project's .venv, and a record of what was installed into it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root / ".venv"
        self.python = self.folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        self._record = self.folder / "polarlab-installed"
        self._unfinished = self.folder / "polarlab-installing"

    def prepare(self, extras: set[str]) -> None:
        recorded = self._record.read_text("utf-8").split() if self._record.exists() else []
        fingerprint = self._fingerprint()
        if recorded[:1] == [fingerprint] and extras <= set(recorded[1:]) and self._runs("pass"):
            return
        extras = extras | set(recorded[1:])
        if not self._runs("import pip._internal.cli.main"):
            self._create()
        self._install(extras)
        self._record.write_text(" ".join([fingerprint, *sorted(extras)]), "utf-8")

    def prepare_simulator(self) -> None:
        """Fetch TLSimu, a simulated camera for the tests, which only an older genicam package holds."""
        folder = self.folder / "gentl-simulator"
        finished = folder / "polarlab-installed"
        if finished.exists():
            return
        # Its Python code is never imported, so the wheel of any Python version will do.
        options = ["--no-deps", "--upgrade", "--only-binary=:all:", "--python-version=3.11", "--target", str(folder)]
        command = [str(self.python), "-m", "pip", "install", "--disable-pip-version-check", *options, "genicam==1.5.0"]
        if subprocess.call(command, stdout=sys.stderr):
            raise SetupError("Fetching the simulated camera failed, as shown above. Check the network, then try again.")
        finished.touch()

    def _fingerprint(self) -> str:
        # The install points at this folder, so moving the project calls for another.
        return hashlib.sha256(os.fsencode(self.root) + (self.root / "pyproject.toml").read_bytes()).hexdigest()

    def _runs(self, code: str) -> bool:
        try:
            return subprocess.run([self.python, "-c", code], capture_output=True).returncode == 0
        except OSError:
            return False

    def _create(self) -> None:
        require_wheels(sys.version_info[:2], sysconfig.get_platform(), platform.machine())
        if sys.platform == "linux" and importlib.util.find_spec("ensurepip") is None:
            system_packages.install([system_packages.VENV])
        print(f"Creating {self.folder}", file=sys.stderr)
        # A broken environment may be the one that runs this script, so the base interpreter makes the new one.
        base_python = getattr(sys, "_base_executable", sys.executable)
        if subprocess.call([base_python, "-m", "venv", "--clear", self.folder], stdout=sys.stderr):
            raise SetupError(f"Could not create {self.folder}. Check that the folder is writable and has space.")

    def _install(self, extras: set[str]) -> None:
        print("Installing Polarlab. The first time, this takes a few minutes.", file=sys.stderr)
        # pip would take a package that an interrupted run left half unpacked for a whole one.
        repair = ["--ignore-installed"] if self._unfinished.exists() else []
        self._unfinished.touch()
        self._record.unlink(missing_ok=True)
        project = f".[{','.join(sorted(extras))}]" if extras else "."
        command = [str(self.python), "-m", "pip", "install", "--disable-pip-version-check", *repair, "-e", project]
        if subprocess.call(command, cwd=self.root, stdout=sys.stderr):
            raise SetupError("Installing failed, as shown above. Check the network and free space, then try again.")
        self._unfinished.unlink()
        self.compile_sources()

    def compile_sources(self) -> None:
        """pip compiles what it copies, but an editable install is not copied."""
        for source in self.root.glob("*/__init__.py"):
            compileall.compile_dir(source.parent, quiet=2)


def launch(arguments: list[str]) -> int:
    first, rest = arguments[0] if arguments else "view", arguments[1:]
    if sys.platform == "linux" and first in ("view", "--test", "--prepare"):
        system_packages.install_libraries()

    environment = Environment(ROOT)
    if first == "--prepare":
        extras = set(",".join(rest).replace(",", " ").split())
        environment.prepare(extras)
        if "test" in extras:
            environment.prepare_simulator()
        return 0
    if first == "--test":
        environment.prepare({"test"})
        environment.prepare_simulator()
        # Where Python may not write bytecode, each process of the tests would compile every changed module anew.
        environment.compile_sources()
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        return _run([str(environment.python), "-m", "pytest", "-n", "auto", "--maxprocesses", "8", *rest], ROOT)
    environment.prepare(set())
    # -P keeps the user's own scripts in the current folder from shadowing modules.
    return _run([str(environment.python), "-P", "-m", "polarlab.app", *arguments], None)


def _run(command: list[str], folder: Path | None) -> int:
    if sys.platform != "win32":
        os.chdir(folder or Path.cwd())
        os.execv(command[0], command)
    # Windows cannot replace a process. Ctrl+C reaches the child too, which must be left to finish cleanly.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command, cwd=folder)


if __name__ == "__main__":
    try:
        sys.exit(launch(sys.argv[1:]))
    except (SetupError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to finish.", file=sys.stderr)
        sys.exit(130)
