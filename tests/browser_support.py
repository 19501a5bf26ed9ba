"""Chromium through Playwright, and Firefox through WebDriver BiDi, which it speaks with no driver."""

import itertools
import json
import re
import shutil
from contextlib import contextmanager

from support import Process, free_port, listening, wait_for
from web_support import REFRESH_S

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--autoplay-policy=document-user-activation-required"),
]
# With no name lookups, Firefox cannot call its maker's services.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
TIMEOUT_MS = 60_000
# This records each sound and the level chart's labels, and lets a test move the page's calendar clock on.
SPY_SCRIPT = """
    window.sounds = [];
    window.skippedSeconds = 0;
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function () { window.sounds.push(this.type); start.call(this); };
    const now = Date.now;
    Date.now = () => now() + 1000 * window.skippedSeconds;
    window.labels = [];
    const fillText = CanvasRenderingContext2D.prototype.fillText;
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
        if (this.canvas.closest(".levels")) {
            window.labels.push({ text, x, y, width: this.measureText(text).width });
        }
        fillText.call(this, text, x, y);
    };
"""
SIREN = "square"
CHIME = "triangle"
COUNT_PIXELS = """(canvas, name) => {
    const hex = getComputedStyle(canvas).getPropertyValue(name).trim();
    const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let found = 0;
    for (let i = 0; i < data.length; i += 4) {
        found += data[i + 3] > 99 && wanted.every((part, j) => Math.abs(data[i + j] - part) < 6);
    }
    return found;
}"""


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


def open_page(context, site, fragment, faults):
    """Open a page that adds to `faults` each script error, breach of the policy, and request to another server."""

    def on_console(message):
        if re.search("Security Policy|Trusted", message.text):
            faults.append(message.text)

    def on_request(request):
        if not request.url.removeprefix("blob:").startswith(site.url):
            faults.append(request.url)

    page = context.new_page()
    page.set_default_timeout(TIMEOUT_MS)
    page.add_init_script(SPY_SCRIPT)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", on_console)
    page.on("request", on_request)
    page.goto(f"{site.url}/{fragment}")
    return page


def wait_until(page, condition):
    """Playwright's own wait would evaluate text as a script, which the page forbids."""
    for _ in range(TIMEOUT_MS // 100):
        if condition():
            return
        page.wait_for_timeout(100)
    raise TimeoutError(condition)


def count_pixels(page, chart, colour):
    return page.locator(f"{chart} canvas").first.evaluate(COUNT_PIXELS, f"--{colour}")


def wait_until_painted(page, chart, colour):
    wait_until(page, lambda: count_pixels(page, chart, colour) > 3)


def sounds_during_four_seconds(page):
    """Return the waveforms that are played meanwhile. That is longer than the chime's interval."""
    page.evaluate("sounds.length = 0")
    for _ in range(round(4 / REFRESH_S) + 1):
        page.wait_for_event("response", lambda response: response.url.endswith("/summary"))
    return set(page.evaluate("sounds"))


class Firefox:
    """One tab. `errors` collects what the browser logs as an error."""

    def __init__(self, socket):
        self._socket = socket
        self._ids = itertools.count(1)
        self.errors = []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self._tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **parameters):
        command_id = next(self._ids)
        self._socket.send(json.dumps({"id": command_id, "method": method, "params": parameters}))
        while True:
            message = json.loads(self._socket.recv(TIMEOUT_MS / 1000))
            if message.get("id") == command_id:
                assert message["type"] == "success", message
                return message["result"]
            if message["type"] == "event" and message["params"].get("level") == "error":
                self.errors.append(message["params"]["text"])

    def goto(self, url):
        self.send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, expression):
        target = {"context": self._tab, "sandbox": "test"}
        outcome = self.send("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert outcome["type"] == "success", outcome
        return outcome["result"]

    def wait_for_text(self, selector, text):
        expression = f"document.querySelector({selector!r})?.textContent ?? ''"
        wait_for(lambda: text in self.evaluate(expression)["value"], what=f"{text!r} in {selector}")

    def click(self, selector):
        element = {"sharedId": self.evaluate(f"document.querySelector({selector!r})")["sharedId"]}
        steps = [
            {"type": "pointerMove", "x": 0, "y": 0, "origin": {"type": "element", "element": element}},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self.send("input.performActions", context=self._tab, actions=[mouse])


@contextmanager
def firefox(folder):
    from websockets.sync.client import connect

    profile = folder / "profile"
    profile.mkdir()
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in FIREFOX_PREFERENCES.items()]
    (profile / "user.js").write_text("".join(lines))
    port = free_port()
    arguments = ("--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", str(port))
    with Process(folder / "firefox.log", "env", f"HOME={folder}", FIREFOX, *arguments) as process:
        wait_for(lambda: listening(port) and "WebDriver BiDi listening" in process.output(), what="Firefox")
        with connect(f"ws://127.0.0.1:{port}/session", proxy=None, max_size=None) as socket:
            yield Firefox(socket)
