from portal.web.navigation import navigation_for
from tests.portal.callers import signed_in


def entries(user, path="/"):
    return {link.label: link for _, links in navigation_for(user, path).sections for link in links}


def test_an_operators_menu_is_short(halls):
    assert len(entries(halls.operator)) <= 14


def test_an_entry_leads_to_the_first_page_that_its_reader_may_see(halls):
    assert entries(halls.finance)["Billing"].url == "/finance/"
    assert entries(halls.vision_dev)["Billing"].url == "/budgets/"
    assert "Fleet" not in entries(halls.vision_dev)


def test_a_page_has_its_siblings_as_tabs_and_what_is_below_it_has_none(halls):
    tabs = navigation_for(halls.vision_dev, "/prices/").tabs
    assert [tab.label for tab in tabs if tab.is_current] == ["Prices"]
    assert "Chargeback" not in [tab.label for tab in tabs]
    assert '<a href="/commitments/">Commitments</a>' in signed_in(halls.vision_dev).get("/prices/").text

    assert navigation_for(halls.operator, "/fleet/quotas/new/").tabs == []
    assert [
        link.label for link in entries(halls.operator, "/fleet/quotas/new/").values() if link.is_current
    ] == ["Queue"]
