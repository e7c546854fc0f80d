"""The report of cost, use and waste, and saved reports."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import IO, TYPE_CHECKING, Any, TypedDict, Unpack

from berth_client.errors import BerthError
from berth_client.models import Costs, SavedReport

if TYPE_CHECKING:
    from berth_client.transport import Transport


class Question(TypedDict, total=False):
    by: str | None  # such as `user`, or `project,tag:grant`
    owner: str | None  # an organisation, or a project with those below it
    where: Sequence[str]  # such as `user=ann`
    sort: str | None


def _query(
    period: str | None, first: date | str | None, last: date | str | None, asked: Question
) -> dict[str, Any]:
    days = {"from": first and str(first), "to": last and str(last)}
    return {"period": period, **days, **asked, "where": list(asked.get("where", ())) or None}


class Reports:
    _portal: "Transport"

    def costs(
        self,
        period: str | None = None,
        *,
        first: date | str | None = None,
        last: date | str | None = None,
        **asked: Unpack[Question],
    ) -> Costs:
        """For a period such as `2027-03` or `last-week`, or from a first day to a last. By default, this month."""
        return Costs.read(self._portal.json("GET", "costs/", query=_query(period, first, last, asked)))

    def export_costs(
        self,
        into: IO[bytes],
        period: str | None = None,
        *,
        first: date | str | None = None,
        last: date | str | None = None,
        **asked: Unpack[Question],
    ) -> None:
        """The same, as CSV."""
        self._portal.download("costs/report.csv", _query(period, first, last, asked), into)

    def reports(self) -> Iterator[SavedReport]:
        return map(SavedReport.read, self._portal.pages("reports/", {}))

    def report(self, name: str) -> SavedReport:
        for report in self.reports():
            if report.slug == name:
                return report
        raise BerthError("not_found", f"You have no saved report {name[:100]!r}.")

    def save_report(
        self, name: str, period: str | None = None, *, mail: str | None = None, **asked: Unpack[Question]
    ) -> SavedReport:
        """`mail` is `never`, `weekly` or `monthly`. Of one that exists, only what is given changes."""
        given = {"slug": name, "period": period, "mail": mail, **asked}
        body = {key: value for key, value in given.items() if value is not None}
        known = next((report for report in self.reports() if report.slug == name), None)
        if known:
            return SavedReport.read(self._portal.json("PATCH", f"reports/{known.id}/", body, repeatable=True))
        return SavedReport.read(self._portal.json("POST", "reports/", body))

    def delete_report(self, name: str) -> None:
        self._portal.send("DELETE", f"reports/{self.report(name).id}/")
