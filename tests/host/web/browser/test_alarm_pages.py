import re

import pytest
from playwright.sync_api import expect

from alarm_support import NOTIFY, Phone
from browser_support import CHIME, PHONE, SIREN, sounds_during_four_seconds, wait_until, wait_until_painted
from service_support import EPOCH, at
from web_support import NO_FORECASTS, WebHost

NEARBY = (44.3, 28.7)
FAR_AWAY = (-33.0, -71.6)


def acknowledge_button(page):
    return page.locator("#banners").get_by_role("button", name="Acknowledge")


def first_sound(page):
    wait_until(page, lambda: page.evaluate("sounds.length"))
    return page.evaluate("sounds[0]")


def turn_sound_on(page):
    page.keyboard.press("Shift+X")
    expect(page.get_by_text("Sound is off.")).to_be_hidden()


@pytest.mark.parametrize(("level", "title", "sound"), [(3, "Unusual wave", CHIME), (7, "TSUNAMI ALERT", SIREN)])
def test_an_alarm_comes_with_its_sound_without_a_reload(site, visit, level, title, sound):
    page = visit(site.gauge())
    expect(page.locator("h1")).to_have_text("The gauge sees calm water")
    turn_sound_on(page)
    site.alert(level=level).settle()
    expect(page).to_have_title(re.compile(f"^{title} at quay"))
    assert first_sound(page) == sound


def test_acknowledging_on_one_screen_silences_another(site, visit):
    site.gauge().alert().settle()
    desk = visit(site)
    turn_sound_on(desk)
    assert first_sound(desk) == SIREN
    acknowledge_button(visit(site, **PHONE)).tap()
    expect(desk.locator("#banners")).to_contain_text("Acknowledged")
    assert sounds_during_four_seconds(desk) == set()


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desk", "phone"])
def test_a_double_click_on_turn_sound_on_does_not_acknowledge(site, visit, device):
    page = visit(site.gauge().alert().settle(), **device)
    expect(acknowledge_button(page)).to_be_visible()
    place = acknowledge_button(page).bounding_box()
    page.get_by_role("button", name="Turn sound on").dblclick(delay=150)
    wait_until(page, lambda: SIREN in page.evaluate("sounds"))
    assert acknowledge_button(page).bounding_box() == place
    assert site.banner()["sound"] == "siren"


def test_a_second_station_changes_the_title_and_the_announcement(site, visit):
    site.gauge().gauge("pier", position=NEARBY).alert(level=8).settle().acknowledge()
    page = visit(site)
    expect(page).to_have_title(re.compile(r"^TSUNAMI ALERT at quay \(acknowledged\)"))
    site.alert("pier", 5).settle()
    expect(page).to_have_title(re.compile("^TSUNAMI ALERT at quay and 1 more station ·"))
    expect(page.locator("#announcement")).to_contain_text("New: pier")


def test_many_alarms_leave_a_phones_screen_free(tmp_path, visit):
    flooded = [f"flooded{index}" for index in range(4)]
    tables = "".join(f"[stations.{name}.thresholds.flood]\nabove = 1\naverage_seconds = 10\n" for name in flooded)
    with WebHost(tmp_path, NO_FORECASTS + tables) as site:
        for name in flooded:
            site.gauge(name, level=1.5)
        for index in range(6):
            site.gauge(f"wave{index}").alert(f"wave{index}")
        banners = visit(site.settle(), **PHONE).locator("#banners")
        expect(banners).to_contain_text("Also: The water at flooded0 is above flood and 3 more stations")
        assert banners.bounding_box()["height"] < PHONE["viewport"]["height"] / 5


def test_acknowledge_is_two_keys_away(site, visit):
    page = visit(site.gauge().alert().settle())
    expect(page.locator("#banners")).to_contain_text("TSUNAMI ALERT")
    page.locator(".stations a").last.focus()
    page.keyboard.press("a")
    page.keyboard.press("Enter")
    wait_until(page, lambda: not site.banner()["unacknowledged"])


def test_dismissing_can_reject_the_period(site, visit):
    site.tsunami()
    page = visit(site)
    page.get_by_role("button", name="Dismiss as false").click()
    page.get_by_label("Reason").fill("A boat")
    page.get_by_label("Also reject its levels, from 1 Mar 2026, 00:28 UTC").check()
    page.get_by_role("button", name="Dismiss", exact=True).click()
    expect(page.locator("#banners")).to_be_empty()
    assert [correction["kind"] for correction in site.get("stations/quay/corrections")] == ["reject"]


def test_a_dismissal_is_listed_with_its_reason_as_text(site, visit):
    page = visit(site.gauge().alert().settle())
    page.get_by_role("button", name="Dismiss as false").click()
    page.get_by_label("Reason").fill("A boat <b>under</b> the sonar")
    page.get_by_label("Your name").fill("Ana")
    page.get_by_role("button", name="Dismiss", exact=True).click()
    expect(page.locator("#banners")).to_be_empty()
    page.get_by_role("link", name="Alarms").click()
    expect(page.locator("main")).to_contain_text(re.compile("Dismissed as false by Ana .*: A boat <b>under</b>"))


def test_the_siren_can_be_silenced_while_the_host_is_down(site, visit):
    page = visit(site.gauge().alert().settle())
    expect(acknowledge_button(page)).to_be_visible()
    site.stop_serving()
    acknowledge_button(page).click()
    expect(page.locator("#banners")).to_contain_text("Not acknowledged, and silenced only on this page")
    site.serve()
    assert sounds_during_four_seconds(page) == set()


def test_an_alert_that_came_and_went_unseen_is_shown_until_it_is_acknowledged(site, visit):
    page = visit(site.gauge().alert(level=0, event="missed", onset=at(EPOCH - 7200), peak=2.0).settle())
    expect(page.locator("#banners")).to_contain_text("Ended: ")
    acknowledge_button(page).click()
    expect(page.locator("#banners")).to_be_empty()


def test_a_drill_says_exercise_everywhere(site, visit):
    site.gauge().desk.start_drill(["quay"], "Ana")
    page = visit(site.work(1).work(100).gauge().settle())
    expect(page).to_have_title(re.compile("^EXERCISE"))
    for part in ("#banners", ".figures", ".stations"):
        expect(page.locator(part)).to_contain_text("EXERCISE")
    page.locator(".stations a").click()
    expect(page.locator(".wave-card h2")).to_contain_text("EXERCISE")


def test_a_simulated_gauges_alert_says_exercise(site, visit):
    page = visit(site.gauge().alert(simulated=True).settle())
    expect(page).to_have_title(re.compile("^EXERCISE"))
    expect(page.locator("h1")).to_have_text("EXERCISE: Wave alert at 1 station")


def test_an_event_is_shown_on_the_map_and_in_a_table(site, visit):
    site.gauge(records=0).gauge("pier", records=0, position=NEARBY).gauge("far", position=FAR_AWAY)
    site.tsunami("pier", height=0.4, quiet=2100, lasting=1200)
    site.tsunami("quay", height=0.8)
    page = visit(site)
    expect(page.locator(".figures .lead")).to_contain_text(re.compile(r"1\.6\d.mat quay"))
    expect(page.locator(".arrivals tbody .name a")).to_have_text(["quay", "pier", "far"])
    expect(page.locator(".map circle.alert")).to_have_count(2)
    wait_until_painted(page, ".map", "land")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the table").click()
    assert len(download.value.path().read_text().splitlines()) == 3


def test_a_network_whose_gauges_have_all_stopped_is_not_live(site, visit):
    page = visit(site.gauge().gauge("pier").work(400).settle())
    turn_sound_on(page)
    expect(page.locator("#contact")).to_have_text("No gauge on watch")
    expect(acknowledge_button(page)).to_be_visible()
    assert first_sound(page) == CHIME


def test_an_undelivered_notification_says_so(tmp_path, visit):
    with Phone() as phone:
        phone.status = 401
        (tmp_path / "urls").write_text(phone.url)
        with WebHost(tmp_path, NOTIFY + NO_FORECASTS) as site:
            site.gauge().alert().until(lambda: site.writer.vitals.health_fault)
            page = visit(site.settle(), "#/alarms")
            expect(page.locator(".log li", has_text="Not delivered").last).to_contain_text("TSUNAMI ALERT")


def test_nothing_is_calm_while_the_broker_is_gone(site, visit):
    site.gauge()
    site.connected = False
    site.fault = "The broker refused the connection."
    page = visit(site.settle())
    expect(page.locator("#banners")).to_contain_text(site.fault)
    expect(page.locator(".badge")).to_contain_text("Unknown")


def test_nothing_is_calm_until_a_lost_host_is_back(site, visit):
    page = visit(site.gauge(), "#/stations/quay")
    expect(page.locator(".badge")).to_contain_text("Calm")
    turn_sound_on(page)
    site.stop_serving()
    page.evaluate("skippedSeconds = 70")
    expect(page.locator("#banners")).to_contain_text("NOT LIVE")
    expect(page.locator(".badge")).to_contain_text("Unknown")
    assert first_sound(page) == CHIME
    site.serve()
    expect(page.locator(".badge")).to_contain_text("Calm")
    expect(page.locator("#banners")).to_be_empty()


def test_an_alarm_is_acknowledged_behind_a_password(tmp_path, visit):
    (tmp_path / "password").write_text("twelve or more")
    with WebHost(tmp_path, web='username = "harbour"\npassword_file = "password"') as site:
        login = {"username": "harbour", "password": "twelve or more"}
        page = visit(site.gauge().alert().settle(), http_credentials=login)
        acknowledge_button(page).click()
        expect(page.locator("#banners small")).to_have_text("Acknowledged")
