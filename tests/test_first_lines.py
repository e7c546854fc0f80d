"""Every source module says what it is for."""

import ast
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent
PACKAGES = "accounts billing catalogue common portal scheduling client/berth_client agent/berth_agent"


def first_line(path):
    return (ast.get_docstring(ast.parse(path.read_text())) or "").partition("\n")[0]


def test_every_module_begins_with_a_sentence():
    files = [path for package in PACKAGES.split() for path in (CHECKOUT / package).rglob("*.py")]
    modules = [path for path in files if path.stat().st_size and path.parent.name != "migrations"]

    assert CHECKOUT / "scheduling/operations/inbox.py" in modules
    assert [str(path) for path in modules if not first_line(path).endswith(".")] == []


def test_the_two_large_packages_keep_their_modules_in_folders():
    loose = {
        name: [path.name for path in (CHECKOUT / name).glob("*.py")] for name in ("portal", "scheduling")
    }
    assert all(0 < len(names) <= 8 for names in loose.values()), loose
