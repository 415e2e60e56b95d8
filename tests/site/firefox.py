"""Drives the system's Firefox through Marionette: Playwright can drive only its own build."""

import socket
from contextlib import contextmanager

import pytest

from tests.site.support import find_browser

marionette_driver = pytest.importorskip("marionette_driver")

# These stop Firefox from making network requests of its own.
OFFLINE_PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.safebrowsing.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "network.proxy.type": 0,
}
# Firefox would otherwise optimize all of Pyodide's WebAssembly in the background, on every load.
PREFERENCES = OFFLINE_PREFERENCES | {"javascript.options.wasm_optimizingjit": False, "ui.prefersReducedMotion": 1}


@contextmanager
def open_firefox(workspace):
    with socket.create_server(("127.0.0.1", 0)) as temporary_socket:
        port = temporary_socket.getsockname()[1]
    binary, workspace = find_browser("firefox-esr", "firefox"), str(workspace)
    firefox = marionette_driver.marionette.Marionette(
        bin=binary, port=port, headless=True, prefs=PREFERENCES, workspace=workspace, gecko_log=workspace
    )
    try:
        firefox.start_session()
        firefox.timeout.implicit = 60
        yield firefox
    finally:
        firefox.cleanup()


class FirefoxPage:
    def __init__(self, firefox):
        self.firefox = firefox

    def wait_until(self, condition):
        marionette_driver.Wait(self.firefox, timeout=60).until(lambda _: condition())

    def find_element(self, selector):
        return self.firefox.find_element(marionette_driver.By.CSS_SELECTOR, selector)

    def get_text(self, selector):
        return self.find_element(selector).get_property("innerText")
