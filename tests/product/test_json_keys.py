import json
import re
import shutil

import pytest

from grod.cli.json_keys import JSON_KEYS
from tests import tiny


@pytest.mark.parametrize(
    "command",
    [
        "evaluate model traffic.csv --unknown-label other",
        "calibrate model traffic.csv --unknown-label other --max-error 0.9",
        "audit model",
        "discover model traffic.csv",
        "diff model model traffic.csv --unknown-label other",
    ],
)
def test_the_help_names_every_key_that_is_printed(
    command, text_model, tmp_path, monkeypatch, grod_cli
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(text_model, "model")
    texts, labels = tiny.texts(seed=1)
    tiny.write_csv(tmp_path / "traffic.csv", [*texts, "sing a song"], [*labels, "other"])
    name, *arguments = command.split()
    result = grod_cli(name, *arguments, "--json")
    assert result.status == 0, result.err
    described = {key.split(".")[0] for keys in JSON_KEYS[name] for key in keys.split(", ")}
    assert json.loads(result.out).keys() <= described
    assert described <= set(re.findall(r"\w+", grod_cli(name, "--help").out))
