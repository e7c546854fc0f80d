"""Sends an admin form back as a browser would."""

from html.parser import HTMLParser


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self._select, self._textarea = {}, None, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name, kind = attrs.get("name"), attrs.get("type")
        if tag == "select":
            self._select = name
        elif tag == "textarea":
            self._textarea = name
        elif tag == "option" and "selected" in attrs:
            self.values.setdefault(self._select, []).append(attrs["value"])
        elif (
            tag == "input"
            and name
            and kind != "submit"
            and (kind not in ("checkbox", "radio") or "checked" in attrs)
        ):
            self.values.setdefault(name, []).append(attrs.get("value", "on" if kind == "checkbox" else ""))

    def handle_data(self, data):
        if self._textarea:
            self.values[self._textarea] = [data.removeprefix("\n")]

    def handle_endtag(self, tag):
        self._textarea = None


def submit(client, address, **typed):
    page = client.get(address)
    assert page.status_code == 200, address
    fields = _Fields()
    fields.feed(page.text)
    return client.post(address, fields.values | typed)
