import numpy as np
import pytest

from dht4rec.model.arrays import all_true, any_true, stable_order


@pytest.mark.parametrize("values", [[0, 1, 2], [-(2**31), -1, 0, 2**31 - 1]])
@pytest.mark.parametrize("size", [0, 1, 1000])
def test_the_order_is_that_of_a_stable_sort(values, size):
    keys = np.random.default_rng(0).choice(values, size)
    assert stable_order(keys).tolist() == keys.argsort(kind="stable").tolist()


@pytest.mark.parametrize("values", [[], [False], [True], [False, True, False], [True, True, False]])
def test_any_and_all_are_numpys(values):
    for mask in (np.array(values, np.bool_), np.array(values, np.bool_)[::2]):
        assert (any_true(mask), all_true(mask)) == (mask.any(), mask.all())
