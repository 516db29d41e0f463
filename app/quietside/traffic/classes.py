"""What is assumed about each class of road. A slip road takes the class of the road that it serves."""

import pandas as pd

MAIN = ("motorway", "trunk", "primary", "secondary", "tertiary")
CLASS_OF = {
    **{f"{name}_link": name for name in MAIN},
    "road": "unclassified",
    "busway": "unclassified",
}

CLASSES = pd.DataFrame.from_dict(
    {
        "motorway": (90, 100, 120, 130, 2.5, 5000),
        "trunk": (70, 60, 90, 130, 1.5, 3000),
        "primary": (50, 50, 80, 110, 1, 1500),
        "secondary": (45, 50, 80, 100, 1, 800),
        "tertiary": (40, 50, 70, 80, 1, 400),
        "unclassified": (28, 40, 60, 70, 1, 100),
        "residential": (22, 30, 40, 50, 1, 20),
        "living_street": (10, 15, 15, 30, 1, 0),
        "service": (10, 20, 30, 50, 1, 0),
    },
    orient="index",
    columns=["routing_kmh", "urban_kmh", "rural_kmh", "greatest_kmh", "lanes_each_way", "dwellings_beyond"],
    dtype=float,
)
"""`routing_kmh` only ranks routes. `dwellings_beyond` stands for the places that a road leads to where the map ends."""


def assumed(links: pd.DataFrame, column: str) -> pd.Series:
    """A column of `CLASSES`, for each link."""
    return links.road_class.map(CLASSES[column]).astype(float)
