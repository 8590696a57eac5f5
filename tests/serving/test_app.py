"""The service's HTTP side: what it refuses, whom it admits, and what it says of itself."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

import newsjax
from newsjax.common.errors import UserError
from tests import jobs
from tests.serving.calling import calling

AT, TOKEN = "2025-03-16T00:00:00Z", "a-token-for-the-tests"
GOOD = {"user_id": "u", "article_id": "A0001", "timestamp": AT}


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    return tmp_path_factory.mktemp("journal")


@pytest.fixture(scope="module")
def caller(past, journal):
    with calling(past.run("dfm", data__univalent=("device",)), journal) as caller:
        yield caller


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/events", b"[{", 400, "not JSON"),
        ("/events", b'[{"user_id": "\\ud800"}]', 400, "not JSON"),
        ("/events", b'[{"user_id": "\xff"}]', 400, "not JSON"),
        ("/events", b'[{"a":' + b"[" * 200_000, 400, "not JSON"),
        ("/events", b" " * 5_000_000, 413, "limit"),
        ("/events", [GOOD] * 10_001, 422, "length <= 10000"),
        ("/events", GOOD, 422, "Expected `array`"),
        ("/events", [{"user": "u", "article_id": "a", "timestamp": AT}], 422, "no column 'user_id'"),
        ("/events", [GOOD, GOOD | {"timestamp": "soon"}], 422, "row 2: timestamp 'soon'"),
        ("/events", [GOOD, GOOD | {"timestamp": None}], 422, "row 2: timestamp is empty"),
        ("/events", [GOOD | {"timestamp": "2099-01-01T00:00:00Z"}], 422, "ahead"),
        ("/events", [GOOD | {"timestamp": "2005-01-01T00:00:00Z"}], 422, "before the log"),
        ("/events", [GOOD | {"article_id": ""}], 422, "needs an article or a text"),
        ("/events", [GOOD | {"article_id": None, "text": "storm"}], 422, "needs a channel"),
        ("/events", [GOOD | {"channel": "shown_on"}], 422, "kept"),
        ("/events", [GOOD | {"channel": f"c{number}"} for number in range(50)], 422, "50 channels"),
        ("/recommend", {"at": AT, "per_category": 10**18}, 422, "a million"),
        ("/events", [GOOD | {"clicked": "perhaps"}], 422, "neither 1 nor 0"),
        ("/events", [GOOD | {"read_seconds": -1}], 422, "negative"),
        ("/events", [GOOD | {"clicked": 0, "article_id": one, "device": one} for one in "ab"], 422, "several values"),
        ("/events", [GOOD | {f"c{number}": 1 for number in range(300)}], 422, "200 columns"),
        ("/articles", [{"article_id": "new"}, {"title": "No id"}], 422, "row 2: article_id is empty"),
        ("/articles", [{"article_id": "new", "published_at": "03/04/2024"}], 422, "published_at"),
        ("/recommend", {"k": 0}, 422, "$.k"),
        ("/recommend", {"k": 10**6}, 422, "<= 200"),
        ("/recommend", {"usr": "u"}, 422, "unknown field `usr`"),
        ("/recommend", {"at": "yesterday"}, 422, "at='yesterday'"),
        ("/recommend", {"at": AT, "max_age": "48"}, 422, "as in 48h"),
        ("/recommend", {"at": AT, "diversity": 2}, 422, "from 0 to 1"),
        ("/recommend", {"at": AT, "without": {"paywal": "1"}}, 422, "`paywal`"),
        ("/recommend", {"at": AT, "history": ["nothing"]}, 422, "`nothing`"),
        ("/recommend", {"at": AT, "history": [], "user": "u"}, 422, "not both"),
        ("/recommend", {"at": AT, "context": {"devise": "phone"}}, 422, "`devise`"),
        ("/rank", {"article_ids": []}, 422, "article_ids"),
        ("/rank", {"article_ids": ["a"] * 2001}, 422, "2000"),
        ("/related", {"at": AT, "article_id": "nothing"}, 422, "`nothing`"),
    ],
    ids=lambda value: "body" if isinstance(value, bytes) else None,
)
def test_bad_input_is_refused_with_its_cause_and_changes_nothing(caller, journal, path, body, status, cause):
    ledger, files = caller.service.live.clock.ledger, jobs.files(journal)
    before = len(ledger.items), len(ledger.user_ids), ledger.observed
    response = caller.post(path, **{"content" if isinstance(body, bytes) else "json": body})
    assert (response.status_code, cause in response.json()["error"]) == (status, True), response.text
    assert jobs.files(journal) == files and (len(ledger.items), len(ledger.user_ids), ledger.observed) == before


def test_a_body_without_a_stated_length_has_the_same_limit(caller):
    assert caller.post("/events", content=(b" " * 10**6 for _ in range(5))).status_code == 413


@pytest.mark.parametrize("headers", [{"Host": "news.example"}, {"Origin": "https://news.example"}, {"Origin": "null"}])
def test_without_a_token_a_browser_s_other_pages_are_kept_out(caller, headers):
    assert caller.post("/events", json=[], headers=headers).status_code == 403
    assert caller.post("/events", json=[], headers={"Origin": "http://localhost"}).status_code == 200


def test_with_a_token_all_that_holds_data_needs_it(past, tmp_path):
    with calling(past.run("baselines/trending"), tmp_path, TOKEN) as caller:
        paths = [(method, path) for path, one in caller.get("/openapi.json").json()["paths"].items() for method in one]
        for wrong in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": TOKEN}):
            admitted = [
                path for method, path in paths if caller.request(method, path, headers=wrong).status_code != 401
            ]
            assert admitted == ["/health"] and len(paths) == 8
        assert caller.post("/events", json=[], headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200


@pytest.mark.parametrize(("host", "token"), [("0.0.0.0", ""), ("", ""), ("::", ""), ("127.0.0.1", "short")])
def test_it_refuses_before_it_opens_any_socket(tmp_path, monkeypatch, host, token):
    monkeypatch.setenv("NEWSJAX_TOKEN", token)
    monkeypatch.setattr("socket.socket", lambda *_: pytest.fail("It opened a socket."))
    with pytest.raises(UserError, match="NEWSJAX_TOKEN"):
        newsjax.serve(tmp_path / "run", tmp_path / "journal", host)


def test_its_metrics_are_in_prometheus_format(caller):
    def sample(name, **labels):
        families = text_string_to_metric_families(caller.get("/metrics").text)
        return sum(
            one.value for family in families for one in family.samples if (one.name, one.labels) == (name, labels)
        )

    before = sample("newsjax_requests_total", path="/related", status="200")
    caller.ask("/related", {"article_id": "A0001", "at": AT})
    assert sample("newsjax_requests_total", path="/related", status="200") == before + 1
    assert sample("newsjax_model_info", model=caller.get("/health").json()["model"]) == 1


def test_its_openapi_page_describes_the_bodies(caller):
    page = caller.get("/openapi.json").json()
    name = page["paths"]["/rank"]["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"]
    assert page["components"]["schemas"][name.rpartition("/")[2]]["required"] == ["article_ids"]
    assert "/openapi.json" in caller.get("/docs").text
