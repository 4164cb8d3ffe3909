import json
import os
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from corestack_cli.core.evidence import SimilarityMatrices
from corestack_cli.core.records import from_plain, to_plain
from corestack_cli.core.report import Model, Report
from corestack_cli.render.report.markdown import render_markdown
from corestack_cli.render.report.page import render_html
from corestack_cli.render.report.terminal import render_terminal
from tests.support import run_corestack

HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=//a.invalid/x onerror=alert(1)>',
    "[bold red]x[/] :smile:",
    "[a](http://a.invalid) www.a.invalid",
    "a|b `c` *d* _e_ ~~f~~ \\",
    r"$\frac{1}{$ &amp; {{ 7*7 }}",
]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def full_report(job_for, tmp_path_factory):
    """With a test pool, an earlier blend and a gate."""
    job, output = job_for("multiclass"), tmp_path_factory.mktemp("full") / "r.zarr"
    options = ["--test", job.test, "--against", job.blend, "--require", "log_loss<9", "--json"]
    return from_plain(run_corestack("report", job.blend, "-o", output, *options).json, Report, "the report")


def renamed(report, name):
    """The same report, had its best model, a class and its test pool been called `name`."""
    plain = json.dumps(to_plain(report)).replace("m0", json.dumps(name)[1:-1])
    report = from_plain(json.loads(plain), Report, "the report")
    table = replace(report.tables["long_tail"], rows={name: {}}, columns={"x": name}, asked_for=True)
    return replace(report, warnings=[name], tables={"by_class": table})


def with_many_models(report, count):
    names = [f"model_with_a_rather_long_name_{index:03}" for index in range(count)]
    matrix = [[1 - abs(row - column) / count for column in range(count)] for row in range(count)]
    models = {
        name: Model(1 + index / count, False, 1 / count, reason="alike") for index, name in enumerate(names)
    }
    evidence = replace(report.evidence, similarity=SimilarityMatrices(names, matrix, matrix))
    return replace(report, models=report.models | models, evidence=evidence)


def on_a_terminal(report, width):
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(render_terminal(report))
    return capture.get()


def as_github_shows(markdown):
    return Page(MarkdownIt("commonmark", {"html": True}).enable(["table", "strikethrough"]).render(markdown))


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text(full_report, name):
    hostile, harmless = renamed(full_report, name), renamed(full_report, "harmless")
    for render in (lambda r: Page(render_html(r)), lambda r: as_github_shows(render_markdown(r))):
        found, expected = render(hostile), render(harmless)
        assert (found.tags, found.attributes) == (expected.tags, expected.attributes)
        assert found.text == expected.text.replace("harmless", name)
    assert on_a_terminal(hostile, 300).count(name) == on_a_terminal(harmless, 300).count("harmless") > 0


def test_control_codes_are_spelled_out_and_nobody_is_mentioned(full_report):
    hostile = renamed(full_report, "\x1b[2J\n\u202e @team #12")
    for text in (render_html(hostile), render_markdown(hostile), on_a_terminal(hostile, 300)):
        assert "x1b" in text
        assert not {"\x1b", "\u202e"} & set(text)
    assert not any(
        reference in as_github_shows(render_markdown(hostile)).text for reference in ("@team", "#12")
    )


def test_three_hundred_models_fit_one_screen_and_one_comment(full_report):
    many = replace(with_many_models(full_report, 300), tests={}, against=None, gates=[])
    screen = on_a_terminal(many, 80).splitlines()
    assert screen[0].startswith(many.verdict[:40])
    assert len(screen) <= 24
    assert len(render_markdown(many)) < 20_000
    assert len(render_html(many)) < 500_000


@pytest.mark.parametrize("models", [0, 300])
def test_the_page_loads_in_chromium_with_no_request_and_no_error(full_report, tmp_path, models):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None and not os.environ.get("CI"):
        pytest.skip("no Chromium on PATH")
    assert browser, "CI must install Chromium"
    report = renamed(full_report, HOSTILE[1])
    (page := tmp_path / "report.html").write_text(
        render_html(with_many_models(report, models) if models else report), "utf-8"
    )
    shown, console, requests = load_in(browser, page)
    assert report.verdict in Page(shown).text
    assert (console, requests) == ([], [])
    if models:
        # The check can fail: the page's own policy turns any request into an error.
        page.write_text(page.read_text("utf-8").replace("<main>", '<main><img src="missing.png">'), "utf-8")
        assert load_in(browser, page)[1]


def load_in(browser, page):
    """The page as the browser built it, its console's messages, and the addresses that it asked for."""
    network_log = page.with_name("network.json")
    flags = ["--headless", "--no-first-run", "--no-proxy-server", "--enable-logging=stderr", "--dump-dom"]
    flags += [
        f"--disable-{it}" for it in ("gpu", "quic", "background-networking", "component-update", "sync")
    ]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--log-net-log={network_log}"]
    flags += [f"--user-data-dir={page.with_name('profile')}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    done = subprocess.run(
        [browser, *flags, page.as_uri()], capture_output=True, encoding="utf-8", timeout=120, check=True
    )
    events = [event.get("params", {}) for event in json.loads(Path(network_log).read_text("utf-8"))["events"]]
    # The browser's own requests have no origin.
    requests = [
        event["url"] for event in events if event.get("initiator", "not an origin") != "not an origin"
    ]
    return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line], requests
