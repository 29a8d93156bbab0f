"""The manual's examples work as written, and its links and paths lead somewhere.

A fence's language says what becomes of it. `python` blocks, and the `polarlab` lines of `sh` blocks, run in order in
one folder for each page. A `toml` block is saved under the name in its first line. Other commands are only parsed.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer

from polarlab.app.cli.main import app, main

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
RELEASED_SCRIPTS = ROOT / "tests" / "samples" / "scripting-0.2.0.md"
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def blocks(page):
    return FENCE.findall(page.read_text("utf-8"))


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def commands(block):
    lines = (line.strip() for line in block.replace("\\\n", "").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"polarlab(\s|$)", line)]


def runs(language, block):
    return language == "python" or (language == "sh" and commands(block))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run(arguments):
    assert arguments, "It would wait for the window to close. Put it in a text block."
    if arguments[0] == "view":
        # The window makes a Qt application of its own.
        return subprocess.run([sys.executable, "-m", "polarlab.app", *arguments], timeout=200, check=False).returncode
    return main(arguments)


def every_command(command):
    yield command
    for each in getattr(command, "commands", {}).values():
        yield from every_command(each)


@for_each([page for page in (*PAGES, RELEASED_SCRIPTS) if any(runs(*block) for block in blocks(page))])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in blocks(page):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif language == "toml":
            Path(re.match(r"# (\S+)\n", block)[1]).write_text(block, "utf-8")
        elif language == "sh":
            for arguments in commands(block):
                assert run(arguments) == 0, shlex.join(arguments)


@pytest.mark.parametrize(
    "name",
    [
        "processing:InputError",
        "processing:CancelledError",
        "processing:PolarImage",
        "processing.noise:noise_at_gain",
        "processing.noise:NoiseLevel",
        "processing.demosaic:AdmmSettings",
        "processing.files.exports:open_export_writer",
        "processing.files.export_reading:open_export",
        "processing.files.recording:DamagedFrameError",
        "drivers.simulated.k10cr1_emulator:K10CR1Emulator",
        "drivers.simulated.fw102c_emulator:FW102CEmulator",
        "drivers.thorlabs.k10cr1:K10CR1",
        "drivers.thorlabs.fw102c:FW102C",
    ],
)
def test_what_the_released_manual_names_outside_its_examples_is_still_there(name):
    assert callable(resolve_name(f"polarlab.{name}"))


def test_every_command_is_understood(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = typer.main.get_command(app)
    for command in every_command(root):
        command.callback = lambda **_: None
    written = [arguments for page in PAGES for _, block in blocks(page) for arguments in commands(block)]
    assert written
    for arguments in written:
        # Some commands check that their file exists as they parse.
        for name in filter(re.compile(r"\w+\.\w+").fullmatch, arguments):
            Path(name).touch()
        assert not root.main(arguments, prog_name="polarlab", standalone_mode=False), shlex.join(arguments)


# These two also describe the launcher and the benchmark scripts, which have options of their own.
@for_each([page for page in MANUAL if page.stem not in ("install", "benchmarks")])
def test_options_named_in_the_text_exist(page):
    every = every_command(typer.main.get_command(app))
    options = [option for command in every for option in command.params]
    known = {name for option in options for name in (*option.opts, *option.secondary_opts)} | {"--help"}
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", prose(page))) <= known


@for_each(PAGES)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        path = (page.parent / name).resolve() if name else page.resolve()
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), target
        # The window shows the manual from an installation, which has only docs/.
        assert path.is_relative_to(page.parent.resolve()), target


@for_each(MANUAL)
def test_the_readme_lists_the_page_and_it_holds_no_html(page):
    assert f"(docs/{page.name})" in prose(ROOT / "README.md")
    assert not re.findall(r"</?\w+[^>]*>", re.sub(r"`[^`]*`", "", prose(page)))


def test_the_architecture_names_real_files_and_names():
    quoted = re.findall(r"`([^`]+)`", prose(ROOT / "docs" / "architecture.md"))
    paths = [ROOT / each for each in quoted if "/" in each]
    assert [path for path in paths if not path.exists()] == []
    source = "".join(path.read_text("utf-8") for path in paths if path.suffix == ".py")
    assert [name for name in quoted if re.fullmatch(r"\w*_\w+|[A-Z]+", name) and name not in source] == []
