"""Make the tutorials' pictures, by following the tutorials. It needs Chromium, and the `test` extra.

Run `python docs/tools/make_pictures.py`, or name the tutorials, such as `operator`.
"""

import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from browser_support import chromium
from tutorial_support import TUTORIALS, Reader

WIDTH_PX = 1280
COLOURS = 96
DRAWING_TIME_MS = 4000


class Screenshot(NamedTuple):
    """A page of the dashboard, `delay_s` after it shows `text` and after a click on any `button`."""

    address: str
    text: str
    height_px: int
    delay_s: int
    button: str | None = None


# Every other picture is a plot that a command of the tutorial has just written.
SCREENSHOTS = {
    "station.png": Screenshot("#/stations/quay", "First visit", 640, delay_s=90, button="10 min"),
    "calm.png": Screenshot("", "Calm", 320, delay_s=30),
    "alert.png": Screenshot("", "TSUNAMI ALERT", 785, delay_s=10),
}


def save_picture(reader: Reader, link: str) -> None:
    """Save the picture that a tutorial links to, with few colours so that its file is small."""
    source = reader.folder / Path(link).name
    if screenshot := SCREENSHOTS.get(source.name):
        with chromium() as browser:
            page = browser.new_page(viewport={"width": WIDTH_PX, "height": screenshot.height_px})
            page.goto(f"http://127.0.0.1:{reader.web_port}/{screenshot.address}")
            page.get_by_text(screenshot.text).first.wait_for(state="attached")
            page.keyboard.press("Shift+X")  # Any key turns the sound on.
            if screenshot.button:
                page.get_by_text(screenshot.button, exact=True).first.click()
            page.wait_for_timeout(1000 * screenshot.delay_s + DRAWING_TIME_MS)
            page.screenshot(path=source)
    picture = Image.open(source).convert("RGB")
    picture.thumbnail((WIDTH_PX, picture.height), Image.Resampling.LANCZOS)
    target = TUTORIALS / link
    target.parent.mkdir(exist_ok=True)
    picture.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(target, optimize=True)


if __name__ == "__main__":
    for tutorial in sys.argv[1:] or [page.stem for page in TUTORIALS.glob("*.md")]:
        with tempfile.TemporaryDirectory() as folder, chdir(folder), Reader(Path(folder)) as reader:
            reader.follow(tutorial, partial(save_picture, reader))
