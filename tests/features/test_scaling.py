import numpy as np

from newsjax.common.features.scaling import fit_scaling, scale

RNG = np.random.default_rng(0)
SEEN = np.column_stack(
    [RNG.normal(3, 2, 5000), RNG.lognormal(0, 1.5, 5000), RNG.random(5000) < 0.03, np.full(5000, 7)]
).astype(np.float32)
SCALING = fit_scaling(SEEN)


def scaled(signals):
    scale(copy := np.array(signals, np.float32), SCALING)
    return copy


def test_each_signal_follows_its_curve_and_is_flat_beyond_what_was_seen():
    asked = np.vstack([SEEN[:500], RNG.normal(0, 300, (500, 4))]).astype(np.float32)
    expected = [np.interp(asked[:, one], *SCALING[..., one]) for one in range(4)]
    np.testing.assert_allclose(scaled(asked).T, expected, atol=1e-4)


def test_curves_keep_the_order_and_bring_any_signal_to_about_unit_size():
    found = scaled(np.sort(SEEN, 0))
    assert (np.diff(found, axis=0) >= 0).all()
    np.testing.assert_allclose(np.median(found, 0), 0, atol=1e-3)
    assert (found[:, :3].std(0) > 0.3).all() and (found.std(0) < 1.1).all()


def test_a_signal_that_never_varied_stays_silent():
    assert not scaled([[0, 0, 0, 7], [0, 0, 0, -2]])[:, 3].any()
