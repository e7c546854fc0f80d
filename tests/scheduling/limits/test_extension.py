"""The search for the longest extension reads the quotas once."""

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from common.units import WHOLE
from scheduling.limits.allowance import extension_allowed
from scheduling.models import Quota
from tests.builders import settle
from tests.scheduling.limits.shop import HOUR
from tests.scheduling.reservations.holds import at


def test_the_search_makes_no_query_for_each_step(shop):
    Quota.objects.create(organisation=shop.acme, gpus=4 * WHOLE)
    (job,) = settle(shop.order(gpus=4, time_limit_s=HOUR))
    shop.book(at(5), gpus=4)

    def allowed(seconds):
        with CaptureQueriesContext(connection) as queries:
            more_s, reason = extension_allowed(job.placement, timezone.now(), seconds)
        return more_s, reason and reason["code"], len(queries)

    allowed(HOUR)  # which loads what the run points to
    *fitting, queries = allowed(HOUR)
    assert fitting == [HOUR, None]
    assert allowed(1000 * HOUR) == (4 * HOUR, "quota", queries)
