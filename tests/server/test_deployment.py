"""The server among other programs: a proxy that adds TLS, another browser, and the viewer's package."""

import hashlib
import re
import shutil
import socket
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from hhmodel.data import EXAMPLE

# SHA-256 of build/viewer/ in the npm package molstar 5.11.0
VIEWER = {
    "molstar.js": "7fad5561c74bc900930fb57d6ab028d1aafdda82223a901bf932b1098e84f1f3",
    "molstar.css": "5b68ceb6d3642549b4e9b2c071e58e41b98a5350ae269180587b39da86925d55",
}
SEQUENCE = "".join((EXAMPLE / "query.fasta").read_text().split("\n")[1:])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.mark.parametrize("name", VIEWER)
def test_the_viewer_is_the_one_that_its_makers_published(server, name):
    assert hashlib.sha256(server.http.get(f"{server.address}molstar/{name}").content).hexdigest() == VIEWER[name]


@pytest.fixture
def proxy(searching_server, tmp_path, needs, until):
    """nginx on loopback, set up as the manual says. Gives its address and its certificate."""
    needs(nginx := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin"), "nginx")
    needs(shutil.which("openssl"), "openssl")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *subject], cwd=tmp_path, check=True, capture_output=True)
    place = "127.0.0.1", free_port()
    manual = (Path(__file__).parents[2] / "docs" / "server.md").read_text()
    site = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1].replace("listen 443", "listen {}:{}".format(*place))
    site = site.replace("http://127.0.0.1:8000/", searching_server.address)
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    head = "daemon off; master_process off; pid nginx.pid; events {}"
    (tmp_path / "nginx.conf").write_text(f"{head} http {{ {scratch}\n{site} }}")

    def listens():
        with socket.socket() as client:
            return client.connect_ex(place) == 0

    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            until(listens, 30)
            yield "https://{}:{}/hhmodel/".format(*place), tmp_path / "cert.pem"
        finally:
            process.terminate()


def test_the_token_works_behind_a_tls_proxy(proxy, searching_server, page):
    address, certificate = proxy
    trust = ssl.create_default_context(cafile=certificate)
    with httpx.Client(base_url=address, verify=trust, trust_env=False) as client:
        assert client.get("api/settings").status_code == 401
        assert client.get("api/settings", headers=searching_server.http.headers).status_code == 200

    page.goto(address)
    page.get_by_label("Access token").fill(searching_server.token)
    page.get_by_role("button", name="Continue").click()
    page.locator("#pasted").fill(f">my protein\n{SEQUENCE[:60]}")
    page.get_by_role("button", name="Build the model").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Search result").click()
    assert download.value.path().read_text().startswith("Query         my\n")
    assert page.url.startswith(f"{address}#job=")


@pytest.fixture
def firefox(server, needs, tmp_path):
    """Driven by Mozilla's own client, since Playwright needs a build of its own."""
    needs(program := shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    # Whatever Firefox would ask of other hosts goes to the server under test instead, which refuses it.
    address = httpx.URL(server.address)
    prefs = {"network.proxy.type": 1, "network.proxy.failover_direct": False, "network.proxy.allow_bypass": False}
    for kind in ("http", "ssl"):
        prefs |= {f"network.proxy.{kind}": address.host, f"network.proxy.{kind}_port": address.port}
    places = {"port": free_port(), "gecko_log": str(tmp_path / "firefox.log"), "workspace": str(tmp_path)}
    browser = Marionette(bin=program, app="fxdesktop", headless=True, prefs=prefs, **places)
    try:
        browser.start_session()
        browser.timeout.implicit = 240
        yield browser
    finally:
        browser.cleanup()


def test_the_page_in_firefox(firefox, server, tmp_path, until):
    def find(selector):
        return firefox.find_element("css selector", selector)

    firefox.navigate(server.address)
    find("#start:not([hidden]) #example-search").click()
    until(lambda: find("#pasted").get_property("value") == (EXAMPLE / "query.hhr").read_text())
    find("[data-list=templates]").send_keys(str(EXAMPLE / "templates" / "1ez4_A.pdb.gz"))
    find("#options summary").click()
    find("[name=range]").send_keys("11-70")
    find("#submit").click()
    find("#result:not([hidden]) #strip").send_keys(Keys.ARROW_RIGHT)
    assert find("#residue").text.startswith("A 11 V, confidence")
    assert len(firefox.find_elements("css selector", "#strip span")) == 60
    assert len(firefox.find_elements("css selector", "#hits input")) == 1
    find("#viewer[data-atoms], #viewer > .notice")  # without a display, it may have no WebGL
    assert not find("#error").is_displayed()
    (tmp_path / "firefox.png").write_bytes(firefox.screenshot(format="binary"))
