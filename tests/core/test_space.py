import numpy as np
import pytest
from pyproj import Geod
from scipy.spatial.distance import cdist, pdist

from deep_gnnwr.core.data.routes import Routes
from deep_gnnwr.core.data.space import Space
from deep_gnnwr.core.data.table import Context
from deep_gnnwr.core.numerics.neighbours import Search, sites_of


@pytest.mark.parametrize(
    ("centre", "size"), [((5, 52), 0.1), ((180, -17), 2), ((0, 89), 1), ((0, 0), 70)]
)
def test_distances_on_the_earth_are_true(centre, size):
    a, b = (
        np.random.default_rng(0).uniform(-size, size, (2, 50, 2))
        * (170 if centre[1] == 89 else 1, 1)
        + centre
    )
    a[:, 0] = (a[:, 0] + 180) % 360 - 180
    space, true = Space.learn(a, Context(geographic=True)), Geod(ellps="WGS84").inv(*a.T, *b.T)[2]
    np.testing.assert_allclose(space.distance(a, b), true, rtol=0.01)
    if space.flat:
        np.testing.assert_allclose(
            np.linalg.norm(space.place(a) - space.place(b), axis=1) * space.unit, true, rtol=2e-3
        )


def test_large_coordinates_lose_no_precision():
    coords = np.random.default_rng(0).random((30, 2)) + (5e5, 9e6)
    space = Space.learn(coords, Context())
    np.testing.assert_allclose(pdist(space.place(coords)) * space.unit, pdist(coords), rtol=1e-9)


def test_routes_follow_a_hairpin_and_join_where_a_line_ends_on_another():
    hairpin, spur, island = (
        np.array([[0, 0], [100, 0], [100, 2], [0, 2.0]]),
        np.array([[50, 0], [50, -30.0]]),
        np.array([[0, 5], [9, 5.0]]),
    )
    start, across, tip, apart = Routes.learn([hairpin, spur, island]).embed(
        np.array([[0, 0], [0, 2], [50, -30], [0, 5.0]])
    )
    assert np.linalg.norm(start - across) == pytest.approx(202, rel=0.15)
    assert np.linalg.norm(start - tip) == pytest.approx(80, rel=0.3)
    assert np.linalg.norm(across - apart) > 150


def test_a_kernel_on_a_street_grid_stays_valid():
    """On loops, a Gaussian kernel of shortest-path distance has negative eigenvalues."""
    streets = [
        np.column_stack([np.arange(6.0), np.full(6, n)])[:, ::way]
        for n in range(6)
        for way in (1, -1)
    ]
    place = Routes.learn(streets).embed(np.random.default_rng(0).uniform(0, 5, (150, 2)))
    assert np.linalg.eigvalsh(np.exp(-(cdist(place, place) ** 2) / 9)).min() > -1e-9


@pytest.mark.parametrize("seed", range(5))
def test_a_search_matches_brute_force_and_skips_the_own_site(seed):
    rng = np.random.default_rng(seed)
    positions = rng.random((25, 2)).repeat(rng.integers(1, 30, 25), 0)
    site = sites_of(positions)
    distance, index = Search(positions, site).nearest(positions, 10, site)
    expected = np.sort(np.where(site[:, None] == site, np.inf, cdist(positions, positions)), 1)[
        :, :10
    ]
    np.testing.assert_allclose(distance, expected)
    assert (site[index] != site[:, None]).all()
