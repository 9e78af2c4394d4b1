import hashlib
import json
import os
import random

import pytest

from grod.errors import InputError
from grod.storage.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    is_grod_folder,
    read_manifest,
    write_manifest,
)
from tests.disk.atomic_writer import fill

CONTENT = {"format_version": FORMAT_VERSION, "kind": "model", "version": 1}


@pytest.fixture
def model(tmp_path):
    fill(tmp_path / "model", 1)
    return tmp_path / "model"


def edit_manifest(folder, *, fix_checksum=False, **changes):
    manifest = json.loads((folder / MANIFEST).read_text()) | changes
    if fix_checksum:
        del manifest["checksum"]
        body = json.dumps(manifest, sort_keys=True).encode()
        manifest["checksum"] = hashlib.sha256(body).hexdigest()
    (folder / MANIFEST).write_text(json.dumps(manifest))


def test_content_comes_back_and_files_have_standard_checksums(model):
    content = {"labels": ["café", "返金"], "sizes": {"10": 1, "9": 0.1 + 0.2}, "none": None}
    write_manifest(model, "export", content)
    assert read_manifest(model) == {"format_version": FORMAT_VERSION, "kind": "export", **content}
    assert json.loads((model / MANIFEST).read_text())["files"] == {
        "encoder/model.safetensors": hashlib.sha256(b"weights 1").hexdigest(),
        "head.safetensors": hashlib.sha256(b"head 1").hexdigest(),
    }


@pytest.mark.parametrize("content", [{"files": []}, {"threshold": float("nan")}])
def test_content_that_would_not_come_back_is_refused(model, content):
    with pytest.raises(ValueError):
        write_manifest(model, "model", content)


def test_other_folders_are_told_apart(model, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_manifest(tmp_path / "absent")
    (model / "encoder" / MANIFEST).write_text('{"accuracy": 1}')
    for path in (tmp_path, model / "README.md", model / "encoder"):
        assert not is_grod_folder(path)
        with pytest.raises(InputError, match="not a grod model"):
            read_manifest(path)
    assert is_grod_folder(model)


def test_a_newer_format_is_named_before_any_damage(model):
    edit_manifest(model, format_version=99, files="different now")
    with pytest.raises(InputError, match=r"newer format \(version 99\)"):
        read_manifest(model)


@pytest.mark.parametrize("name", [MANIFEST, "head.safetensors", "encoder/model.safetensors"])
@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 3)])
def test_a_missing_or_truncated_file_is_named(model, name, damage):
    damage(model / name)
    with pytest.raises(InputError, match=name):
        read_manifest(model)


def test_no_changed_byte_of_the_manifest_is_misread(model):
    original = (model / MANIFEST).read_bytes()
    rng = random.Random(0)
    for position, byte in enumerate(original):
        changed = rng.choice([other for other in b'0a"{[,\xff' if other != byte])
        (model / MANIFEST).write_bytes(
            original[:position] + bytes([changed]) + original[position + 1 :]
        )
        with pytest.raises(InputError):
            read_manifest(model)


@pytest.mark.parametrize("name", ["../outside", "encoder/../../outside", "..\\outside", "C:x", ""])
def test_a_listed_name_cannot_leave_the_folder(model, name):
    outside = model.with_name("outside")
    outside.write_bytes(b"x")
    files = {name or str(outside): hashlib.sha256(b"x").hexdigest()}
    edit_manifest(model, fix_checksum=True, files=files)
    with pytest.raises(InputError, match="outside the folder"):
        read_manifest(model)


def test_an_added_file_in_a_subfolder_is_named(model):
    (model / "encoder" / "adapter_config.json").write_text("{}")
    with pytest.raises(InputError, match=r"adapter_config\.json is not part of the model"):
        read_manifest(model)


def test_harmless_changes_are_accepted(model):
    (model / ".git").mkdir()
    for name in ("README.md", "notes.txt", ".git/HEAD", "encoder/.DS_Store", "encoder/Thumbs.db"):
        (model / name).write_text("anything")
    (model / MANIFEST).write_bytes((model / MANIFEST).read_bytes().replace(b"\n", b"\r\n"))
    assert read_manifest(model) == CONTENT


def test_files_may_be_symlinks_as_in_the_hub_cache(model, tmp_path):
    for number, path in enumerate([path for path in model.rglob("*") if path.is_file()]):
        path.symlink_to(path.rename(tmp_path / f"blob{number}"))
    assert read_manifest(model) == CONTENT
