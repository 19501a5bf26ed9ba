import itertools
import json
import re
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browser_support import PHONE, count_pixels, wait_until, wait_until_painted
from marigraph.store import corrections
from marigraph.store.database import FOREVER
from marigraph.store.stations import find_station, save_message
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import HistoryEntry
from marigraph_core.protocol.messages import Health, Photo, Step
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_YEAR
from service_support import EPOCH, at, record
from web_support import JPEG, WebHost, iso, seconds_of

QUAY = "#/stations/quay"
WEATHER = {"pressure": 1003.2, "wind_speed": 7.0, "wind_direction": 225.0, "level_filtered": -0.3}
CLOSE_THRESHOLDS = "[stations.quay.thresholds.flood]\nabove = 0.9\n[stations.quay.thresholds.severe]\nabove = 0.91\n"
SPIKE_TIME = EPOCH + 3500
AROUND_SPIKE = f"{QUAY}?since={iso(SPIKE_TIME - 60)}&until={iso(SPIKE_TIME + 60)}"


def level_chart(page):
    return page.get_by_role("application", name="Sea level")


def wait_for_span(page, seconds):
    def span():
        period = dict(parse_qsl(page.url.partition("?")[2]))
        if "since" in period:
            return seconds_of(period["until"]) - seconds_of(period["since"])
        return float(period.get("before", 0)) + float(period.get("after", 0))

    wait_until(page, lambda: span() == pytest.approx(seconds, rel=0.05))


def download_csv(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV", exact=True).press("Enter")
    return pd.read_csv(download.value.path(), comment="#")


class TestWithForecast:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        with WebHost(tmp_path_factory.mktemp("site"), CLOSE_THRESHOLDS) as site:
            records = [record(seq, **WEATHER) for seq in range(720)]
            records[700] = record(700, level=None, level_raw=0.4, flag=4, reason="spike")
            site.history().until(lambda: site.store.forecast("quay"))
            site.now = EPOCH + 3600
            yield site.batch(records).gauge(uncertainty=0.004, **WEATHER)

    def test_the_opening_view_shows_everything(self, site, visit):
        page = visit(site, QUAY)
        for colour in ("level", "forecast", "threshold", "filtered", "rejected"):
            wait_until_painted(page, ".levels", colour)
        expect(page.get_by_role("heading", name="Wind")).to_contain_text("7.0 m/s SW")
        expect(page.get_by_role("cell", name="▲ High").first).to_be_visible()
        expect(page.locator(".tile.first")).to_contain_text("± 4 mm")

    def test_the_labels_of_close_thresholds_do_not_overlap(self, site, visit):
        page = visit(site, QUAY)
        wait_until_painted(page, ".levels", "threshold")
        flood, severe = (
            page.evaluate("name => labels.findLast((label) => label.text.includes(name))", name)
            for name in ("flood", "severe")
        )
        assert flood["x"] > severe["x"] + severe["width"]

    def test_the_forecast_is_drawn_from_now(self, site, visit):
        wait_until_painted(visit(site, f"{QUAY}?before=600&after=600"), ".levels", "forecast")

    def test_keys_zoom_from_ten_years_to_single_records(self, site, visit):
        page = visit(site, QUAY)
        page.get_by_role("button", name="10 y").press("Enter")
        expect(page.locator(".foot .caption")).to_contain_text("2016")
        for _ in range(24):
            level_chart(page).press("+")
        expect(page.locator(".foot .caption")).to_contain_text("Every record")
        wait_for_span(page, 30)

    def test_dragging_zooms(self, site, visit):
        page = visit(site, AROUND_SPIKE)
        wait_until_painted(page, ".levels", "rejected")
        box = level_chart(page).bounding_box()
        page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 3 / 4, box["y"] + 50, steps=3)
        page.mouse.up()
        wait_for_span(page, 60)

    def test_pinching_zooms(self, site, visit):
        page = visit(site, AROUND_SPIKE, **PHONE)
        wait_until_painted(page, ".levels", "rejected")
        level_chart(page).scroll_into_view_if_needed()
        y = level_chart(page).bounding_box()["y"] + 150
        touch = page.context.new_cdp_session(page)
        for kind, gap in [("touchStart", 30), ("touchMove", 60), ("touchMove", 90)]:
            fingers = [{"id": index, "x": 200 + side * gap, "y": y} for index, side in enumerate((-1, 1))]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        wait_for_span(page, 40)

    def test_a_phones_readout_is_clear_of_the_chart(self, site, visit):
        page = visit(site, AROUND_SPIKE, **PHONE)
        wait_until_painted(page, ".levels", "rejected")
        level_chart(page).tap()
        expect(page.locator(".levels output")).to_contain_text(re.compile("Level|Rejected"))
        chart = level_chart(page).bounding_box()
        assert page.locator(".levels output").bounding_box()["y"] >= chart["y"] + chart["height"]

    def test_two_downloads_in_a_row_both_come(self, site, visit):
        page = visit(site, AROUND_SPIKE)
        downloads = []
        page.on("download", lambda download: downloads.append(download))
        page.get_by_role("link", name="NetCDF").click()
        page.get_by_role("link", name="CSV", exact=True).click()
        wait_until(page, lambda: len(downloads) == 2)
        [path] = [download.path() for download in downloads if download.suggested_filename.endswith(".csv")]
        table = pd.read_csv(path, comment="#")
        assert (len(table), table.loc[table["flag"] == 4, "time"].tolist()) == (25, [iso(SPIKE_TIME)])


def test_a_new_gauges_page_opens_on_the_records_that_it_has(site, visit):
    site.now = EPOCH + 1800
    page = visit(site.batch(map(record, range(350))).gauge(), QUAY)
    expect(page.get_by_role("button", name="1 h", exact=True)).to_have_attribute("aria-pressed", "true")


def test_a_failed_download_says_why(site, visit):
    page = visit(site.gauge(), QUAY)
    link = page.get_by_role("link", name="CSV", exact=True)
    expect(link).to_be_visible()
    site.stop_serving()
    link.click()
    expect(page.locator("#download-status")).to_contain_text("The download failed. The host does not answer.")


class TestImported:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        def rising(time):
            return 0.004 * (time - EPOCH) / SECONDS_PER_YEAR + 1e-3 * (time // SECONDS_PER_DAY % 7)

        with WebHost(tmp_path_factory.mktemp("site")) as site:
            yield site.history(days=2200, step=SECONDS_PER_DAY, level=rising).work(3 * SECONDS_PER_YEAR)

    def test_it_shows_its_trend(self, site, visit):
        page = visit(site, QUAY)
        expect(page.locator(".long-term h2")).to_contain_text(re.compile(r"\+(4\.0|3\.9)\d ± 0\.\d\d.mm/yr"))
        wait_until_painted(page, ".long-term", "forecast")

    def test_its_opening_view_downloads_every_row(self, site, visit):
        assert len(download_csv(visit(site, QUAY))) == 2200

    def test_one_year_is_its_last_year(self, site, visit):
        page = visit(site, QUAY)
        page.get_by_role("button", name="1 y").click()
        expect(page.locator(".foot .caption")).to_contain_text("27 Feb 2025")

    def test_all_goes_back_to_the_whole_record(self, site, visit):
        page = visit(site, f"{QUAY}?before=3600&after=0")
        page.get_by_role("button", name="All").click()
        expect(page.locator(".foot .caption")).to_contain_text("2020")

    def test_dates_can_be_typed(self, site, visit):
        page = visit(site, QUAY)
        page.get_by_role("button", name="Dates").click()
        page.get_by_label("From", exact=True).fill("2023-05-01T00:00")
        page.get_by_label("to (UTC)").fill("2023-06-01T12:00")
        page.get_by_role("button", name="Show").click()
        expect(page.locator(".foot .caption")).to_contain_text("1 May 2023, 00:00 UTC to 1 Jun 2023, 12:00 UTC")


def test_the_weather_is_drawn_where_hourly_levels_are_rejected(site, visit):
    site.history(days=2, pressure=np.linspace(1000, 1020, 48))
    corrections.add(site.db, find_station(site.db, "quay"), "reject", -FOREVER, FOREVER)
    page = visit(site.work(), QUAY)
    wait_until(page, lambda: count_pixels(page, ".weathers", "weather") > 200)


def test_ticks_in_utc_are_true_while_the_device_changes_to_summer_time(site, visit):
    fragment = f"{QUAY}?since=2016-10-01T04:30&until=2016-10-01T17:30"
    page = visit(site.gauge(), fragment, timezone_id="Australia/Sydney")
    expect(page.locator(".foot .caption")).to_contain_text("1 Oct 2016, 04:30 UTC to 1 Oct 2016, 17:30 UTC")
    wait_until(page, lambda: page.evaluate("labels.some((label) => label.text === '17:00')"))
    ticks = {label["text"]: label["x"] for label in page.evaluate("labels") if re.fullmatch(r"\d\d:00", label["text"])}
    assert list(ticks) == [f"{hour:02}:00" for hour in range(5, 18)]
    assert all(left < right for left, right in itertools.pairwise(ticks.values()))


def test_local_time_is_one_named_zone_everywhere(site, visit):
    site.tsunami()
    page = visit(site, QUAY, timezone_id="Asia/Tokyo")
    page.get_by_role("button", name="Time: UTC").click()
    expect(page.locator(".wave-card")).to_contain_text(re.compile(r"1 Mar 2026, 09:(29|30) GMT\+9"))
    expect(page.locator(".log").last).to_contain_text("TSUNAMI ALERT")
    assert "UTC" not in page.locator("body").inner_text()


def test_the_wave_has_its_photograph_beside_it(site, visit):
    site.tsunami()
    site.hear(topics.PHOTO, Photo(station="quay", event="wave", number=1, time=at(site.now), image=JPEG))
    page = visit(site, QUAY)
    expect(page.locator(".wave-card dd strong")).to_contain_text([re.compile("00:(29|30)"), "1.6", "10 min"])
    wait_until_painted(page, ".wave-card", "level")
    expect(page.locator(".photograph img")).to_have_js_property("naturalWidth", 64)


def test_a_past_wave_that_went_off_the_scale_says_at_least(site, visit):
    site.tsunami(height=5.7, ceiling=3.8)
    site.desk.dismiss(site.desk.alarms(kind="wave")[0].id, "Ana", "To end it")
    page = visit(site.settle(), QUAY)
    page.get_by_title("Show this wave").click()
    expect(page.locator(".wave-card")).to_contain_text(re.compile(r"A past wave.*≥.9\.\d\d.m"))


def test_a_gauges_words_stay_text_that_fits_a_phone(site, visit):
    name = "W" * 64
    markup = '<img src=x onerror="document.title=1"><b>' + "x" * 200
    site.tsunami(name)
    site.status(station=name, version=markup, health=Health(clock=markup, faults={markup: markup})).settle()
    site.batch([HistoryEntry(run=7, seq=9999, category="visit", summary=markup, note=markup)], station=name)
    page = visit(site, color_scheme="dark", **PHONE)
    for fragment, part in [("#/", ".stations"), ("#/alarms", ".alarm-list"), (f"#/stations/{name}", ".log")]:
        page.goto(f"{site.url}/{fragment}")
        expect(page.locator(part).first).to_contain_text(markup)
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


def test_an_unsettled_step_is_shown_with_the_smallest_wave(site, visit):
    site.gauge().alert(level=0, smallest_wave=0.08).status(step=Step(since=at(EPOCH), size=0.15))
    page = visit(site.settle(), QUAY)
    expect(page.locator("main")).to_contain_text("The level jumped by +0.15 m")
    expect(page.locator(".tiles")).to_contain_text("detects waves from 0.08 m")


def test_the_trigger_is_explained(site, visit):
    page = visit(site.gauge().alert(trigger="lost_front").settle(), QUAY)
    expect(page.locator(".wave-card")).to_contain_text("lost front (the water was moving fast when the sonar lost it")


def test_a_suspect_level_is_explained(site, visit):
    page = visit(site.gauge(flag=3, reason="implausible").settle(), QUAY)
    expect(page.locator(".tiles")).to_contain_text("suspect: implausibly far from the tide")


def test_the_forecast_names_its_neighbours(site, visit):
    forecast = {"issued": iso(EPOCH), "notes": [], "waters": [], "neighbours": ["whitby"]}
    curve = {"start": iso(EPOCH), "step_s": 600} | dict.fromkeys(["level", "lower", "upper"], (0.0,) * 9)
    station = find_station(site.gauge().db, "quay")
    save_message(site.db, station, topics.FORECAST, json.dumps(forecast | {"curve": curve}).encode())
    expect(visit(site, QUAY).get_by_role("link", name="whitby")).to_have_attribute("href", "#/stations/whitby")


def test_the_theme_can_differ_from_the_devices(site, visit):
    page = visit(site, color_scheme="light")
    page.get_by_role("button", name="Theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(12, 18, 25)")
