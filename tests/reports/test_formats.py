"""Each format of report, from real runs."""

import os
import re
import shutil
from importlib.util import find_spec
from xml.etree import ElementTree

import pytest

from rl_conformance.contracts import CONTRACTS
from tests.support import require

HOSTILE = "<script>window.hacked=1</script>\"'|`*[a](b)\x1b[31m"
AS_TEXT = HOSTILE.replace("\x1b", "\\x1b")
FORMATS = [f"--rl-report=out.{ending}" for ending in ("html", "md", "svg")]


@pytest.fixture
def hostile(project):
    """A run whose target has markup in a variant's name, in an exception and in its file's name."""
    code = f"""
        class Rude(Deaf):
            def loop(self, budget):
                if self.timesteps:
                    raise ValueError({HOSTILE!r})
                super().loop(budget)
        """
    project.target("TinyAdapter(Untidy)", f"TinyAdapter(Rude, name={HOSTILE!r})", code=code, name="<i>.py")
    return project.judge(*FORMATS, "--rl-conformance=absent", "--color=no", "-v", target="<i>.py")


@pytest.fixture(scope="module")
def browser():
    require(find_spec("playwright") and shutil.which("chromium"), "Chromium with Playwright")
    from playwright.sync_api import sync_playwright

    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    offline += ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)


@pytest.mark.skipif(os.name == "nt", reason="no file can be called <i>.py there")
class TestATargetsTextStaysText:
    def test_in_the_terminal(self, hostile):
        assert AS_TEXT in hostile.text
        assert "\x1b" not in hostile.text

    def test_in_markdown(self, hostile, project):
        page = (project.path / "out.md").read_text("utf-8")
        assert "\x1b" not in page
        assert f"ValueError: {AS_TEXT}" in page
        prose = re.sub(r"^(```+)text\n.*?\n\1$", "", page, flags=re.S | re.M)
        assert set(re.findall(r"(?<!\\)<(\w+)", prose)) == {"details", "summary"}
        assert "](" not in prose.replace("\\](", "")
        rows = [line for line in prose.splitlines() if line.startswith("|")]
        assert {len(re.findall(r"(?<!\\)\|", row)) for row in rows} == {4}

    def test_in_the_badge(self, hostile, project):
        texts = [part.text for part in ElementTree.parse(project.path / "out.svg").iter() if part.text]
        assert any(text.startswith(f"{hostile.counts['failed']} failing, ") for text in texts)

    @pytest.mark.parametrize("width", [1280, 390])
    def test_in_a_browser(self, hostile, project, browser, width):
        page, fetched = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(address := (project.path / "out.html").as_uri())
        assert fetched == [address]
        assert page.locator("script, i").count() == 0
        assert page.evaluate("window.hacked") is None
        assert page.locator(".matrix thead th").all_text_contents() == ["Tiny", AS_TEXT]
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_matrix_leads_to_a_picture_with_the_offending_event_marked(project, browser):
    project.target("TinyAdapter(name='Sound')", "TinyAdapter(Deaf, name='Deaf')")
    run = project.judge(*FORMATS)
    page = browser.new_page()
    page.goto((project.path / "out.html").as_uri())
    for status in ("passed", "failed"):
        assert page.locator(f".matrix .{status}").count() == run.counts[status]

    page.locator('.matrix a[title^="abort.false-values, Deaf: failed"]').click()
    evidence = next(
        r["evidence"] for r in run.results if r["contract"] == "abort.false-values" and r["evidence"]
    )
    marked = page.locator(":target svg .marked")
    assert marked.is_visible()
    assert marked.locator(".number").text_content() == f"▶ {evidence['marked']}"
    assert page.locator(":target .command").inner_text() == evidence["replay"]
    assert CONTRACTS["abort.false-values"].rule in page.locator(":target").inner_text()


@pytest.mark.parametrize(
    ("selection", "words", "colour"),
    [("", "{passed} passed", "#1a7f37"), ("abort.stops", f"1 of {len(CONTRACTS)} judged", "#6b7280")],
)
def test_the_badge_and_the_markdown_give_the_verdict(project, selection, words, colour):
    words = words.format_map(project.judge(*FORMATS, "-k", selection, target="tiny.py").counts)
    badge = (project.path / "out.svg").read_text("utf-8")
    assert f">{words}</text>" in badge
    assert colour in badge
    assert (project.path / "out.md").read_text("utf-8").splitlines()[0].endswith(words)
