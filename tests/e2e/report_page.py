"""A hotspot report, open in headless Chromium, read as a person would read it."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def chromium():
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("chromium is not installed; ./dev test installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )


def number(text):
    """Reads a number as the page prints it, such as 12,345 or a ratio with its sign."""
    return float(text.replace(",", "").rstrip("\N{MULTIPLICATION SIGN}"))


class ReportPage:
    def __init__(self, browser, offline=True):
        self.page = browser.new_page(viewport={"width": 1440, "height": 2200}, offline=offline)
        self.page.set_default_timeout(20_000)
        self.complaints = []
        self.page.on("console", lambda message: self.complaints.append(message.text))
        self.page.on("pageerror", lambda error: self.complaints.append(error.stack))
        self.page.on("request", self._check_request)
        self.url = None

    def _check_request(self, request):
        if request.url != self.url:
            self.complaints.append(f"requested {request.url}")

    def open(self, path):
        self.url = path.as_uri()
        self.page.goto(self.url)
        return self

    def text(self, selector):
        return self.page.text_content(selector)

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def choose(self, selector, option):
        self.page.select_option(selector, label=option)

    def sections(self):
        return self.page.locator("section:visible").evaluate_all("all => all.map(one => one.id)")

    def figures(self):
        return dict(zip(self.texts("#figures dt"), self.texts("#figures dd"), strict=True))

    def table(self, section):
        headings = self.texts(f"#{section} th")
        cells = iter(self.texts(f"#{section} td"))
        rows = zip(*[cells] * len(headings), strict=True)
        return [dict(zip(headings, row, strict=True)) for row in rows]

    def _tooltip(self):
        return dict(zip(self.texts("#tooltip span"), self.texts("#tooltip b"), strict=True))

    def tooltip_of(self, selector, index):
        self.page.locator(selector).nth(index).dispatch_event("pointermove")
        return self._tooltip()

    def _map(self, section, side):
        return self.page.locator(f"#{section} canvas").nth(side)

    def point_at(self, row, column, section="cells", side=0):
        """Moves the mouse to a cell of a heat map, and returns the tooltip."""
        canvas = self._map(section, side)
        x, y = canvas.evaluate(
            """(canvas, [row, column]) => {
              const box = canvas.getBoundingClientRect();
              return [box.x + (column + 0.5) * box.width / canvas.width,
                      box.y + (row + 0.5) * box.height / canvas.height];
            }""",
            [row, column],
        )
        self.page.mouse.move(x, y)
        assert self.page.is_visible("#tooltip")
        return self._tooltip()

    def pixels(self, section="cells", side=0):
        """Returns the heat map's colours, by row and column, as red, green, blue and alpha."""
        width, values = self._map(section, side).evaluate(
            """canvas => [canvas.width, canvas.getContext("2d")
                 .getImageData(0, 0, canvas.width, canvas.height).data.join()]"""
        )
        return np.array(values.split(","), dtype=int).reshape(-1, width, 4)
