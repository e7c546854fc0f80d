from pathlib import Path

import pytest

from portal.estate.apply import estate_apply

EXAMPLE = Path(__file__).resolve().parents[3] / "docs" / "estate.example.yaml"


@pytest.fixture
def example():
    return EXAMPLE.read_text()


@pytest.fixture
def apply(db, tmp_path):
    """Applies text or bytes as a file in `tmp_path`, and returns the lines that would be printed."""

    def run(content, **options):
        content = content.encode() if isinstance(content, str) else content
        done = estate_apply(actor="test", content=content, **{"folder": tmp_path, **options})
        return [str(change) for change in done.changes]

    return run
