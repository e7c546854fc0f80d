import re

from tests.services.programs import CHECKOUT

READING = re.compile(r"""(?:env(?:\.\w+)?|environ\.get|getenv)\(\s*["'](BERTH_\w+|\w+_URL)""")


def test_the_manual_lists_the_variables_that_are_read_and_no_others():
    packages = ("accounts", "agent", "billing", "catalogue", "client", "portal", "scheduling")
    sources = [path for package in packages for path in (CHECKOUT / package).rglob("*.py")]
    read = {name for path in sources for name in READING.findall(path.read_text())}
    manual = (CHECKOUT / "docs/deployment/settings.md").read_text()
    assert read == set(re.findall(r"`(BERTH_\w+|\w+_URL)`", manual))
