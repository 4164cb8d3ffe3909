import numpy as np
import pytest
from scipy import optimize, special, stats

from corestack_cli.methods.balance import Balance, _chi_squared_limit

BEFORE = np.array([0.6, 0.3, 0.1])


def posteriors(shares, rows, seed):
    """Exact for the classes' old balance, of rows drawn with these shares."""
    rng = np.random.default_rng(seed)
    features = 2 * np.eye(3)[rng.choice(3, rows, p=shares)] + rng.normal(size=(rows, 3))
    return special.softmax(2 * features + np.log(BEFORE), axis=1)


def test_the_new_shares_maximise_the_penalised_likelihood():
    predicted = posteriors([0.1, 0.3, 0.6], 500, seed=0)

    def loss(logits):
        shares = special.softmax(logits)
        return -np.log(predicted @ (shares / BEFORE)).sum() - 3 * BEFORE @ np.log(shares)

    best = special.softmax(optimize.minimize(loss, np.zeros(3)).x)
    assert Balance(BEFORE[None], 1e4).changed_to(predicted[:, None], 500)[0] == pytest.approx(best, abs=2e-3)


def test_batches_of_the_old_balance_are_seldom_called_changed():
    balance = Balance(BEFORE[None], 1e4)
    alarms = [
        balance.changed_to(posteriors(BEFORE, 200, seed)[:, None], 200) is not None for seed in range(200)
    ]
    assert sum(alarms) <= 6


@pytest.mark.parametrize("freedom", [1, 9, 999])
def test_the_limit_is_that_of_chi_squared(freedom):
    assert _chi_squared_limit(freedom) == pytest.approx(stats.chi2.ppf(0.999, freedom), rel=0.04)
