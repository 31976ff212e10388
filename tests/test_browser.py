"""Move the sliders in a real JupyterLab, started on the loopback address, and watch the figure."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from urllib.parse import urlsplit

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")

# Generous, because a first run compiles the solvers.
PATIENCE_SECONDS = 240
SETUP = """
import bayesreg as br
x, y = br.datasets.sine()
model = br.Model(br.datasets.polynomial(x, 2), y, br.Laplace(1), 4, standardize=True)
"""
CELLS = ["br.explore.geometry(model)", "br.explore.posterior(model)", "br.explore.polynomial(x, y)"]


@pytest.fixture
def notebook_url(tmp_path):
    cells = [nbformat.v4.new_code_cell(source) for source in (SETUP, *CELLS)]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "sliders.ipynb")
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    token = secrets.token_hex()
    environment = os.environ | {name: str(tmp_path / name) for name in folders} | {"JUPYTER_TOKEN": token}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        # These three would otherwise reach for the network.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    log = tmp_path / "server.log"
    with log.open("w") as sink:
        command = [sys.executable, "-m", "jupyterlab", *options]
        server = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=sink, stderr=sink)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "is running at" not in log.read_text():
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        (record,) = (tmp_path / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json")
        yield f"http://127.0.0.1:{json.loads(record.read_text())['port']}/lab/tree/sliders.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait(PATIENCE_SECONDS)


@pytest.fixture
def page(notebook_url):
    with sync_playwright() as playwright:
        flags = [
            "--disable-gpu",
            "--disable-quic",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        # Tall enough for JupyterLab to render every cell at once.
        page = browser.new_page(viewport={"width": 1100, "height": 2600})
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        page.route(
            lambda url: urlsplit(url).netloc != urlsplit(notebook_url).netloc, lambda route: route.abort()
        )
        page.goto(notebook_url)
        yield page
        browser.close()


def test_dragging_a_slider_redraws_its_figure(page):
    patience = 1000 * PATIENCE_SECONDS
    page.get_by_text("| Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
    figures = page.locator(".jp-OutputArea img")
    expect(figures).to_have_count(len(CELLS), timeout=patience)

    for index, label in enumerate(["q", "α and β ×", "α (prior)"]):
        figure = figures.nth(index)
        before = figure.get_attribute("src")
        cell = page.locator(".jp-CodeCell").nth(index + 1)
        slider = cell.locator(".widget-slider", has=page.get_by_text(label, exact=True))
        slider.locator(".noUi-handle").hover()
        box = slider.locator(".noUi-handle").bounding_box()
        page.mouse.down()
        page.mouse.move(box["x"] + 80, box["y"] + box["height"] / 2, steps=4)
        page.mouse.up()
        expect(figure).not_to_have_attribute("src", before, timeout=patience)

    # Each figure was replaced where it stood, and no error or second copy appeared.
    expect(page.locator(".jp-OutputArea-output")).to_have_count(2 * len(CELLS))
    expect(figures).to_have_count(len(CELLS))
