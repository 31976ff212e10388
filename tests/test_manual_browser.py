"""Read a few pages of the manual in Chromium at a phone's width, served on the loopback address.

The formulas need ``npm install mathjax@4``, and MATHJAX_NODE_MODULES set to the node_modules that it makes.
"""

import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import ModuleType
from urllib.parse import urlsplit

import nbformat
import pytest
from chromium import launch_chromium, needs_chromium
from playwright.sync_api import expect

import bayesreg as br

MATHJAX = os.environ.get("MATHJAX_NODE_MODULES")
pytestmark = needs_chromium

DOCS = Path(__file__).parents[1] / "docs"
PHONE_WIDTH = 390
PATIENCE_MS = 30_000
PAGES = ["index", "api", "model", "troubleshooting", "genindex", "notebooks/stored"]
OVERRIDES = """
include_patterns = ["index.md", "api.md", "model.md", "troubleshooting.md", "notebooks/*"]
nb_execution_excludepatterns = [*nb_execution_excludepatterns, "*.md"]
mathjax_path = "/node_modules/mathjax/tex-mml-chtml.js"
mathjax4_config["loader"] = {"paths": {"fonts": "/node_modules/@mathjax"}}
"""


def stored_notebook():
    """A result's table, and a cell with no output that would fail the build if it were run."""
    exact = br.Model(*br.datasets.diabetes(), br.Gaussian(1), 1).exact()
    table = nbformat.v4.new_output("display_data", {"text/html": exact._repr_html_()})
    cells = [
        nbformat.v4.new_markdown_cell("# Stored outputs"),
        nbformat.v4.new_code_cell("raise RuntimeError('the build ran a notebook')"),
        nbformat.v4.new_code_cell("exact", outputs=[table]),
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    return nbformat.v4.new_notebook(cells=cells, metadata=kernel)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    source, built = folder / "docs", folder / "html"
    shutil.copytree(DOCS, source, ignore=shutil.ignore_patterns("_build", "jupyter_execute", "notebooks"))
    (source / "conf.py").write_text((DOCS / "conf.py").read_text() + OVERRIDES)
    (source / "notebooks").mkdir()
    nbformat.write(stored_notebook(), source / "notebooks" / "stored.ipynb")
    build = subprocess.run([sys.executable, "-m", "sphinx", "-q", source, built], capture_output=True)
    assert build.returncode == 0, build.stderr.decode()
    if MATHJAX:
        (built / "node_modules").symlink_to(Path(MATHJAX).resolve())
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=built)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def page(site):
    with launch_chromium() as browser:
        page = browser.new_page(base_url=site, viewport={"width": PHONE_WIDTH, "height": 800})
        page.set_default_timeout(PATIENCE_MS)
        page.route(lambda url: urlsplit(url).netloc != urlsplit(site).netloc, lambda route: route.abort())
        yield page


def page_width(page):
    return page.evaluate("document.documentElement.scrollWidth")


def test_the_menu_button_leads_to_another_page(page):
    page.goto("/model.html")
    link = page.locator(".bd-sidebar-primary").get_by_role("link", name="API", exact=True)
    expect(link).to_be_hidden()
    page.locator(".primary-toggle:visible").click()
    link.click()
    page.wait_for_url("**/api.html")


def test_the_contents_button_leads_to_a_section(page):
    page.goto("/api.html")
    link = page.locator(".bd-sidebar-secondary").get_by_role("link", name="Priors", exact=True)
    expect(link).to_be_hidden()
    page.locator(".secondary-toggle:visible").click()
    link.click()
    expect(page.locator("#priors > h2")).to_be_in_viewport(timeout=PATIENCE_MS)


@pytest.mark.skipif(MATHJAX is None, reason="MATHJAX_NODE_MODULES is not set")
def test_formulas_are_typeset_and_fit(page):
    page.goto("/model.html")
    page.evaluate("MathJax.startup.promise.then(() => null)")
    formulas = page.locator("article .math")
    assert formulas.count() > 0
    expect(formulas.locator("mjx-math")).to_have_count(formulas.count())
    expect(page.locator("mjx-merror")).to_have_count(0)
    assert page_width(page) <= PHONE_WIDTH
    # A formula that is too long breaks into lines, so nothing of it is scrolled out of sight.
    boxes = page.locator("mjx-container[display]")
    assert max(boxes.evaluate_all("all => all.map(one => one.scrollWidth - one.clientWidth)")) <= 1
    assert max(box.bounding_box()["height"] for box in boxes.all()) < 250, "broken into too many lines"


def test_no_page_is_wider_than_the_phone(page):
    for name in PAGES:
        assert page.goto(f"/{name}.html").ok
        assert page_width(page) <= PHONE_WIDTH, name


def test_the_numbers_of_a_table_stand_apart(page):
    page.goto("/notebooks/stored.html")
    gaps = page.locator("table.dataframe td + td").evaluate_all(
        """cells => cells.map(cell => {
            const text = node => {
                const range = document.createRange();
                range.selectNodeContents(node);
                return range.getBoundingClientRect();
            };
            return text(cell).left - text(cell.previousElementSibling).right;
        })"""
    )
    assert min(gaps) >= 10


def test_every_public_name_is_on_the_api_page(page):
    page.goto("/api.html")
    entries = page.locator("dt.sig[id]").evaluate_all("all => all.map(one => one.id)")
    public = {"Evidence.value", "Evidence.error"}
    for name in dir(br):
        value = getattr(br, name)
        if isinstance(value, ModuleType):
            public |= {f"{name}.{member}" for member in value.__all__}
        else:
            public.add(name)
    # These two are listed under their modules.
    public -= {"Explorer", "Trajectory"}
    assert public - {entry.removeprefix("bayesreg.") for entry in entries} == set()
