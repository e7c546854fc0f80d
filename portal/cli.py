"""The `berth` command."""

import os
import sys
from importlib.util import find_spec


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
    if find_spec("catalogue.apps") is None:
        sys.exit("Another package called `catalogue` hides Berth's. Give Berth an environment of its own.")
    from django.core.management import execute_from_command_line

    execute_from_command_line(["berth", *sys.argv[1:]])
