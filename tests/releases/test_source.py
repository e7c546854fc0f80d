"""Benchmarks take the release's source from the history."""

import subprocess

import pytest

from benchmarks.release import release_folder
from tests.services.programs import find_program


def test_a_clone_without_the_release_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("BERTH_TOOLS", str(tmp_path / "tools"))
    subprocess.run([find_program("git"), "init", "--quiet", tmp_path / "clone"], check=True)
    with pytest.raises(SystemExit, match="git fetch --unshallow"):
        release_folder(tmp_path / "clone")
    assert not (tmp_path / "tools-releases").exists()
