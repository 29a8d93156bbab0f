import json

import pytest

from polarlab.app.workflows.runtime.places import settings_folder
from support.samples import SAMPLES


def test_the_window_keeps_the_settings_of_version_1(launch, caplog):
    path = settings_folder() / "window.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((SAMPLES / "window-v1.json").read_bytes().replace(b'"gamma": 2.2', b'"gamma": 1.8'))
    launch(source=False).window.shut_down()
    assert "settings" not in caplog.text
    assert json.loads(path.read_bytes())["display"]["settings"]["gamma"] == 1.8


@pytest.mark.parametrize(
    ("stored", "shown"), [({"method": "quick"}, "Auto"), ({"method": "admm"}, "ADMM"), ({"quality": "quick"}, "Quick")]
)
def test_only_the_former_default_gives_way_to_auto(launch, stored, shown):
    settings_folder().mkdir(parents=True, exist_ok=True)
    (settings_folder() / "window.json").write_text(json.dumps({"version": 1, "live": stored}))
    assert launch(source=False).live.method_box.currentText() == shown
