import gzip
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from quietside.exposure.options import Conditions
from quietside.indicators.decibels import THIRDS_HZ, to_db
from quietside.measure.indicators import measure_logs
from quietside.measure.logs import table
from quietside.measure.logs.samples import LogOptions
from quietside.measure.spectrum import BANDS_HZ, GAINS, between
from quietside.support.errors import InputError, LimitError
from training.tools.constructed import as_log, passing_traffic
from training.tools.measuring import check_xl2

A_DB = to_db(GAINS["A"][between(25, 12500)])
BANDS = as_log(passing_traffic(1200, np.random.default_rng(0)), start=pd.Timestamp("2024-05-16 23:50"))
PLAIN = pd.DataFrame({"time": BANDS.time, "laeq": BANDS["LZeq 1000 Hz"]})


def stamped(form, log=PLAIN):
    return log.assign(time=log.time.dt.strftime(form))


def test_the_a_weighting_is_that_of_iec_61672():
    published = {10: -70.4, 31.5: -39.4, 100: -19.1, 1000: 0, 2500: 1.3, 10000: -2.5, 20000: -9.3}
    assert to_db(GAINS["A"][np.isin(BANDS_HZ, list(published))]) == pytest.approx(list(published.values()), abs=0.05)


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.to_csv(index=False, sep=";", decimal=","),
        "\ufeffSite: Main St\nDate: 16 May\n\n" + PLAIN.to_csv(index=False, sep="\t") + "\nAverage\t55.0\n",
        stamped("%d.%m.%Y %H:%M:%S"),
        stamped("%m/%d/%y %I:%M:%S %p"),
        stamped("%d-%b-%Y %H.%M.%S"),
        stamped("%Y-%m-%dT%H:%M:%S+02:00"),
        stamped("%d/%m/%Y %H:%M"),
        PLAIN.assign(time=(PLAIN.time - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")),
        pd.DataFrame({"Date": PLAIN.time.dt.date, "Time": PLAIN.time.dt.time, "LAeq,1s [dB]": PLAIN.laeq}),
        PLAIN.assign(time=PLAIN.time + pd.Timedelta("1s")).rename(columns={"time": "End time", "laeq": "Leq (dBA)"}),
        PLAIN.assign(laeq=PLAIN.laeq.astype(str) + " dB", LAFmax=99.0, LA90=30.0),
        PLAIN.assign(date=(PLAIN.time - pd.Timestamp("1899-12-30")).dt.days, time=PLAIN.time.dt.time),
        stamped("%Y%m%d%H%M%S"),
        stamped("%y/%m/%d %H:%M:%S PST"),
        stamped("%d. %b %Y %H:%M:%S").assign(day="Thursday", Invalid="N"),
        PLAIN.to_csv(index=False) + "Total (20 min),62.4\n",
        pd.DataFrame({"Time to": PLAIN.time + pd.Timedelta("1s"), "Time from": PLAIN.time, "LAFeq": PLAIN.laeq}),
        pd.DataFrame(
            {"Date": PLAIN.time.dt.date, "Run Time": "00:00:01", "Time": PLAIN.time.dt.time, "LAeq": PLAIN.laeq}
        ),
        PLAIN[::-1],
        PLAIN.sample(frac=1, random_state=0),
        PLAIN[:700].to_csv(index=False) + PLAIN[500:].to_csv(index=False),
    ],
)
def test_a_log_as_people_save_it_gives_the_same_epochs(measure, saved):
    pd.testing.assert_frame_equal(measure(saved)["epochs"], measure(PLAIN)["epochs"])


def test_every_format_gives_the_same_epochs(measure, tmp_path):
    BANDS.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        BANDS[:1].to_excel(workbook, sheet_name="Summary", index=False)
        BANDS.to_excel(workbook, sheet_name="Time History", index=False)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(BANDS.to_csv(index=False).encode()))
    BANDS.to_csv(tmp_path / "a.txt", sep="\t", index=False, encoding="utf-16")
    for name in ("a.parquet", "a.xlsx", "a.csv.gz", "a.txt"):
        pd.testing.assert_frame_equal(measure(tmp_path / name)["epochs"], measure(BANDS)["epochs"])


@pytest.mark.parametrize(
    "name",
    ["{:g}", "{:g}Hz", "LZeq.{:g}", "1/3 LZeq {:g}", "X{:g}", "Leq {:g} Hz (dB)", "Lab {:g}", "Channel A {:g}Hz"],
)
def test_bands_go_by_many_names(measure, name):
    renamed = BANDS.set_axis(["time", *map(name.format, THIRDS_HZ)], axis="columns")
    pd.testing.assert_frame_equal(measure(renamed)["epochs"], measure(BANDS)["epochs"])


def test_a_weighted_bands_are_unweighted_or_else_refused(measure):
    clean, levels = measure(BANDS)["epochs"], BANDS.iloc[:, 1:] + A_DB
    named = levels.set_axis([f"1/3 LAeq {hz:g}" for hz in THIRDS_HZ], axis="columns").assign(time=BANDS.time)
    bare = levels.set_axis(THIRDS_HZ, axis="columns").assign(time=BANDS.time)
    with_total = bare.assign(LAeq=to_db((10 ** (levels / 10)).sum(axis=1)))
    for found in (measure(named), measure(with_total), measure(bare, weighting="A")):
        assert np.allclose(found["epochs"][["laeq", "lzeq_63", "n"]], clean[["laeq", "lzeq_63", "n"]], atol=0.011)
    with pytest.raises(InputError, match="--weighting"):
        measure(bare)


@pytest.mark.parametrize(
    ("per_second", "decimals"), [(8, 0), (8, 1), (8, 2), (8, 3), (10, 0), (10, 1), (16, 0), (16, 2)]
)
def test_rounded_stamps_keep_their_step(measure, per_second, decimals):
    times = pd.date_range("2024-05-16 10:00:00.5", periods=100 * per_second, freq=pd.Timedelta(seconds=1 / per_second))
    text = times.strftime("%Y-%m-%d %H:%M:%S.%f").str[: 19 + decimals + bool(decimals)]
    epochs = measure(pd.DataFrame({"time": text, "laeq": 50 + np.arange(len(times)) % 3}))["epochs"]
    assert (epochs.step_s[0], epochs.seconds[0]) == (1 / per_second, 100)


def night(day):
    """Eight true hours in Oslo from 22:00, a level a minute, each hour 1 dB louder than the one before."""
    times = pd.date_range(f"{day} 22:00", periods=480, freq="min", tz="Europe/Oslo")
    return pd.DataFrame({"time": times, "laeq": 40.0 + np.arange(480) // 60})


@pytest.mark.parametrize(
    ("day", "hours"), [("2024-03-30", [22, 23, 0, 1, 3, 4, 5, 6]), ("2024-10-26", [22, 23, 0, 1, 2, 2, 3, 4])]
)
def test_clock_changes_keep_every_level_in_its_local_hour(measure, day, hours):
    log = night(day)
    followed, utc = log.time.dt.tz_localize(None), log.time.dt.tz_convert("UTC")
    unchanged = pd.date_range(followed[0], periods=480, freq="min")
    for found in (
        measure(log),
        measure(log.assign(time=followed)),
        measure(log.assign(time=followed), timezone="Europe/Oslo"),
        measure(
            log.assign(time=unchanged), timezone="Europe/Oslo", utc_offset_h=log.time[0].utcoffset().seconds / 3600
        ),
        measure(log.assign(time=utc.dt.tz_localize(None), timezone="UTC"), timezone="Europe/Oslo"),
        measure(
            pd.DataFrame({"Time (UTC+2)": utc.dt.tz_localize(None) + pd.Timedelta("2h"), "laeq": log.laeq}),
            timezone="Europe/Oslo",
        ),
        measure(log.assign(time=utc), timezone="Europe/Oslo"),
        measure(log.assign(time=utc.dt.tz_localize(None)), timezone="Europe/Oslo", utc_offset_h=0),
        measure(log.assign(time=utc.dt.as_unit("s").astype("int64")), timezone="Europe/Oslo"),
    ):
        epochs = found["epochs"]
        assert epochs.start.dt.hour.tolist() == np.repeat(hours, 4).tolist()
        assert epochs.laeq.tolist() == np.repeat(range(40, 48), 4).tolist()
    with pytest.raises(InputError, match="--utc-offset"):
        measure(log.assign(time=unchanged), timezone="Europe/Oslo")


def test_gaps_and_codes_for_none_are_not_levels(measure):
    log = PLAIN.assign(laeq=60.0, Pause="").astype({"laeq": object})
    log.loc[10:19, "laeq"], log.loc[20:29, "laeq"], log.loc[30:39, "laeq"] = [-999, -1] * 5, 0, "--.-"
    log.loc[40:49, ["laeq", "Pause"]] = 90.0, "Pause"
    first = measure(log.drop(range(100, 160)))["epochs"].iloc[0]
    assert (first.seconds, first.laeq, first.lamin, first.et55, first.en55) == (500, 60, 60, 3600, 0)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("", "needs a header"),
        ("id,lat,lon\n1,60,24\n", "needs a header"),
        ("time,laeq\n", "No row"),
        (stamped("01/02/2024 %H:%M:%S", PLAIN[:60]), "--dates"),
        (stamped("day %j, %H:%M:%S"), "cannot be read"),
        (stamped("%Y-%m-%dT%H:%M:%SZ"), "--timezone"),
        (stamped("%Y-%m-%d"), "in full"),
        (PLAIN.rename(columns={"laeq": "level"}), "--weighting A"),
        (PLAIN.rename(columns={"laeq": "LZeq"}), "no A-weighted"),
        (PLAIN.assign(laeq=PLAIN.laeq - 100), "--offset"),
        (PLAIN.assign(LAeq=PLAIN.laeq + 1), "could each be"),
        (PLAIN.to_csv(index=False).replace(".", ","), "more cells"),
        (pd.concat([PLAIN, PLAIN.assign(laeq=50)]), "different levels"),
        (
            PLAIN[:9].assign(a=1).to_csv(index=False) + PLAIN[9:].assign(a=1).iloc[:, [0, 2, 1]].to_csv(index=False),
            "header",
        ),
        (PLAIN.assign(laeq="(" + PLAIN.laeq.astype(str) + ")"), "no levels"),
        (pd.concat([PLAIN[:300], PLAIN[300::60]]), "where the step changes"),
        (pd.concat([PLAIN[:20], PLAIN[20::5]]), "where the step changes"),
        (PLAIN.rename(columns={"laeq": "Leq"}).assign(LAF=50), "--weighting A"),
        (
            pd.concat([PLAIN.assign(where="in"), PLAIN.assign(where="out", laeq=70)]).sort_values("time"),
            "--site-column",
        ),
        (PLAIN.assign(time=80_000 + 100 * PLAIN.index), "bare numbers"),
        (BANDS.rename(columns=lambda name: name.replace("LZeq", "LZE")), "needs a header"),
        (BANDS.iloc[:, :18], "63 Hz to 8 kHz"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(measure, log, cause):
    with pytest.raises(InputError, match=cause):
        measure(log)


def test_the_next_day_tells_the_order_of_a_date(measure):
    log = PLAIN.assign(time=PLAIN.time - pd.Timedelta("14D"))
    for form in ("%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S"):
        assert measure(stamped(form, log))["epochs"].start[0] == pd.Timestamp("2024-05-02 23:45")


def test_sites_in_one_table_and_one_site_in_several_files(measure, tmp_path):
    mixed = pd.concat([PLAIN.assign(site="007"), PLAIN.assign(site="b", laeq=PLAIN.laeq + 10)]).sort_values("time")
    sites = measure(mixed)["sites"].set_index("site").laeq
    assert sites["b"] - sites["007"] == pytest.approx(10)
    for name, part in (("a", PLAIN[:600]), ("b", PLAIN[600:]), ("c", PLAIN[300:])):
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    joined = measure_logs([tmp_path / "b.csv", tmp_path / "a.csv"], LogOptions(), Conditions(), site="here")
    pd.testing.assert_frame_equal(joined.sheets["hours"].table, measure(PLAIN)["hours"])
    with pytest.raises(InputError, match="same time"):
        measure_logs([tmp_path / "a.csv", tmp_path / "c.csv"], LogOptions(), Conditions(), site="here")


def test_a_place_goes_before_an_instrument_and_the_user_before_both(measure):
    log = PLAIN.assign(sensor="SN1", **{"Location Name": np.repeat(["A", "B"], 600), "Main LAeq": 70})
    assert measure(log)["sites"].site.tolist() == ["A", "B"]
    assert measure(BANDS.assign(dbA=33.0))["sites"].laeq[0] == 33
    sites = measure(log, site_column="none", level_column="main laeq")["sites"]
    assert sites[["site", "laeq"]].to_numpy().tolist() == [["here", 70]]


def test_a_mean_goes_before_a_sample_and_its_weighting_is_not_that_of_the_bands(measure):
    clean = measure(BANDS)["epochs"]
    laeq_db = to_db((10 ** ((BANDS.iloc[:, 1:] + A_DB) / 10)).sum(axis=1))
    bare = BANDS.set_axis(["time", *THIRDS_HZ], axis="columns")
    for found in (measure(bare.assign(LAF=30.0)), measure(bare.assign(Leq=laeq_db, LAF=30.0), weighting="A")):
        assert np.allclose(found["epochs"][["laeq", "lzeq_100"]], clean[["laeq", "lzeq_100"]], atol=0.011)


@pytest.mark.parametrize("name", ["{:g} Hz (A)", "{:g}Hz_A", "A_{:g}", "LpA {:g} Hz", "{:g} dBA"])
def test_weighted_bands_go_by_many_names(measure, name):
    log = (BANDS.iloc[:, 1:] + A_DB).set_axis(map(name.format, THIRDS_HZ), axis="columns").assign(time=BANDS.time)
    assert np.allclose(measure(log)["epochs"].laeq, measure(BANDS)["epochs"].laeq, atol=0.011)


def test_hours_by_their_number_and_elapsed_time_by_its_unit(measure):
    hours = pd.DataFrame({"Date": "2024-05-16", "Hour ending": range(1, 25), "laeq": range(40, 64)})
    assert measure(hours)["hours"].laeq.tolist() == list(range(40, 64))
    assert measure(pd.DataFrame({"Time (ms)": range(0, 9000, 100), "laeq": 50}))["epochs"].seconds[0] == 9


def test_a_logger_that_jitters_keeps_its_rows(measure):
    jitter = pd.to_timedelta(np.random.default_rng(0).normal(0, 0.25, len(PLAIN)).clip(-0.6, 0.6), "s")
    sites = measure(PLAIN.assign(time=(PLAIN.time + jitter).dt.round("s")))["sites"]
    assert (sites.seconds[0], sites.laeq[0]) == (1200, measure(PLAIN)["sites"].laeq[0])


def test_too_many_rows_are_refused(measure, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 1000)
    with pytest.raises(LimitError, match="1,000 rows"):
        measure(PLAIN)


def test_an_xl2_log_ends_its_steps_and_has_totals_below(measure):
    rows = "".join(f"\t2024-05-16\t10:14:{second:02}\t{50 + second}.0\t99.0\t \n" for second in range(51, 60))
    rows += "\t2024-05-16\t10:15:00\t110.0\t99.0\t \n"
    header = "\tDate\tTime\tLAeq_dt\tLAeq\tPause\n\t[YYYY-MM-DD]\t[hh:mm:ss]\t[dB]\t[dB]\t\n"
    totals = f"\n# Broadband LOG Results over whole log period\n{header}\t2024-05-16\t10:15:01\t20.0\t20.0\t\n"
    epochs = measure(f"XL2 Broadband Logging:\n\n# Broadband LOG Results\n{header}{rows}{totals}")["epochs"]
    assert epochs[["seconds", "lamin", "lamax"]].to_numpy().tolist() == [[10, 101, 110]]


def test_the_xl2s_own_minutes_are_matched(measurements, tmp_path):
    found = check_xl2(measurements, tmp_path)
    assert max(*found["broadband"].values(), *found["both"].values(), found["each_band"]) <= 0.1


@pytest.mark.parametrize(
    ("name", "seconds", "start"),
    [
        ("cirrus/det_global_1000ms_comma_1dec.csv", 9, "2014-08-19 01:30"),
        ("cirrus/det_third_0063ms_comma_1dec.csv", 47 / 16, "2014-08-19 01:30"),
        ("larson_davis/821SE_Time_History.csv", 14, "2024-12-23 09:30"),
    ],
)
def test_meters_exports_are_read_as_they_are(measure, measurements, name, seconds, start):
    epoch = measure(measurements / "meters" / name)["epochs"].iloc[0]
    assert (epoch.seconds, epoch.start) == (seconds, pd.Timestamp(start))


def test_larson_davis_weighted_bands_add_up_to_its_own_lzeq(measure, measurements):
    epoch = measure(measurements / "meters/larson_davis/821SE_Time_History.csv")["epochs"].iloc[0]
    assert to_db((10 ** (epoch.filter(like="lzeq_").astype(float) / 10)).sum()) == pytest.approx(epoch.lzeq, abs=1)


FAULTS = Path(__file__).parents[1] / "faults"


@pytest.mark.parametrize(
    "name",
    [
        "running-laeq/log.csv",
        "openoise-two-laeq/log.txt",
        "svantek-split-header/log.csv",
        "log-time-of-day-only/log.csv",
    ],
)
def test_exports_of_one_measurement_agree(measure, name):
    (epoch,) = measure(FAULTS / name, start=datetime(2024, 5, 16))["epochs"].itertuples()
    assert (epoch.start, epoch.seconds) == (pd.Timestamp("2024-05-16 14:00"), 120)
    assert (epoch.laeq, epoch.lamax) == pytest.approx((62.09, 75.9), abs=0.01)


def test_a_running_mean_alone_is_refused(measure):
    with pytest.raises(InputError, match="running mean"):
        measure(pd.read_csv(FAULTS / "running-laeq/log.csv").drop(columns="LAF"))


def test_a_workbook_of_several_sheets_and_one_with_an_unnamed_time(measure, tmp_path):
    assert measure(FAULTS / "log-on-several-sheets/log.xlsx")["epochs"].laeq.tolist() == [50, 70]
    assert measure(FAULTS / "norsonic-unnamed-time/log.xlsx")["epochs"][["seconds", "laeq"]].values.tolist() == [
        [120, 55]
    ]
    with pd.ExcelWriter(path := tmp_path / "two.xlsx") as workbook:
        PLAIN[::60].to_excel(workbook, sheet_name="Minutes", index=False)
        PLAIN.to_excel(workbook, sheet_name="Seconds", index=False)
    found = measure(path)
    assert found["epochs"].equals(measure(PLAIN)["epochs"]) and "Left out: 'Minutes'" in found["notes"]


def test_times_of_day_take_their_date_from_the_start_and_pass_midnight(measure):
    assert measure(stamped("%H:%M:%S"), start=datetime(2024, 5, 16))["epochs"].equals(measure(PLAIN)["epochs"])
    with pytest.raises(InputError, match="--start"):
        measure(stamped("%H:%M:%S"))


def test_british_summer_time_beside_gmt(measure):
    times = pd.date_range("2024-10-27 00:00", periods=240, freq="1min", tz="Europe/London")
    log = pd.DataFrame({"time": times, "laeq": np.repeat([40, 50, 60, 70], 60)})
    assert measure(stamped("%Y-%m-%d %H:%M %Z", log))["epochs"].equals(measure(log)["epochs"])
