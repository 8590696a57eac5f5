from newsjax.common.training.progress import Progress


def test_the_best_step_is_the_earliest_of_equals_or_else_the_latest():
    assert Progress(30, validations=[[10, 0.5], [20, 0.7], [30, 0.7]]).best_step() == 20
    assert Progress(7).best_step() == 7


def test_patience_counts_validations_since_the_best():
    progress = Progress(40, validations=[[10, 0.5], [20, 0.7], [30, 0.6], [40, 0.7]])
    assert [progress.out_of_patience(10, patience) for patience in (0, 2, 3)] == [False, True, False]


def test_a_closing_validation_picks_the_result_but_does_not_carry_on():
    progress = Progress(25, validations=[[10, 0.7], [20, 0.6], [25, 0.8]])
    assert (progress.best_step(), progress.best_step(10), progress.out_of_patience(10, 2)) == (25, 10, False)
    progress.forget_closing_validation(10)
    assert progress.best_step() == 10
