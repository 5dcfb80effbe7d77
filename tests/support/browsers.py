"""A driver for a report that is opened from file:// in a real browser."""

import base64
import io
import os
import shutil
import unicodedata
from pathlib import Path

import pytest
from pypdf import PdfReader

webdriver = pytest.importorskip("selenium.webdriver")
from selenium.webdriver.support.wait import WebDriverWait  # noqa: E402

_TIMEOUT_SECONDS = 120
_ERROR_LISTENER_SCRIPT = """if (!window.consoleErrors) {
  window.consoleErrors = [];
  for (const type of ["error", "unhandledrejection", "securitypolicyviolation"])
    addEventListener(type, (event) => consoleErrors.push(String(event.message ?? event.reason ?? event.blockedURI)));
}"""


def _find_executable(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


def _start_chromium(download_directory):
    options = webdriver.ChromeOptions()
    options.binary_location = _find_executable("chromium")
    offline_flags = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"
    for flag in f"--headless --disable-gpu {offline_flags} --blink-settings=preferredColorScheme=0".split():
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    preferences = {
        "download.default_directory": str(download_directory),
        "profile.default_content_setting_values.automatic_downloads": 1,
    }
    options.add_experimental_option("prefs", preferences)
    return webdriver.Chrome(options, webdriver.ChromeService(_find_executable("chromedriver")))


def _start_firefox(download_directory):
    options = webdriver.FirefoxOptions()
    options.binary_location = _find_executable("firefox-esr", "firefox")
    options.add_argument("-headless")
    options.set_preference("layout.css.prefers-color-scheme.content-override", 0)
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(download_directory))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(_find_executable("geckodriver")))


class Page:
    """A window 1024 px wide, in the dark theme. Each action waits for the render, and returns the page."""

    def __init__(self, browser, download_directory):
        self.driver = {"chromium": _start_chromium, "firefox": _start_firefox}[browser](download_directory)
        self.download_directory = Path(download_directory)
        self.driver.set_window_size(1024, 900)
        self.driver.set_script_timeout(_TIMEOUT_SECONDS)

    def open(self, directory, fragment=""):
        """Navigate to the report in `directory`. If it is already open, only the fragment changes."""
        url = (Path(directory) / "report.html").as_uri()
        # Between two files with the same fragment, Firefox's driver returns before the new one has loaded.
        if self.driver.current_url.partition("#")[0] != url:
            self.driver.get("about:blank")
        self.driver.get(f"{url}#{fragment}")
        return self.wait_for_render()

    def close(self):
        self.driver.quit()

    def wait_until(self, condition):
        return WebDriverWait(self.driver, _TIMEOUT_SECONDS, poll_frequency=0.02).until(lambda _: condition())

    def wait_for_render(self):
        self.wait_until(lambda: self.run_script("return document.body.getAttribute('aria-busy') === 'false'"))
        self.run_script(_ERROR_LISTENER_SCRIPT)
        return self

    def get_console_errors(self):
        """Return the errors since the last call, and the URL of any resource that was fetched."""
        urls = self.run_script("return performance.getEntriesByType('resource').map(({ name }) => name)")
        errors = self.run_script("return window.consoleErrors?.splice(0) ?? []")
        return errors + [url for url in urls if not url.startswith(("blob:", "data:"))]

    def run_script(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find_elements(self, selector):
        return self.driver.find_elements("css selector", selector)

    def find_element(self, selector):
        return self.driver.find_element("css selector", selector)

    def get_texts(self, selector):
        return self.run_script(
            "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)", selector
        )

    def get_column(self, table_id, title):
        number = self.get_texts(f"#{table_id} th").index(title) + 1
        return self.get_texts(f"#{table_id} tbody td:nth-child({number})")

    def get_leads(self):
        return self.get_column("signals", "Lead")

    def is_in_viewport(self, selector):
        return self.run_script(
            "const { top, bottom } = arguments[0].getBoundingClientRect();"
            "return top >= 0 && top < bottom && bottom <= innerHeight + 1",
            self.find_element(selector),
        )

    def has_horizontal_overflow(self):
        return any(
            node.get_property("scrollWidth") > node.get_property("clientWidth")
            for node in self.find_elements("html, .dt-layout-table")
        )

    def click_text(self, container_selector, text):
        path = f'.//*[self::a or self::button or self::option or self::th][.="{text}"]'
        # A chart's buttons are added once it is drawn.
        self.wait_until(lambda: self.find_element(container_selector).find_element("xpath", path)).click()
        return self.wait_for_render()

    def fill_field(self, name, text):
        field = self.find_element(f"[name={name}]")
        field.send_keys(webdriver.Keys.CONTROL, "a")
        field.send_keys(webdriver.Keys.DELETE, text)
        return self.wait_for_render()

    def press_keys(self, *keys):
        self.driver.switch_to.active_element.send_keys(*(getattr(webdriver.Keys, key, key) for key in keys))
        return self.wait_for_render()

    def click_element(self, element, x_offset=0, y_offset=0, drag_pixels=0):
        """Click at an offset from the centre of `element`, or drag from there `drag_pixels` to the right."""
        self.run_script("arguments[0].scrollIntoView({ block: 'nearest' })", element)
        actions = webdriver.ActionChains(self.driver, duration=0)
        actions.move_to_element_with_offset(element, x_offset, y_offset).click_and_hold()
        actions.move_by_offset(drag_pixels // 2, 0).move_by_offset(drag_pixels // 2, 0).release().perform()
        return self.wait_for_render()

    def go_back(self):
        self.driver.back()
        return self.wait_for_render()

    def reload(self):
        self.driver.refresh()
        return self.wait_for_render()

    def read_clipboard(self):
        field = self.run_script("return document.body.appendChild(document.createElement('textarea'))")
        field.send_keys(webdriver.Keys.CONTROL, "v")
        return self.run_script("arguments[0].remove(); return arguments[0].value", field)

    def print_pages(self):
        """Print to PDF, and return the text of each page, with its white space collapsed."""
        if isinstance(self.driver, webdriver.Chrome):  # its `print_page` has a fixed timeout of 10 s
            encoded_pdf = self.driver.execute_cdp_cmd("Page.printToPDF", {})["data"]
        else:
            encoded_pdf = self.driver.print_page()
        pdf = PdfReader(io.BytesIO(base64.b64decode(encoded_pdf)))
        return [" ".join(unicodedata.normalize("NFKC", page.extract_text()).split()) for page in pdf.pages]

    def download_file(self, container_selector, text, suffix):
        """Click the button with `text`, and return the bytes of the file that it saves."""

        def find_complete_file():
            files = list(self.download_directory.glob("[!.]*"))
            return len(files) == 1 and files[0].suffix == suffix and files[0].stat().st_size and files[0]

        self.click_text(container_selector, text)
        file = self.wait_until(find_complete_file)
        content = file.read_bytes()
        file.unlink()
        return content
