import numpy as np
import pytest

from quietside.support.errors import ModelError
from quietside.traffic.model import daily_flows, load_model, road_kinds


def test_hours_and_categories_add_up_to_the_day():
    daily = daily_flows(np.array([40_000, 50]), np.array([0.15, 0.0]), np.array(["motorway", "residential"]))
    flows = daily[:, None] * road_kinds().hourly_share
    assert flows.sum(axis=(1, 2)) == pytest.approx([40_000, 50], rel=1e-5)
    assert flows[..., 1:].sum(axis=(1, 2)) == pytest.approx([6000, 0], rel=1e-5)


def test_nights_are_quiet_but_never_empty():
    shares = road_kinds().hourly_share
    assert (shares > 0).all()
    assert 0.05 < shares[[23, *range(7)], 0].sum() < 0.15


def test_motorways_have_more_of_the_heaviest_lorries():
    motorway, street = daily_flows([1000, 1000], [0.1, 0.1], ["motorway", "tertiary"])[:, 2]
    assert motorway > street


@pytest.mark.parametrize("text", ['{"format_version": 0}', '{"format_version": 1}', "[]", "{"])
def test_an_unusable_model_file_is_refused(tmp_path, text):
    (path := tmp_path / "traffic.json").write_text(text)
    with pytest.raises(ModelError, match="Reinstall"):
        load_model(path)
