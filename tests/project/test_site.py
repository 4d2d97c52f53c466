"""The manual builds into a site, which a browser can read and search with no other host."""

import shutil
from urllib.parse import urlparse

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from nbclient import NotebookClient
from playwright.sync_api import expect, sync_playwright

from support import ROOT

HOST = "manual.localhost"


def code_of(notebook):
    return [cell.source for cell in notebook.cells]


@pytest.fixture
def site(tmp_path, monkeypatch, executed_notebooks):
    """A strict build, which raises on any warning."""
    execute = NotebookClient.execute

    def execute_once(client):
        done = [run for run in executed_notebooks if code_of(run) == code_of(client.nb)]
        return done[0] if done else execute(client)

    monkeypatch.setattr(NotebookClient, "execute", execute_once)
    monkeypatch.chdir(ROOT)
    config = load_config(strict=True, site_dir=str(tmp_path / "site"))
    config.plugins.on_startup(command="build", dirty=False)
    build(config)
    config.plugins.on_shutdown()
    return tmp_path / "site"


def test_the_site_builds_strictly_and_works_on_its_own(site):
    strays = []

    def serve(route):
        """Answers every request from the folder, so none reaches a network."""
        url = urlparse(route.request.url)
        if url.hostname == HOST and (file := site / url.path.lstrip("/")).is_file():
            route.fulfill(path=file)
        else:
            strays.append(route.request.url)
            route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = browser.new_context()
        context.route("**/*", serve)
        page = context.new_page()

        page.goto(f"http://{HOST}/notebooks/paper-method.html")
        assert page.locator("article .output img").count() >= 3
        assert page.locator("article math mfrac").count() >= 1
        assert "\\lambda" not in page.inner_text("article")

        for name, first in (("api", "audit"), ("api-sklearn", "Debiaser")):
            page.goto(f"http://{HOST}/{name}.html")
            assert page.locator("article h2").first.inner_text().startswith(first)
        assert "score_column" not in " ".join(page.locator("article h3").all_inner_texts())

        page.goto(f"http://{HOST}/index.html")
        assert "fairaudit.audit(" in page.locator("article code").first.inner_text()
        page.get_by_role("textbox", name="Search").press_sequentially("largest_bias")
        hit = page.locator(".md-search-result a[href*='#fairaudit.metrics.largest_bias']")
        expect(hit).to_have_count(1, timeout=60_000)
        for words in ("equalized odds", "classifier"):
            page.get_by_role("textbox", name="Search").clear()
            page.get_by_role("textbox", name="Search").press_sequentially(words)
            section = f".md-search-result a[href*='python.html'][href$='{words.replace(' ', '-')}']"
            expect(page.locator(section)).to_have_count(1, timeout=60_000)
    assert strays == []
