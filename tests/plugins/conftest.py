from dataclasses import replace

import pytest

from bridge.http import Http


@pytest.fixture(autouse=True)
def unpaced(monkeypatch):
    """The free plans' rates would only slow these tests. test_http.py covers pacing."""
    request = Http.request

    def hurried(self, source, *args, **options):
        return request(self, replace(source, per_second=1000), *args, **options)

    monkeypatch.setattr(Http, "request", hurried)
