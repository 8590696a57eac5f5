import pytest

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.experiments.experiment import Times
from newsjax.common.experiments.tuning import points

DAN = newsjax.load_config("dan")


def test_the_first_point_is_the_row_itself_and_is_not_tried_twice():
    assert points({"train.learning_rate": (Times(1), Times(3))}, DAN, 5) == [{}, {"train.learning_rate": 0.003}]
    assert points({}, DAN, 5) == [{}]


def test_a_large_budget_tries_each_point_once():
    found = points({"model.dim": (1, 2, 3), "model.title_stride": ([3, 3], (3, 3), (4, 4))}, DAN, 100)
    expected = {(dim, (stride, stride)) for dim in (1, 2, 3) for stride in (3, 4)}
    assert sorted(tuple(point.values()) for point in found[1:]) == sorted(expected)


def test_a_huge_grid_is_sampled_and_a_larger_budget_keeps_the_earlier_points():
    keys = ("dim", "type_dim", "news_dim", "filters", "sequence_filters")
    grid = {f"model.{key}": range(1000, 11_000) for key in keys}  # 10^20 points
    few, many = points(grid, DAN, 4), points(grid, DAN, 50)
    assert (len(many), many[:4]) == (50, few)
    assert all(len({point[key] for point in many[1:]}) > 40 for key in grid)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"model.dimm": (1,)}, "Did you mean `model.dim`"),
        ({"eval.negatives_per_click": (1, 2)}, "cannot be tuned"),
        ({"data.min_history": (1, 2)}, "cannot be tuned"),
        ({"model.mapping": (Times(2),)}, "no number"),
    ],
)
def test_a_bad_grid_is_refused(grid, message):
    with pytest.raises(UserError, match=message):
        points(grid, DAN, 2)
