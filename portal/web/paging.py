"""Pagination for pages."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest


def paginate(request: HttpRequest, rows: Any, size: int = 50, *, count: int | None = None) -> Page[Any]:
    """The page for `partials/pagination.html`. A `count` that is known saves a query."""
    paginator = Paginator(rows, size)
    if count is not None:
        vars(paginator)["count"] = count
    return paginator.get_page(request.GET.get("page"))
