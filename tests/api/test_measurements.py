import gzip

import pandas as pd
import pytest

LOG = pd.DataFrame({"time": pd.date_range("2024-05-06 08:00", periods=1800, freq="s"), "laeq": 61.5}).to_csv(
    index=False
)


def post(service, name="log.csv", content=LOG, **fields):
    return service.http.post("/v1/measurements", files={"file": (name, content)}, data=fields)


def test_a_log_is_measured_set_beside_the_model_and_not_kept(service, kotka_homes):
    place = kotka_homes.loc[0, ["lat", "lon"]].to_dict()
    answer = post(service, "log.csv.gz", gzip.compress(LOG.encode()), facade="most", **place).json()
    assert [(one["start"], one["la50"], one["n"]) for one in answer["epochs"]] == [
        ("2024-05-06T08:00:00", 61.5, None),
        ("2024-05-06T08:15:00", 61.5, None),
    ]
    assert (
        answer["hours"][8]["et60"] == 3600 and answer["units"]["et60"] == "s/h" and answer["sites"][0]["lden"] is None
    )
    lden = next(row for row in answer["compared"] if row["indicator"] == "lden")
    modelled = service.http.get("/v1/exposure", params=place).json()["properties"]["lden_most"]
    assert lden["modelled"] == pytest.approx(modelled, abs=0.006)
    assert not list(service.data_dir.glob("log-*"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"content": "a,b\n1,2\n"}, "needs a header"),
        ({"name": "log"}, "suffix"),
        ({"lat": 60.17}, "both lat and lon"),
        ({"timezone": "../etc"}, "time zone"),
        ({"time_zone": "UTC"}, "time_zone"),
    ],
)
def test_a_bad_log_is_a_problem_with_its_cause(service, arguments, cause):
    answer = post(service, **arguments)
    assert answer.status_code == 422 and cause in answer.json()["detail"]
