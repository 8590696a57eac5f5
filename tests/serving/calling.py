"""A service in this process, called through its app with no socket."""

import contextlib

import numpy as np
import polars as pl
from fastapi.testclient import TestClient

import newsjax
from newsjax.common.serving.app import make_app
from newsjax.common.serving.server import open_service


class Caller(TestClient):
    def ask(self, path, body):
        response = self.post(path, json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def ids(self, path, **body):
        return [item["article_id"] for item in self.ask(path, body)["items"]]

    def scores(self, user, ids, at=None):
        context = {"device": "phone"} if "context.device" in self.service.live.clock.log.fields else None
        items = self.ask("/rank", {"user": user, "article_ids": ids, "at": at, "context": context})["items"]
        by_id = {item["article_id"]: item["score"] for item in items}
        return np.array([by_id[one] for one in ids])


@contextlib.contextmanager
def calling(workdir, journal, token="", **options):
    with (
        open_service(workdir, journal, **options) as service,
        Caller(make_app(service, token), "http://localhost") as caller,
    ):
        caller.service = service
        yield caller


def predicted(workdir, journal, users, ids, at, **options):
    """[users, ids], from a fresh read of the log and the journal."""
    rows = [(number, user, at, one) for number, user in enumerate(users) for one in ids]
    requests = pl.DataFrame(rows, ["impression_id", "user_id", "timestamp", "article_id"], orient="row")
    requests = requests.with_columns(device=pl.lit("phone"))
    scores = newsjax.open_run(workdir, journal=journal, **options).score(requests)["score"]
    return scores.to_numpy().reshape(len(users), -1)
