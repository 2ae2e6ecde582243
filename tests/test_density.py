import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gaussian_kde

from cdcl_bench import InputError
from cdcl_bench.splits.density import density


@given(st.integers(0, 10**6), st.integers(4, 400), st.sampled_from([1, 2]), st.sampled_from([1, 0.05, 1e-3]))
def test_equals_scipy_also_on_thin_clouds(seed, count, dimensions, thinness):
    points = np.random.default_rng(seed).beta(0.5, 2, (count, 2)) @ np.array([[1, 1], [0, thinness]])
    points = points[:, :dimensions]
    np.testing.assert_allclose(density(points), gaussian_kde(points.T)(points.T), rtol=1e-9)


def test_far_outlier_and_other_points():
    rng = np.random.default_rng(0)
    points, at = np.vstack([rng.normal(0.1, 0.001, (3000, 2)), [[0.9, 1.0]]]), rng.normal(0.1, 0.001, (50, 2))
    np.testing.assert_allclose(density(points), gaussian_kde(points.T)(points.T), rtol=1e-9)
    np.testing.assert_allclose(density(points, at), gaussian_kde(points.T)(at.T), rtol=1e-8)


@pytest.mark.parametrize("points", [np.ones((20, 2)), np.linspace([0, 0.1], [0.9, 1], 20)])
def test_points_without_area_are_refused(points):
    with pytest.raises(InputError, match="no density"):
        density(points)
