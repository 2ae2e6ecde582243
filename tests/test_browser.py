"""The site and the report in headless Chromium, opened as files."""

import os
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

import cdcl_bench
from tests.conftest import run
from tests.test_leaderboard import NAMES, add, fill

FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)
# The size in pixels of the smallest text, allowing for any scaling of the SVG that holds it.
SMALLEST_TEXT = """return Math.min(...[...document.body.querySelectorAll("*")]
  .filter(e => e.checkVisibility() && [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
  .map(e => parseFloat(getComputedStyle(e).fontSize) * (e.getScreenCTM ? e.getScreenCTM().a : 1)))"""
# For each point of the plot and each name of the table: its name, and the link that a click at its centre would open.
TARGETS = """return [...document.querySelectorAll(".plot circle, td.method a")].map(e => {
  e.scrollIntoView({block: "center"});
  const box = e.getClientRects()[0], hit = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  return [e.closest("a").innerText, hit.closest("a").href.split("/").pop()] })"""


def chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*FLAGS.split(), f"user-data-dir={profile}", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def visit(browser, page, width, height=800, scheme="light"):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.execute_cdp_cmd(
        "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
    )
    browser.get(Path(page).resolve().as_uri())


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    with chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture(scope="module")
def site(browser, corpus, tmp_path_factory):
    """Two splits. Only the entry `a` has a report, and `twin` has the name and the figures of `b`."""
    folder = tmp_path_factory.mktemp("board")
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setenv("CDCL_BENCH_CACHE", str(folder / "cache"))
        split = cdcl_bench.make_split("toy", corpus)
        add(split, "a", [0.8] * 3, method=NAMES[0])
        run("leaderboard", "build")
        fill(split)
        shutil.copytree("submissions/b", "submissions/twin")
        add(cdcl_bench.make_split("other", corpus, seed=1), "elsewhere", 0.3)
        run("leaderboard", "build", "--no-reports")
    return folder / "site"


def names(browser):
    return [link.text for link in browser.find_elements(By.CSS_SELECTOR, "td.method a")]


def is_on_screen(browser, element):
    box, screen = element.rect, browser.execute_script("return [innerWidth, innerHeight]")
    return box["x"] >= 0 and box["x"] + box["width"] <= screen[0] and box["y"] + box["height"] <= screen[1]


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_every_page_fits_is_legible_and_needs_no_network(browser, site, width, scheme):
    for page in ("index.html", "submit.html", "entries/a.html", "reports/a.html"):
        visit(browser, site / page, width, scheme=scheme)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width, page
        assert browser.execute_script(SMALLEST_TEXT) >= 11, page
        assert browser.execute_script("return [...document.images].every(image => image.naturalWidth > 0)")
        assert not browser.find_elements(By.CSS_SELECTOR, "[src]:not([src^='data:']), link:not([href^='data:'])")
        body = browser.find_element(By.TAG_NAME, "body")
        red = int(body.value_of_css_property("background-color").partition("(")[2].split(",")[0])
        assert (red < 50) == (scheme == "dark")
        assert page == "submit.html" or NAMES[0] in body.text
        assert not browser.get_log("browser")


def test_a_phone_shows_the_leader_how_to_submit_and_test_ood_at_once(browser, site):
    visit(browser, site / "index.html", 390, 664)
    verdict = browser.find_element(By.CLASS_NAME, "verdict")
    assert verdict.text.startswith(f"{NAMES[0]} leads") and "points over blind" in verdict.text
    assert is_on_screen(browser, verdict) and is_on_screen(browser, browser.find_element(By.LINK_TEXT, "How to submit"))
    method, ood = browser.find_elements(By.CSS_SELECTOR, ".sortable th")[1:3]
    assert "OOD" in ood.text and is_on_screen(browser, ood)
    browser.execute_script("document.querySelector('.scroll').scrollLeft = 9999")
    assert is_on_screen(browser, method) and ood.rect["x"] < method.rect["x"]


@pytest.mark.parametrize("width", [1280, 390])
def test_every_point_and_row_is_named_and_opens_its_own_entry(browser, site, width):
    visit(browser, site / "index.html", width)
    entries = {NAMES[0]: "a", "=1+1 [b]": "b", "=1+1 [twin]": "twin", NAMES[2]: "c", "peeked": "peeked", "dual": "dual"}
    targets = browser.execute_script(TARGETS)
    assert len(targets) == 3 * len(entries)
    assert all(f"{entries[name.strip().removesuffix(' (not ranked)')]}.html" == link for name, link in targets)


def test_the_keyboard_sorts_and_leads_to_a_report_and_back(browser, site):
    def choose(text):
        """Tab to it, and press Enter."""
        for _ in range(40):
            ActionChains(browser).send_keys(Keys.TAB).perform()
            if " ".join(browser.switch_to.active_element.text.split()).startswith(text):
                return browser.switch_to.active_element.send_keys(Keys.ENTER)
        pytest.fail(f"the keyboard does not reach {text}")

    visit(browser, site / "index.html", 1280)
    choose("other@v1")
    assert browser.current_url.endswith("boards/other-v1-test-VMR.html") and names(browser) == ["elsewhere"]
    choose("toy@v1")
    choose("OOD R1@0.5")
    assert (names(browser)[0], names(browser)[-1]) == ("peeked", NAMES[2])
    browser.find_element(By.LINK_TEXT, NAMES[0]).send_keys(Keys.ENTER)
    assert browser.title == NAMES[0] and "rank 1 of 4" in browser.find_element(By.TAG_NAME, "h2").text
    for link in ("Report", "Back to the entry", "Back to VMR"):
        choose(link)
    assert NAMES[0] in browser.find_element(By.CSS_SELECTOR, "tr:target").text
