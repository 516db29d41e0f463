import gc

import pandas as pd
import pytest

DAMAGES = {
    "whole": lambda content: content,
    "empty": lambda content: b"",
    "cut short": lambda content: content[:-100],
    "a byte changed": lambda content: content[:-100] + bytes([content[-100] ^ 1]) + content[-99:],
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_stored_scene_gives_what_a_new_one_does_or_is_built_again(street, estimate, tmp_path, damage):
    street.way((-800, -60), (800, -60), railway="rail", embankment="yes")
    first = estimate(street, (0, 15), data_dir=tmp_path / "own")
    (stored,) = (tmp_path / "own" / "cache" / "scenes").iterdir()
    stored.write_bytes(written := DAMAGES[damage](stored.read_bytes()))
    inode = stored.stat().st_ino
    pd.testing.assert_frame_equal(estimate(street, (0, 15), data_dir=tmp_path / "own"), first)
    assert first.lden_rail[0] > 40
    assert (stored.stat().st_ino == inode and stored.read_bytes() == written) == (damage == "whole")


def test_a_users_process_gets_its_own_settings_back(street, estimate):
    before = gc.get_threshold()
    estimate(street, (0, 15))
    assert gc.get_threshold() == before
