import numpy as np
import pytest

from quietside.planning.barrier import contrasts, network_effects, regression_effects

TABLE_12 = contrasts(np.array([3.0, 5, 3, 5]), np.array([0.02, 0.02, 0.45, 0.45]))
TRANSMISSION_LOSS = np.array([6.0, 3, 12, 9])


def test_the_papers_coefficients_for_transmission_loss():
    assert regression_effects(TABLE_12, TRANSMISSION_LOSS) == pytest.approx([-1.5, 3, 0], abs=1e-9)


def test_the_shadow_areas_of_the_papers_table():
    areas_m2 = np.array([76_551.0, 67_063, 76_976, 66_920])
    assert regression_effects(TABLE_12, areas_m2) == pytest.approx([-4886, 70.5, -142])


def test_the_networks_agree_with_the_paper_on_the_z_scale():
    effects = network_effects(TABLE_12, TRANSMISSION_LOSS)
    assert (effects - effects.mean()) / effects.std(ddof=1) == pytest.approx([-0.87, 1.09, -0.21], abs=0.1)


def test_a_factor_with_one_level_has_no_effect():
    terms, response = contrasts(np.array([2.0, 4, 6]), np.full(3, 0.1)), np.array([1.0, 2, 3])
    assert regression_effects(terms, response) == pytest.approx([1, 0, 0])
    assert network_effects(terms, response)[1:].tolist() == [0, 0]
