import shutil

from selenium import webdriver
from selenium.webdriver import Keys

import detmap
from support import pages, scenes


def test_the_page_in_firefox(tmp_path):
    result = detmap.evaluate(*scenes.natural(19, classes=6), report=tmp_path / "report.html")
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as browser:
        browser.get((tmp_path / "report.html").as_uri())
        pages.assert_shows(browser.execute_script(f"return {pages.SHOWN}"), result, result.point.confidence)
        field = browser.find_element("id", "threshold")
        field.send_keys(Keys.BACKSPACE * len(field.get_property("value")), "0.6")
        browser.find_element("css selector", "#findings button").click()
        pages.assert_shows(browser.execute_script(f"return {pages.SHOWN}"), result, 0.6)
        browser.find_element("css selector", "#examples button").click()
        browser.find_element("id", "stage").click()
        assert browser.find_element("id", "picked").text.startswith(("found: ", "false: ", "missed: "))
