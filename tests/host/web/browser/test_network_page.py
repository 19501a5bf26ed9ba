import pytest
from playwright.sync_api import expect

from browser_support import wait_until
from service_support import EPOCH


@pytest.fixture
def large_site(site):
    rows = [(f"g{number:03}", EPOCH) for number in range(120)]
    site.db.executemany("INSERT INTO stations (name, heard) VALUES (?, ?)", rows)
    return site.settle()


@pytest.mark.parametrize("way_back", ["history", "link", "reload"])
def test_the_list_comes_back_as_it_was_left(large_site, visit, way_back):
    page = visit(large_site)
    page.get_by_role("searchbox").fill("g0")
    expect(page.locator(".pager")).to_contain_text("of 100")
    page.get_by_role("button", name="Next").click()
    link = page.get_by_role("link", name="g090")
    link.focus()
    place = page.evaluate("scrollY")
    assert place > 1000
    if way_back == "reload":
        page.reload()
    else:
        link.press("Enter")
        expect(page.locator("h1")).to_have_text("g090")
        if way_back == "history":
            page.go_back()
        else:
            page.get_by_role("link", name="All stations").click()
    expect(link).to_be_focused()
    expect(page.locator(".pager")).to_contain_text("51 to 100 of 100")
    expect(page.get_by_role("searchbox")).to_have_value("g0")
    assert page.evaluate("scrollY") == pytest.approx(place, abs=2)


def test_a_page_that_is_being_left_does_not_change_the_next_ones_address(site, visit):
    page = visit(site.gauge().settle(), "#/stations/quay")
    button = page.get_by_role("button", name="6 h", exact=True)
    button.evaluate("button => { location.hash = '#/?search=qu'; button.click(); }")
    expect(page.get_by_role("searchbox")).to_have_value("qu")


def test_paging_with_the_host_down_says_so(large_site, visit):
    page = visit(large_site)
    expect(page.locator(".pager")).to_contain_text("1 to 50 of 120")
    large_site.stop_serving()
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".list")).to_have_text("These stations cannot be listed. The host does not answer.")


def test_a_banners_link_shows_its_stations_whatever_the_search(site, visit):
    site.gauge().gauge("pier").alert().alert("pier").settle()
    page = visit(site, "#/?search=other")
    page.locator("#banners a").click()
    expect(page.locator(".arrivals tbody .name a")).to_have_count(2)


def test_a_mistyped_station_is_not_taken_for_a_lost_host(site, visit):
    page = visit(site.gauge(), "#/stations/<img src=x>%")
    expect(page.locator("main")).to_contain_text("The store has no station")
    for seconds in (6, 12, 18):
        page.evaluate(f"skippedSeconds = {seconds}")
        page.wait_for_event("response", lambda response: response.url.endswith("/summary"))
    expect(page.locator("#contact")).to_contain_text("Live")
    expect(page.locator("#banners")).to_be_empty()


def test_the_map_joins_stations_across_the_antimeridian(site, visit):
    page = visit(site.gauge("suva", position=(-18.1, 178.4)).gauge("apia", position=(-13.8, -171.8)).settle())
    circles = page.locator(".map circle")
    wait_until(page, lambda: circles.count() == 2)
    suva, apia = (float(circles.filter(has_text=name).get_attribute("cx")) for name in ("suva", "apia"))
    assert 0 < apia - suva < page.viewport_size["width"] / 2
