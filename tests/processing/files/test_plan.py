import pytest

from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.files.plan import Plan
from support.samples import SAMPLES

SAMPLE = SAMPLES / "plan-v1.toml"


def test_version_1_opens():
    plan = Plan.load(SAMPLE)
    assert plan.scene_names == ("apple", "Gläser", "ruler")
    assert plan.tags_of("ruler") == ("unpolarized light", "test")
    assert [(item.slot, plan.exposure_of(item)) for item in plan.filters] == [(1, 0.02), (2, None), (4, None)]
    assert (plan.frames, plan.settle_s, plan.dark_slot, plan.retries, plan.correct_shifts) == (8, 0.25, 6, 1, True)


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("\n", "\r\n", "utf-8-sig"),
        ("\n", "\r\n", "utf-16"),
        ("\n", "\r", "utf-8"),
        ("ä", "a\u0308", "utf-8"),
        ("\n", " \t\n", "utf-8"),
        ('"rig"', '"RIG"', "utf-8"),
        ('"auto"', '"Auto "', "utf-8"),
    ],
)
def test_plans_as_editors_save_them(tmp_path, old, new, encoding):
    (tmp_path / "p").write_bytes(SAMPLE.read_text("utf-8").replace(old, new).encode(encoding))
    assert Plan.load(tmp_path / "p") == Plan.load(SAMPLE)


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"kind": "mosaic", "exposure_s": 0.01, "darks": True},
        {"kind": "hdr", "bracket_s": [0.1, 0.001]},
        {"kind": "stokes", "retardance_deg": 88, "hdr": True},
        {"kind": "stokes", "camera": "mono", "dark_slot": "none"},
        {"kind": "mueller", "angle_pairs_deg": [[7 * step, 20 * step] for step in range(16)]},
        {"dark_slot": "none", "angles_deg": [0, 22.5, 120], "filters": [{"name": "clear", "slot": 4}]},
        {"scenes": ["ガラス [1] #", {"name": "b", "tags": ['say "b"']}]},
    ],
)
def test_a_saved_plan_loads_unchanged_and_is_not_overwritten(tmp_path, values):
    plan = Plan.of(values)
    plan.save(tmp_path / "p.toml")
    assert Plan.load(tmp_path / "p.toml") == plan
    with pytest.raises(PolarlabError, match="already exists"):
        plan.save(tmp_path / "p.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"frame = 3", "'frame' is not a key of a plan. Did you mean frames"),
        (b"frames = 0", "frames: .*greater than or equal to 1"),
        (b"frames = true", "frames: .*integer"),
        (b"settle_s = nan", "settle_s: "),
        (b"settle_s = 0,5", "line 1.*decimals with a point"),
        (b"version = 3\nnew = 1", "version 3. Update"),
        (b"hdr = true", "hdr: .*cannot hold a bracket"),
        (b'kind = "hdr"\nexposure_s = 0.1', "exposure_s: .*bracket_s"),
        (b'kind = "hdr"\nbracket_s = [0.1]', "bracket_s: .*two or more"),
        (b'kind = "stokes"\nbracket_s = [0.1, 1]', "bracket_s: .*hdr = true"),
        (b'kind = "stokes"\ndark_slot = 4', 'dark_slot: .*camera = "mono"'),
        (b'kind = "stokes"\nangles_deg = [0, 30, 60, 180]', "angles_deg: .*4 different"),
        (b'kind = "stokes"\ncamera = "mono"\ncalibrate = false', "calibrate: .*give retardance_deg"),
        (b'kind = "stokes"\nretardance_deg = [80, 90]', "retardance_deg: .*one each"),
        (b'kind = "mueller"\npositions = 8', "positions: .*need 16"),
        (b'kind = "mueller"\nscenes = ["Air"]', "scenes: 'air' is the name of the calibration"),
        (b"angles_deg = [0, 90, 180]", "angles_deg: .*three different"),
        (b"angles_deg = [0, 45, 90, 45.0]", "angles_deg: '45' is given twice"),
        (b"scenes = 1000000000000", "scenes: .*1 to 2000"),
        (b'scenes = ["Cup", "cup"]', "scenes: 'cup' is given twice"),
        (b'tags = "train"', "tags: .*square brackets"),
        (b"dark_slot = 2", "dark_slot: Slot 2 holds a filter"),
        (b'kind = "mosaic"\nsettle_s = 1', "settle_s: .*no motors"),
        (b'[[filters]]\nname = "R"\nslot = 1\nframes = 2', r"filters, entry 1, frames: .*Move it above"),
        ('tags = ["grün"]'.encode("cp1252"), "UTF-8"),
        (b"", "no settings"),
        (b'frames = "8"', "frames: .*whole number without quotes"),
        ("frames =\xa08".encode(), "line 1.*ordinary space"),
        (b"```toml\nframes = 8\n```", "line 1.*backticks"),
        (rb'tags = ["C:\Users"]', "line 1.*single quotes"),
    ],
)
def test_errors_name_the_key_and_the_fix(tmp_path, text, message):
    (tmp_path / "p").write_bytes(text)
    with pytest.raises(InputError, match=message) as error:
        Plan.load(tmp_path / "p")
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "name", ["", "..", "../a", "a\\b", "C:a", ".a", "a.", "a ", "NUL", "com1.x", "a\n", "Dataset.json", "a" * 61]
)
def test_names_that_make_no_portable_folder_are_refused(name):
    with pytest.raises(InputError, match="scenes, entry 1, name"):
        Plan.of({"scenes": [name]})


def test_a_plan_is_stored_as_the_oldest_version_that_holds_it():
    assert Plan.of({"version": 2}).model_dump().keys().isdisjoint({"hdr", "camera"})
    assert Plan.of({"version": 2}).version == 1
    assert Plan.of({"version": 1, "kind": "mueller"}).version == 2
    assert Plan.of({"kind": "mosaic", "hdr": True}) == Plan.of({"kind": "hdr"})
    assert Plan.of({"kind": "hdr"}).changed(kind="mosaic") == Plan.of({"kind": "mosaic"})


def test_filters_are_held_in_rgb_order():
    plan = Plan.of({"filters": [{"name": name, "slot": slot} for slot, name in enumerate("BGR", 1)]})
    assert [(item.name, item.slot) for item in plan.filters] == [("R", 3), ("G", 2), ("B", 1)]


def test_changing_the_count_keeps_names_distinct():
    plan = Plan.of({"scenes": ["a", "Scene-003"]})
    assert plan.with_scene_count(4).scene_names == ("a", "Scene-003", "scene-004", "scene-005")
    assert plan.with_scene_count(1).scene_names == ("a",)
