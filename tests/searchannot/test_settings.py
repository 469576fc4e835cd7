import pytest

from searchannot import SettingsError
from searchannot.settings import load_settings, preset_names


def test_every_preset_loads():
    assert {"default", "fast", "li2006"} <= set(preset_names())
    assert {load_settings(name).neighbours.similarity_cutoff for name in preset_names()} == {0.8}


def test_a_file_extends_a_preset(tmp_path):
    (file := tmp_path / "mine.toml").write_text('\ufeffextends = "li2006"\r\n[neighbours]\r\nmost = 50\r\n', "utf-8")
    settings = load_settings(file)
    assert (settings.neighbours.most, settings.encoder.model, settings.index.recall) == (50, "global64", 0.9)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[neighbours]\nmots = 5", "unknown key neighbours.mots. Did you mean most"),
        ("[neighbors]\nmost = 5", "Did you mean neighbours"),
        ("[mining.field_weights]\ntitel = 1", "Did you mean title"),
        ("[index]\nrecall = 1.5", "index.recall = 1.5"),
        ("[mining]\nlanguage = 'klingon'", "expected one of arabic"),
        ("extends = 'fats'", "the presets are"),
        ("[index", "not valid TOML"),
    ],
)
def test_mistakes_are_named(tmp_path, content, message):
    (file := tmp_path / "mine.toml").write_text(content)
    with pytest.raises(SettingsError, match=message):
        load_settings(file)
