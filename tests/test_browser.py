"""The site and the report in headless Chromium, opened as files."""

import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.conftest import run
from tests.test_leaderboard import NAMES, fill

FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


def chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*FLAGS.split(), f"user-data-dir={profile}", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def visit(browser, page, width, height=800):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get(Path(page).resolve().as_uri())


@pytest.fixture
def browser(tmp_path):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    with chromium(tmp_path / "profile") as driver:
        yield driver


def test_pages_fit_sort_and_keep_names_as_text(split, browser):
    fill(split)
    run("leaderboard", "build")
    run("report", "a0.parquet", "-o", "report.html", "--title", NAMES[0])
    for width in (1280, 375):
        for page in ("report.html", "site/entries/a.html", "site/index.html"):
            visit(browser, page, width)
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width
            assert browser.execute_script("return [...document.images].every(image => image.naturalWidth > 0)")
            assert NAMES[0] in browser.find_element(By.TAG_NAME, "body").text
            assert not browser.get_log("browser")

    def shown():
        return [link.text for link in browser.find_elements(By.CSS_SELECTOR, ".sortable td.method a")]

    assert set(shown()) >= set(NAMES)
    heading = browser.find_elements(By.CSS_SELECTOR, ".sortable th button")[2]
    heading.click()
    assert (shown()[0], shown()[-1]) == ("peeked", NAMES[2])
    heading.click()
    assert (shown()[0], shown()[-1]) == (NAMES[2], "peeked")
    browser.find_element(By.LINK_TEXT, "=1+1").click()
    assert browser.title == "=1+1"
