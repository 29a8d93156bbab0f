"""What can be tested of the bundle without building it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from fnmatch import fnmatchcase
from importlib.metadata import distribution
from pathlib import Path, PurePosixPath

import pytest
from PIL import Image

from polarlab.drivers.thorlabs.k10cr1 import SERIAL_PREFIX

INSTALLER = Path(__file__).resolve().parents[2] / "installer"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has desktop entries and an archive.")


@pytest.mark.parametrize(
    ("destination", "source", "wanted"),
    [
        ("libstdc++.so.6", "/lib/x86_64-linux-gnu/libstdc++.so.6", False),
        ("libgcc_s.so.1", "/usr/lib64/libgcc_s.so.1", False),
        ("libfontconfig.so.1", "/usr/lib/x86_64-linux-gnu/libfontconfig.so.1", False),
        ("libxcb-cursor.so.0", "/lib/x86_64-linux-gnu/libxcb-cursor.so.0", True),
        ("libpython3.11.so.1.0", "/usr/lib/x86_64-linux-gnu/libpython3.11.so.1.0", True),
        ("lib-dynload/_ssl.so", "/usr/lib/python3.11/lib-dynload/_ssl.so", True),
        ("PySide6/Qt/plugins/platforms/libqxcb.so", "wheel", True),
        ("PySide6/Qt/plugins/platforms/libqoffscreen.so", "wheel", True),
        ("PySide6/Qt/plugins/platforms/libqvnc.so", "wheel", False),
        (r"PySide6\plugins\platforms\qwindows.dll", "wheel", True),
        (r"PySide6\plugins\tls\qopensslbackend.dll", "wheel", False),
        (r"PySide6\Qt6Quick.dll", "wheel", False),
    ],
)
def test_which_files_are_kept(script, destination, source, wanted):
    assert script("bundle_contents").is_wanted(destination, source) is wanted


def test_every_module_is_named_but_the_manuals_scripts(script):
    paths = (
        "app/__init__.py",
        "processing/files/formats/exr.py",
        "manual/__init__.py",
        "manual/screenshots.py",
        "manual/a.md",
    )
    names = script("bundle_contents").module_names(PurePosixPath("polarlab", path) for path in paths)
    assert names == ["polarlab.app", "polarlab.processing.files.formats.exr", "polarlab.manual"]


def test_the_windows_icon_has_small_and_large_sizes(script, tmp_path):
    with Image.open(script("bundle_contents").write_icon(tmp_path / "polarlab.ico")) as icon:
        assert {(16, 16), (32, 32), (256, 256)} <= icon.info["sizes"]
        assert icon.getpixel((80, 80)) == (0x4C, 0xC2, 0xB4, 255)


@pytest.mark.parametrize("own", [{}, {"LD_LIBRARY_PATH": "/opt/camera"}])
def test_programs_that_we_open_get_the_users_library_path(script, own):
    environment = {"LD_LIBRARY_PATH": "/bundle:/opt/camera", "QT_PLUGIN_PATH": "/bundle/plugins"}
    environment |= {f"{name}_ORIG": value for name, value in own.items()}
    script("frozen").restore_environment(environment)
    assert environment == own | {"PYINSTALLER_RESET_ENVIRONMENT": "1"}


def test_a_command_runs_without_standard_streams(tmp_path):
    code = "import sys, frozen; sys.stdin = sys.stdout = sys.stderr = None; sys.exit(frozen.run())"
    capture = ["capture", "--simulate", "--scenes", "1", "--size", "128x128", "-o", tmp_path / "dataset"]
    subprocess.run([sys.executable, "-c", code, *capture], cwd=INSTALLER, check=True, timeout=250)
    assert list(tmp_path.glob("dataset/*/135.png"))


def test_licences_are_gathered_for_what_was_collected(script, tmp_path):
    names = ("numpy", "PySide6_Essentials", "genicam")
    sources = [Path(next(f for f in distribution(name).files if f.suffix == ".py").locate()) for name in names]
    folder = tmp_path / "licences"
    script("licences").write(folder, sources)
    assert {path.name for path in folder.iterdir() if path.is_dir()} == {"Python", *names}
    assert f"numpy {distribution('numpy').version}\n" in (folder / "README.txt").read_text("utf-8")
    assert (folder / "genicam" / "GenICam_License.pdf").is_file()
    lesser = (folder / "PySide6_Essentials" / "LGPL-3.0.txt").read_text("utf-8").split()
    assert lesser[:7] == ["GNU", "LESSER", "GENERAL", "PUBLIC", "LICENSE", "Version", "3,"]
    assert lesser[-4:] == ["version", "for", "the", "Library."]
    for name in ("GPL-3.0.txt", "LGPL-2.1.txt"):
        assert "END OF TERMS AND CONDITIONS" in (folder / name).read_text("utf-8")


@pytest.mark.parametrize(
    ("product_id", "product", "serial", "granted"),
    [
        ("faf0", "Kinesis K10CR1 Rotary Stage", f"{SERIAL_PREFIX}000123", True),
        ("faf0", "Brushed Motor Controller", "27000123", True),
        ("faf0", "APT Stepper Motor Controller", "70000123", False),
        ("6001", "FW102C", "A1B2C3", True),
        ("6001", "FT232R USB UART", f"{SERIAL_PREFIX}000123", False),
    ],
)
def test_the_udev_rules_match_only_our_motors(product_id, product, serial, granted):
    device = {"idVendor": "0403", "idProduct": product_id, "product": product, "serial": serial}
    lines = (INSTALLER / "linux" / "70-polarlab-thorlabs.rules").read_text("utf-8").splitlines()
    rules = [re.findall(r'ATTRS\{(\w+)\}=="(.*?)"', line) for line in lines if 'TAG+="uaccess"' in line]
    assert granted == any(
        all(any(fnmatchcase(device[key], each) for each in patterns.split("|")) for key, patterns in rule)
        for rule in rules
    )


@linux_only
def test_the_archive_adds_and_removes_its_menu_entry_wherever_it_is_unpacked(script, tmp_path):
    (tmp_path / "Polarlab").mkdir()
    (tmp_path / "Polarlab" / "polarlab").touch(0o700)
    archive = script("bundle").pack_archive(tmp_path / "Polarlab", tmp_path / "bundle.tar.gz")
    with tarfile.open(archive) as packed:
        assert {(member.uid, member.mode & 0o066) for member in packed} == {(0, 0o044)}
    home = tmp_path / 'my "偏光" 100%'
    home.mkdir()
    subprocess.run([shutil.which("tar"), "-xzf", archive, "-C", home], check=True)
    command, environment = home / "Polarlab" / "desktop-entry.sh", {"PATH": os.environ["PATH"], "HOME": str(home)}

    subprocess.run([command, "install"], env=environment, check=True)
    entry = (home / ".local/share/applications/polarlab.desktop").read_text("utf-8")
    (line,) = re.findall("^Exec=(.*)", entry, re.MULTILINE)
    assert shlex.split(line.replace("\\\\", "\\").replace("%%", "%")) == [f"{home}/Polarlab/polarlab", "view", "%f"]
    assert (home / ".local/share/icons/hicolor/scalable/apps/polarlab.svg").is_file()

    subprocess.run([command, "remove"], env=environment, check=True)
    assert not [path for path in (home / ".local").rglob("*") if path.is_file()]


def test_the_install_check_passes_polarlab_and_fails_a_wrong_number(script, tmp_path):
    checks = script("check_install")
    checks.measuring(checks.Install([sys.executable, "-m", "polarlab.app"], tmp_path, None))
    wrong = checks.Install([sys.executable, "-c", "print('{\"aop\": [45, 45, 45]}')"], tmp_path, None)
    with pytest.raises(checks.CheckError, match="45"):
        checks.measuring(wrong)
