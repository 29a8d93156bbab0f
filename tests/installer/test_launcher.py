"""The launcher's decisions. The commands that it would run are recorded, not run."""

import shutil
import subprocess
import sys

import pytest


@pytest.fixture
def launch(script):
    return script("launch")


@pytest.fixture
def commands(monkeypatch):
    commands = []
    monkeypatch.setattr(subprocess, "call", lambda command, **_: commands.append(" ".join(map(str, command))) or 0)
    monkeypatch.setattr(shutil, "which", lambda name: name if name == "apt-get" else None)
    return commands


@pytest.fixture
def environment(launch, tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text("first")
    (tmp_path / ".venv").mkdir()
    monkeypatch.setattr(launch.Environment, "_runs", lambda *_: True)
    return launch.Environment(tmp_path)


def test_it_installs_again_only_for_new_extras_or_a_changed_project(environment, commands):
    for extras in (set(), set(), {"test"}, {"test"}, set()):
        environment.prepare(extras)
    (environment.root / "pyproject.toml").write_text("second")
    environment.prepare(set())
    assert [command.split()[-1] for command in commands] == [".", ".[test]", ".[test]"]


def test_an_interrupted_install_is_repaired(environment, commands, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "call", interrupt)
        with pytest.raises(KeyboardInterrupt):
            environment.prepare(set())
    environment.prepare(set())
    environment.prepare(set())
    (command,) = commands
    assert "--ignore-installed" in command


def test_missing_venv_support_is_installed_first(launch, environment, commands, monkeypatch):
    monkeypatch.setattr(launch.Environment, "_runs", lambda *_: False)
    monkeypatch.setattr(launch.system_packages, "_root_prefix", list)
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "linux")
        patch.setattr("importlib.util.find_spec", lambda _: None)
        environment.prepare(set())
    assert commands[1].endswith("-venv")
    assert "-m venv" in commands[2]


def test_without_rights_it_prints_the_line_that_installs(launch, commands, monkeypatch):
    system = launch.system_packages
    monkeypatch.setattr(system, "_root_prefix", lambda: None)
    with pytest.raises(launch.SetupError) as refusal:
        system.install(["libxcb-cursor.so.0", system.FONT])
    assert str(refusal.value).splitlines()[-1] == (
        "sudo apt-get update && sudo apt-get install -y --no-install-recommends fonts-dejavu-core libxcb-cursor0"
    )
    assert not commands


@pytest.mark.parametrize(("prefix", "installs"), [("/usr", True), ("/opt/conda", False)])
def test_only_the_distributions_python_gets_its_shared_library(launch, commands, monkeypatch, prefix, installs):
    system = launch.system_packages
    monkeypatch.setattr(system, "_root_prefix", list)
    monkeypatch.setattr(system, "_loads", lambda library: not library.startswith("libpython"))
    monkeypatch.setattr(sys, "base_prefix", prefix)
    system.install_libraries()
    assert any(command.endswith(f" libpython3.{sys.version_info.minor}") for command in commands) == installs


@pytest.mark.parametrize(
    ("python", "system", "machine", "remedy"),
    [
        ((3, 15), "win-amd64", "AMD64", "3.11 to 3.14, not 3.15"),
        ((3, 13), "win-arm64", "ARM64", "built for x64"),
        ((3, 13), "win32", "AMD64", "built for x64"),
        ((3, 13), "macosx-10.13-universal2", "x86_64", "Use Windows or Linux"),
    ],
)
def test_a_python_without_wheels_is_refused_in_one_line(launch, python, system, machine, remedy):
    with pytest.raises(launch.SetupError, match=rf"\A.*{remedy}.*\Z"):
        launch.require_wheels(python, system, machine)


def test_the_python_is_judged_by_its_build_and_before_anything_is_made(launch, environment, commands, monkeypatch):
    monkeypatch.setattr(launch.Environment, "_runs", lambda *_: False)
    monkeypatch.setattr("platform.machine", lambda: "ARM64")
    monkeypatch.setattr("sysconfig.get_platform", lambda: "win-arm64")
    with pytest.raises(launch.SetupError):
        environment.prepare(set())
    assert not commands
    monkeypatch.setattr("sysconfig.get_platform", lambda: "win-amd64")
    environment.prepare(set())
    assert "pip install" in commands[-1]
