from pathlib import Path

from quietside.indicators.catalogue import DWELLING_NAMES, HOURLY_NAMES

NAMES = HOURLY_NAMES + DWELLING_NAMES


def test_names_are_unique():
    assert len(set(NAMES)) == len(NAMES)


def test_the_reference_page_names_every_indicator():
    page = (Path(__file__).parents[2] / "docs" / "indicators.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"`{name}`" not in page] == []
