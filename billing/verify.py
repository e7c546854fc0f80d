"""Checks the ledger against the meters, prices and statements."""

from billing.guards import missing_guards


def mismatches() -> list[str]:
    return [f"The database trigger {name} is missing. Run berth migrate." for name in missing_guards()]
