"""The page in Chromium. Every test also fails on a script error, a breach of the policy, or a request elsewhere."""

import re
from urllib.parse import parse_qsl

import pandas as pd
import pytest

from marigraph_core.protocol.messages import Health
from service_support import EPOCH, at, record
from web_support import CHROMIUM, Site, chromium, iso

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=60_000)

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
# Counts the tones that are played, and lets a test move the page's calendar on.
SPIES = """
    window.tones = window.skipped = 0;
    const [start, now] = [OscillatorNode.prototype.start, Date.now];
    OscillatorNode.prototype.start = function () { window.tones++; start.call(this); };
    Date.now = () => now() + 1000 * window.skipped;
"""
PIXELS_OF = """(canvas, name) => {
    const hex = getComputedStyle(canvas).getPropertyValue(name).trim();
    const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let found = 0;
    for (let i = 0; i < data.length; i += 4) found += wanted.every((part, j) => Math.abs(data[i + j] - part) < 6);
    return found;
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    contexts, faults = [], []

    def open_page(site, fragment="", **device):
        contexts.append(browser.new_context(reduced_motion="reduce", **device))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.add_init_script(SPIES)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: re.search("Security Policy|Trusted", said.text) and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(site.url) or faults.append(request.url))
        page.goto(f"{site.url}/{fragment}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def until(page, condition):
    """Playwright's own wait would evaluate text as script, which the page forbids."""
    for _ in range(600):
        if condition():
            return
        page.wait_for_timeout(100)
    raise TimeoutError(condition)


def painted(page, chart, colour):
    until(page, lambda: page.locator(f"{chart} canvas").evaluate(PIXELS_OF, f"--{colour}") > 3)


def period_in(page):
    return dict(parse_qsl(page.url.partition("?")[2]))


def shows_span(page, seconds):
    def span():
        period = period_in(page)
        return "since" in period and (pd.Timestamp(period["until"]) - pd.Timestamp(period["since"])).total_seconds()

    until(page, lambda: span() == pytest.approx(seconds, rel=0.05))


def tones_in_next_polls(page):
    before = page.evaluate("tones")
    for _ in range(2):
        page.wait_for_event("response", lambda response: response.url.endswith("/summary"))
    return page.evaluate("tones") - before


def test_an_alert_comes_without_a_reload_and_sounds_until_it_is_acknowledged(site, visit):
    page = visit(site.gauge("harbour"))
    expect(page.locator("h1")).to_have_text("The gauge sees calm water")
    expect(page.get_by_text("Sound is off.")).to_be_visible()
    page.keyboard.press("Space")
    expect(page.get_by_text("Sound is off.")).to_be_hidden()
    assert page.evaluate("tones") == 0

    site.tsunami()
    expect(page.locator("#banners")).to_contain_text("TSUNAMI ALERT at quay")
    expect(page).to_have_title(re.compile("^TSUNAMI ALERT at quay"))
    expect(page.locator("tbody .name")).to_have_text(["quay", "harbour"])
    until(page, lambda: page.evaluate("tones") >= 2)
    page.locator("#banners a").press("Enter")
    expect(page.locator(".wave dd strong")).to_have_text(
        [re.compile("00:(29|30) UTC"), re.compile(r"1\.6\d.m"), "10 min"]
    )
    painted(page, ".wave", "wave")

    page.get_by_role("button", name="Acknowledge").press("Enter")
    expect(page.locator("#banners")).to_contain_text("Acknowledged")
    assert tones_in_next_polls(page) == 0
    page.reload()
    expect(page.locator("#banners")).to_contain_text("Acknowledged")

    # A wave that grows must be seen again, and one that ends unseen must not vanish.
    site.alert(level=9, event="wave").work(6)
    expect(page.get_by_role("button", name="Acknowledge")).to_be_visible()
    site.alert(level=0, event="wave").work(6)
    expect(page.locator("#banners")).to_contain_text("Ended: tsunami alert at quay")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#banners")).to_be_empty()
    expect(page.locator(".wave")).to_be_hidden()
    page.get_by_title("Show this wave").click()
    expect(page.locator(".wave h2")).to_contain_text("A past wave")


def test_an_alert_that_came_and_went_during_an_outage_is_shown_until_it_is_acknowledged(site, visit):
    page = visit(site.gauge().alert(level=0, event="wave", onset=at(EPOCH - 7200), peak=2.0))
    expect(page.locator("#banners")).to_contain_text("Ended: tsunami alert at quay")
    page.get_by_role("button", name="Acknowledge").click()
    page.reload()
    expect(page.locator(".badge")).to_be_visible()
    assert tones_in_next_polls(page) == 0
    expect(page.locator("#banners")).to_be_empty()
    assert site.work(86_400).get("summary")["ended"] == []


def test_nothing_is_calm_while_the_gauge_the_broker_or_the_host_is_gone(site, visit):
    page = visit(site.gauge())
    badge = page.locator(".badge")
    expect(badge).to_contain_text("Calm")
    site.work(90)
    expect(badge).to_contain_text("Unknown")
    site.gauge()
    expect(badge).to_contain_text("Calm")

    site.connected, site.fault = False, "The broker refused the connection."
    site.work(6)
    expect(page.locator("#banners")).to_contain_text(site.fault)
    expect(badge).to_contain_text("Unknown")
    site.connected = True
    site.work(6)
    expect(badge).to_contain_text("Calm")

    page.get_by_role("link", name="quay").click()
    expect(page.locator(".tiles")).to_contain_text("0 of 10")
    site.stop_serving()
    page.evaluate("skipped = 70")
    expect(page.locator("#banners")).to_contain_text("NOT LIVE")
    expect(badge).to_contain_text("Unknown")
    expect(page.locator(".tiles")).to_contain_text("out of date")
    until(page, lambda: page.evaluate("tones") >= 1)
    site.serve()
    expect(badge).to_contain_text("Calm")
    expect(page.locator("#banners")).to_be_empty()


def test_a_station_is_explored_and_downloaded_by_keyboard(tmp_path, visit):
    with Site(tmp_path, "[stations.quay.thresholds.flood]\nabove = 0.9") as site:
        weather = {"pressure": 1003.2, "wind_speed": 7.0, "wind_direction": 225.0, "level_filtered": -0.3}
        records = [record(seq, **weather) for seq in range(720)]
        records[700] = record(700, level=None, level_raw=0.4, flag=4, reason="spike")
        site.history().until(lambda: site.store.forecast("quay"))
        site.now = EPOCH + 3600
        site.batch(records).gauge(**weather)
        page = visit(site)
        expect(page.locator(".badge")).to_be_visible()
        until(page, lambda: page.keyboard.press("Tab") or page.locator("a:focus", has_text="quay").count())
        page.keyboard.press("Enter")
        for colour in ("level", "forecast", "threshold", "filtered", "rejected"):
            painted(page, ".levels", colour)
        expect(page.get_by_role("heading", name="Wind")).to_contain_text("7.0 m/s SW")
        expect(page.get_by_role("cell", name="▲ High").first).to_be_visible()

        caption, chart = page.locator(".foot .caption"), page.get_by_role("application", name="Sea level")
        page.get_by_role("button", name="10 y").press("Enter")
        expect(caption).to_contain_text("2016")
        for _ in range(30):
            chart.press("+")
        expect(caption).to_contain_text("Every record")
        until(page, lambda: re.search(r"before=(30|29)&", page.url))
        for key in ["ArrowLeft"] * 12 + ["-"] * 2:
            chart.press(key)
        shows_span(page, 120)
        page.reload()  # the address keeps the period
        painted(page, ".levels", "rejected")
        chart.press(".")
        expect(page.locator(".levels output")).to_contain_text(re.compile("Level|Rejected"))

        with page.expect_download() as download:
            page.get_by_role("link", name="CSV", exact=True).press("Enter")
        table, shown = pd.read_csv(download.value.path()), period_in(page)
        assert len(table) == 24 and table["time"].between(shown["since"], shown["until"]).all()
        assert table.loc[table["flag"] == 4, "time"].tolist() == [iso(EPOCH + 3500)]

        box = chart.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 3 / 4, box["y"] + 50, steps=3)
        page.mouse.up()
        shows_span(page, 60)


def test_it_fits_a_phone_in_the_dark_and_a_gauges_words_stay_text(site, visit):
    name, markup = "W" * 64, '<img src=x onerror="document.title=1"><b>' + "x" * 200
    site.tsunami(name)
    site.status(station=name, version=markup, health=Health(clock=markup, faults={markup: markup})).work(6)
    page = visit(site, color_scheme="dark", **PHONE)

    def check():
        expect(page.locator("main")).to_contain_text(markup)
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    check()
    page.locator("tbody a").tap()
    painted(page, ".levels", "level")
    check()
    expect(page.locator("body")).to_have_css("background-color", "rgb(12, 18, 25)")

    page.get_by_role("button", name="1 h").tap()
    page.get_by_role("application", name="Sea level").tap()
    expect(page.locator(".levels output")).to_contain_text("Level")
    until(page, lambda: "before=3600" in page.url)
    chart, touch = page.get_by_role("application", name="Sea level"), page.context.new_cdp_session(page)
    chart.evaluate("node => node.scrollIntoView({block: 'end'})")
    y = chart.bounding_box()["y"] + 150
    for kind, gap in [("touchStart", 30), ("touchMove", 60), ("touchMove", 90), ("touchEnd", 90)]:
        fingers = [{"id": i, "x": 200 + side * gap, "y": y} for i, side in enumerate((-1, 1))]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers * (kind != "touchEnd")})
    shows_span(page, 3720 / 3)

    for _ in range(2):
        page.get_by_role("button", name="Theme").tap()
    expect(page.locator("body")).to_have_css("background-color", "rgb(243, 245, 248)")
    page.goto(f"{site.url}/#/stations/<img src=x>")
    expect(page.locator("main")).to_contain_text("The store has no station")


def test_a_long_list_is_paged_and_searched_and_an_old_station_shows_its_trend(site, visit):
    site.db.executemany("INSERT INTO stations (name, heard) VALUES (?, ?)", [(f"g{n:04}", EPOCH) for n in range(1999)])
    site.history("old", 2200, 86_400, lambda time: 0.004 * (time - EPOCH) / 31_557_600 + 1e-3 * (time // 86_400 % 7))
    page = visit(site.work(6))
    expect(page.locator("tbody tr")).to_have_count(50)
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("51 to 100 of 2,000")
    expect(page.locator("tbody .name").first).to_have_text("g0050")
    page.get_by_role("searchbox").fill("OL")
    expect(page.locator("tbody .name")).to_have_text(["old"])
    page.get_by_role("link", name="old").click()
    expect(page.locator(".long-term h2")).to_contain_text(re.compile(r"\+(4\.0|3\.9)\d ± 0\.\d\d.mm/yr"))
    painted(page, ".long-term", "forecast")
    painted(page, ".levels", "level")


def test_it_keeps_itself_up_to_date_behind_a_password(tmp_path, visit):
    (tmp_path / "password").write_text("twelve or more")
    with Site(tmp_path, web='username = "harbour"\npassword_file = "password"') as site:
        page = visit(site.gauge(level=0.25), http_credentials={"username": "harbour", "password": "twelve or more"})
        expect(page.locator("td.level")).to_have_text("0.25 m")
        site.gauge(records=1, level=-0.5)
        expect(page.locator("td.level")).to_have_text("−0.50 m")
