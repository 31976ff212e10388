"""Use sliders and samplers in a real JupyterLab, started on the loopback address, and watch the page."""

import json
import os
import secrets
import subprocess
import sys
import time
from urllib.parse import urlsplit

import nbformat
import pytest
from chromium import launch_chromium, needs_chromium
from playwright.sync_api import expect

pytestmark = needs_chromium

# Generous, because a first run compiles the solvers.
PATIENCE_SECONDS = 240
PATIENCE = 1000 * PATIENCE_SECONDS
SETUP = """
import bayesreg as br
x, y = br.datasets.sine()
model = br.Model(br.datasets.polynomial(x, 2), y, br.Laplace(1), 4, standardize=True)
"""
EXPLORERS = ["br.explore.geometry(model)", "br.explore.posterior(model)", "br.explore.polynomial(x, y)"]
SLIDERS = ["q", "α and β ×", "α (prior)"]
SAMPLERS = ["gibbs", "pymc"]
# Progress can come and go between two looks at the page, so the page keeps the record itself.
WATCH_FOR_PROGRESS = """cell => new MutationObserver(() => {
    if (cell.querySelector("progress")) cell.dataset.showedProgress = "yes";
}).observe(cell, {childList: true, subtree: true})"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def server(folder):
    """The address of a JupyterLab, with its token."""
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    token = secrets.token_hex()
    environment = os.environ | {name: str(folder / name) for name in folders} | {"JUPYTER_TOKEN": token}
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
    log = folder / "server.log"
    with log.open("w") as sink:
        command = [sys.executable, "-m", "jupyterlab", *options]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=sink, stderr=sink)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "is running at" not in log.read_text():
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        (record,) = (folder / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json")
        yield f"http://127.0.0.1:{json.loads(record.read_text())['port']}/lab?token={token}"
    finally:
        process.terminate()
        process.wait(PATIENCE_SECONDS)


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


class Notebook:
    """A new notebook, open in a page and a workspace of its own, whose first cell is SETUP."""

    def __init__(self, browser, server, path, sources):
        self.path = path
        cells = [nbformat.v4.new_code_cell(source) for source in (SETUP, *sources)]
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), path)
        # Tall enough for JupyterLab to render every cell at once.
        self.page = browser.new_page(viewport={"width": 1100, "height": 2600})
        self.page.set_default_timeout(PATIENCE)
        self.page.on("dialog", lambda dialog: dialog.accept())
        address = urlsplit(server)
        self.page.route(lambda url: urlsplit(url).netloc != address.netloc, lambda route: route.abort())
        self.url = address._replace(path=f"/lab/workspaces/{path.stem}/tree/{path.name}").geturl()
        self.open()

    def open(self):
        self.page.goto(self.url)
        self.page.get_by_text("| Idle").wait_for()

    def cell(self, index):
        return self.page.locator(".jp-CodeCell").nth(index + 1)

    def choose(self, menu, command):
        self.page.get_by_role("menuitem", name=menu, exact=True).click()
        self.page.locator(f".lm-Menu [data-command='{command}']").click()

    def wait_for_cell(self, index):
        expect(self.cell(index).locator(".jp-InputPrompt")).to_have_text(f"[{index + 2}]:", timeout=PATIENCE)

    def save(self):
        with self.page.expect_response(
            lambda response: response.request.method == "PUT" and self.path.name in response.url
        ):
            self.choose("File", "docmanager:save")

    def drag(self, index, pixels):
        """Drag a slider of one explorer, and require that its one visible figure follows."""
        slider = self.cell(index).locator(
            ".widget-slider", has=self.page.get_by_text(SLIDERS[index], exact=True)
        )
        handle = slider.locator(".noUi-handle")
        handle.hover()
        figure = self.cell(index).locator("img:visible")
        expect(figure).to_have_count(1)
        before = figure.get_attribute("src")
        box = handle.bounding_box()
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + pixels, box["y"] + box["height"] / 2)
        self.page.mouse.up()
        expect(figure).not_to_have_attribute("src", before, timeout=PATIENCE)
        # The sliders and their figure are all that shows: no error, and no second copy.
        expect(self.cell(index).locator(".jp-OutputArea-output:visible")).to_have_count(1)


def test_a_figure_follows_its_slider_survives_a_reload_and_outlives_its_kernel(browser, server, folder):
    notebook = Notebook(browser, server, folder / "sliders.ipynb", EXPLORERS)
    page = notebook.page
    notebook.choose("Run", "runmenu:run-all")
    notebook.wait_for_cell(len(EXPLORERS) - 1)
    for index in range(len(EXPLORERS)):
        notebook.drag(index, 80)

    notebook.save()
    saved = nbformat.read(notebook.path, as_version=4)
    for cell in saved.cells[1:]:
        assert sum("image/png" in output.data for output in cell.outputs) == 1
    # What is saved is the figure as the slider left it, with q no longer 1.
    assert "Laplace" not in saved.cells[1].outputs[-1].data["text/plain"]

    notebook.open()
    for index in range(len(EXPLORERS)):
        notebook.drag(index, -50)

    with page.expect_response(lambda response: response.request.method == "DELETE"):
        notebook.choose("Kernel", "kernelmenu:shutdown")
    notebook.open()
    errors = page.get_by_text("model not found")
    # JupyterLab has given up on every widget, and none of its errors shows.
    expect(errors).to_have_count(len(EXPLORERS), timeout=PATIENCE)
    for index in range(len(EXPLORERS)):
        expect(errors.nth(index)).to_be_hidden()
        expect(notebook.cell(index).locator("img:visible")).to_have_count(1)
    page.close()


def test_sampling_shows_progress_and_then_only_the_result(browser, server, folder):
    sources = [f"model.compare(method={method!r}, seed=0, progress=True)" for method in SAMPLERS]
    notebook = Notebook(browser, server, folder / "sampling.ipynb", sources)
    for index in range(len(SAMPLERS)):
        notebook.cell(index).evaluate(WATCH_FOR_PROGRESS)
    notebook.choose("Run", "runmenu:run-all")

    for index in range(len(SAMPLERS)):
        notebook.wait_for_cell(index)
        cell = notebook.cell(index)
        expect(cell).to_have_attribute("data-showed-progress", "yes")
        expect(cell.locator("progress")).to_have_count(0)
        result = cell.locator(".jp-OutputArea-child:visible")
        expect(result).to_have_count(1)
        expect(result).to_contain_text("r_hat")
    notebook.page.close()
