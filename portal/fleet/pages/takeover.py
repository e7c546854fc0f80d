"""The takeover page: GET shows how clusters and hosts differ from the rows, and POST takes control of them."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from portal.web.forms import refusals_told
from portal.web.guards import PageRequest, operator_required
from scheduling.operations.takeover import EFFECTS, differences_survey, take_over


@require_http_methods(["GET", "HEAD", "POST"])
@operator_required
def takeover(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        with refusals_told(request):
            take_over(actor=request.user)
            messages.success(request, "This portal is now in control.")
        return redirect("takeover")
    return render(
        request, "operators/takeover.html", {"differences": differences_survey(), "effects": EFFECTS}
    )
