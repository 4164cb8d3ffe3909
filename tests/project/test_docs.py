"""The manual's examples run, and it leaves nothing out."""

import re
import shlex
import shutil

import pytest
from typer.main import get_command

import corestack_cli
from corestack_cli.cli.app import app
from tests.support import ROOT, SAMPLES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


COMMANDS = dict(commands(get_command(app)))


def flags_of(command):
    return {
        flag for option in command.params for flag in (*option.opts, *option.secondary_opts) if flag[0] == "-"
    }


def typed_lines(code):
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
    return [words[1:] for words in lines if words[:1] == ["corestack"]]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/walkthrough.md", "docs/python.md", "docs/forecasts.md", "docs/serving.md"]
)
def test_the_examples_run(corestack, page, monkeypatch):
    monkeypatch.syspath_prepend(".")
    shutil.copytree(SAMPLES, "sample_data")
    blocks = re.findall(r"```(sh|python)\n(.*?)```", text_of(page), re.DOTALL)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        for arguments in typed_lines(code) if language == "sh" else ():
            corestack(*arguments)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_has_every_option_and_no_other(name):
    parts = re.split(r"^## (.*)\n", text_of("docs/commands.md"), flags=re.MULTILINE)
    listed = {
        title.strip("`"): set(
            re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(re.findall(r"^\| `.*?` \|", body, re.MULTILINE)))
        )
        for title, body in zip(parts[1::2], parts[2::2], strict=True)
    }
    assert listed[name] <= flags_of(COMMANDS[name])
    shared = [
        "Options of every stage",
        *(["oof", "prune", "blend", "predict", "report"] if name == "run" else []),
    ]
    assert flags_of(COMMANDS[name]) <= listed[name].union(*(listed[title] for title in shared))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_shown_uses_real_options(page):
    for code in re.findall(r"```(?:sh|make)\n(.*?)```", text_of(page), re.DOTALL):
        for words in typed_lines(code):
            name = " ".join(words[:2]) if words[0] == "gauge" else words[0]
            typed = {word.partition("=")[0] for word in words if word.startswith("--")}
            assert name.startswith("--") or typed <= flags_of(COMMANDS[name]) | {"--help"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of("README.md")] == []


def test_every_public_name_is_documented():
    assert [name for name in corestack_cli.__all__ if f"`{name}" not in text_of("docs/python.md")] == []
