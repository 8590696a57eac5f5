import newsjax
from tests import jobs


def test_it_trains_without_signals_and_another_run_starts_from_that(site, tmp_path):
    bare = {"model__without": ("candidate.signals",)}
    first = jobs.train(site, tmp_path / "first", "fusion", **bare)["workdir"]
    second = jobs.train(site, tmp_path / "second", "fusion", init_from=first, **bare)["workdir"]
    assert newsjax.open_run(second).record.encoding.scaling is None


def test_signals_are_scaled_for_the_lists_that_it_trains_on(site, tmp_path):
    workdir = jobs.train(site, tmp_path / "run", "fusion", eval__negatives="live")["workdir"]
    record = newsjax.open_run(workdir).record
    knots = record.encoding.scaling[0, :, record.schema.signals.index("request.size")]
    assert knots[0] < knots[-1]
