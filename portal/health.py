from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse

from accounts.models import Organisation


def healthz(request: HttpRequest) -> JsonResponse:
    try:
        Organisation.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "the database does not answer"}, status=503)
    return JsonResponse({"status": "ok"})
