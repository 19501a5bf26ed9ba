import numpy as np
import pandas as pd
import pytest

from marigraph.formats import read
from marigraph.means import DAILY_REACH, HOURLY_REACH, daily_means, hourly_means, monthly_means
from marigraph_core.errors import InputError


def tide(times):
    hours = (times - pd.Timestamp("2024-01-01", tz="UTC")) / pd.Timedelta("1h")
    return 2 + np.sin(2 * np.pi * hours / 12.4206).to_numpy()


def record(step, days=2, start="2024-01-01"):
    start = pd.Timestamp(start, tz="UTC")
    times = pd.date_range(start, start + pd.Timedelta(days=days), freq=step, inclusive="left", name="time")
    return pd.DataFrame({"level": tide(times)}, times)


@pytest.mark.parametrize("step", ["5s", "1min", "6min", "15min"])
def test_hourly_means_keep_the_whole_tide(step):
    means = hourly_means(record(step))["level"].iloc[1:-1]
    np.testing.assert_allclose(means, tide(means.index), atol=0.0005)


def test_plain_hourly_means_are_one_per_cent_short_of_the_tide():
    means = hourly_means(record("1min"), keep_tide=False)["level"].iloc[1:-1]
    np.testing.assert_allclose(means - 2, 0.9894 * (tide(means.index) - 2), atol=0.001)


@pytest.mark.parametrize(("step", "averaged"), [("15min", True), ("1h", False)])
def test_hourly_means_say_whether_they_hold_later_levels(step, averaged):
    assert hourly_means(record(step)).attrs.get("averaged", False) is averaged


@pytest.mark.parametrize(("step", "start"), [("1h", "2024-01-01"), ("30min", "2024-01-01"), ("1h", "2024-01-01 00:30")])
def test_hourly_levels_pass_through(step, start):
    means = hourly_means(record(step, start=start))["level"].iloc[:48]
    pd.testing.assert_series_equal(means, record("1h", start=start)["level"], check_freq=False, check_index_type=False)


def test_rejected_levels_on_a_rising_tide_do_not_bias_the_hour():
    table = record("1min").assign(flag=1)
    table.loc["2024-01-01 12:09":"2024-01-01 12:29", ["level", "flag"]] = [9.0, 4]
    means = hourly_means(table)
    assert means["level"].iloc[12] == pytest.approx(tide(means.index)[12], abs=0.003)


def test_a_long_gap_empties_the_hour():
    table = record("1min").assign(flag=1)
    table.loc["2024-01-01 14:40":"2024-01-01 15:10", "level"] = np.nan
    assert list(hourly_means(table)["flag"].iloc[14:17]) == [1, 9, 1]


@pytest.mark.parametrize("means", [hourly_means, daily_means])
def test_a_mean_of_rejected_levels_is_rejected_for_their_reason(means):
    table = record("10min", days=9).assign(flag=1, reason=None)
    table.loc["2024-01-03":"2024-01-07", ["flag", "reason"]] = [4, "operator"]
    assert list(means(table).loc["2024-01-05 12:00", ["flag", "reason"]]) == [4, "operator"]


@pytest.mark.parametrize(("means", "reach"), [(hourly_means, HOURLY_REACH), (daily_means, DAILY_REACH)])
def test_a_mean_uses_nothing_past_its_reach(means, reach):
    table, stamp = record("10min", days=5), pd.Timestamp("2024-01-03 12:00", tz="UTC")
    known = means(table[table.index < stamp + reach])["level"][stamp]
    assert known == pytest.approx(means(table)["level"][stamp], abs=1e-12)


def test_wind_is_averaged_as_a_vector():
    table = record("1min").assign(wind_direction=[350, 20] * 1440, wind_speed=5.0, wind_gust=[6, 9] * 1440)
    assert list(hourly_means(table).iloc[5, 1:]) == [5, 5, 9]


def test_daily_means_bridge_only_short_gaps():
    table = record("1h", days=9)
    table.iloc[[60, 61, 85]] = np.nan
    table.iloc[155:158] = np.nan
    means = daily_means(table)["level"]
    assert list(means.index.hour) == [12] * 9
    np.testing.assert_allclose(means, [2, 2, 2, 2, 2, 2, np.nan, 2, 2], atol=0.005)


@pytest.mark.parametrize("step", ["1min", "1h"])
def test_exactly_one_month_of_levels_has_no_missing_day(step):
    means = monthly_means(record(step, days=31, start="2024-12-01"))
    assert means.to_dict("list") == {"level": [pytest.approx(2, abs=0.001)], "missing_days": [0]}


def test_a_month_may_lack_15_days_but_not_16():
    days = pd.date_range("2024-01-01 12:00", "2024-03-31 12:00", tz="UTC")
    table = pd.DataFrame({"level": 1.0}, days[days.day > np.array([0, 0, 15, 16])[days.month]])
    means = monthly_means(table)
    assert means.fillna(-1).to_dict("list") == {"level": [1, 1, -1], "missing_days": [0, 15, 16]}


def test_monthly_means_pass_through():
    means = monthly_means(record("1h", days=70))
    pd.testing.assert_frame_equal(monthly_means(means), means)


def test_monthly_means_cannot_give_hourly_ones():
    means = monthly_means(record("1h", days=70))
    with pytest.raises(InputError, match="more than an hour apart"):
        hourly_means(means)


def test_means_are_marked_where_the_harbour_dried():
    table = record("10min", days=70).assign(flag=1, reason=None)
    table.loc["2024-01-05 09:00":"2024-01-05 09:10", ["flag", "reason"]] = [3, "dry"]
    for means, stamp in ((hourly_means, "01-05 09"), (daily_means, "01-05 12"), (monthly_means, "01-16 12")):
        dry = means(table).query("reason == 'dry'")
        assert list(dry.index.strftime("%m-%d %H")) == [stamp] and list(dry["flag"]) == [3]


def test_a_mean_has_the_worst_flag_that_went_into_it():
    table = record("10min", days=9).assign(flag=1, reason=None)
    table.loc["2024-01-05 02:10", ["flag", "reason"]] = [3, "uncorrected"]
    for means, stamps in ((hourly_means, ["05 02"]), (daily_means, ["04 12", "05 12"])):
        doubted = means(table).query("flag == 3")
        assert list(doubted.index.strftime("%d %H")) == stamps and set(doubted["reason"]) == {"uncorrected"}


@pytest.mark.parametrize(("suspect_hours", "flag", "reason"), [(1, 1, ""), (48, 3, "step")])
def test_a_month_is_suspect_only_if_enough_of_its_levels_are(suspect_hours, flag, reason):
    table = record("1h", days=31).assign(flag=1, reason=None)
    table.loc[table.index[200 : 200 + suspect_hours], ["flag", "reason"]] = [3, "step"]
    assert monthly_means(table)[["flag", "reason"]].fillna("").iloc[0].tolist() == [flag, reason]


def test_monthly_means_of_real_hours_are_those_that_agencies_publish(data):
    ours = monthly_means(read((data / "hourly/funafuti").glob("*.csv"))).query("missing_days == 0")["level"]
    apart = (ours - read(data / "monthly/funafuti_bom_statistics.txt")["level"]).dropna()
    assert len(apart) > 150 and apart.abs().max() < 0.003
    apart = (ours - read(data / "monthly/1839.rlrdata")["level"]).dropna()
    assert (apart - apart.median()).abs().median() < 0.001


def test_a_long_record_has_the_means_of_its_parts():
    times = pd.date_range("2024-01-01", periods=150_000, freq="7s", tz="UTC")
    levels = pd.Series(np.random.default_rng(0).normal(size=len(times)), times)
    part = hourly_means(levels.iloc[60_000:70_000])[1:-1]
    assert hourly_means(levels).loc[part.index, "level"].tolist() == pytest.approx(part["level"].tolist())
