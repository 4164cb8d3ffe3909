"""The manual's examples run, and it leaves nothing out."""

import io
import os
import re
import shlex
import shutil
import subprocess
from contextlib import redirect_stdout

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


def shell_lines(code):
    lines = code.replace("\\\n", " ").splitlines()
    return [shlex.split(line.removeprefix("$ "), comments=True) for line in lines]


def typed_lines(code):
    return [words[1:] for words in shell_lines(code) if words[:1] == ["corestack"]]


def run_shell(code, corestack):
    """What the lines print. A refusal is printed too, and any other failure fails."""
    printed = ""
    for name, *words in filter(None, shell_lines(code)):
        if name == "corestack":
            finished = corestack(*words, status=None)
            assert finished.status == 0 or finished.err.startswith("error: "), finished.err
            printed += finished.out + finished.err
        elif name == "cd":
            os.chdir(*words)
        elif name != "make":  # CI runs those.
            printed += subprocess.run([name, *words], capture_output=True, text=True, check=True).stdout
    return printed


def outline(text):
    """Without what a terminal's width or a processor's rounding may change."""
    return " ".join(re.sub(r"[─█]+", " ", re.sub(r"[-+]?\d*\.\d+", "#", text)).split())


# These two have tests of their own, in test_inputs_page.py.
@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.stem not in ("inputs", "sources")], ids=lambda p: p.name
)
def test_the_examples_run_and_print_what_is_shown(corestack, page, monkeypatch):
    monkeypatch.syspath_prepend(".")
    monkeypatch.setenv("COLUMNS", "200")
    shutil.copytree(SAMPLES, "sample_data")
    examples = re.findall(r"```(sh|python)\n(.*?)```\n(?:\n```text\n(.*?)```)?", text_of(page), re.DOTALL)
    assert len(re.findall("```text", text_of(page))) == sum(bool(shown) for *_, shown in examples)
    for language, code, shown in examples:
        with redirect_stdout(io.StringIO()) as out:
            print(run_shell(code, corestack)) if language == "sh" else exec(code, {})
        printed = outline(out.getvalue())
        assert ("error: " in printed) == shown.startswith("error: "), printed
        for part in shown.split("..."):
            assert outline(part) in printed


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
    blocks = re.findall(r"```(?:sh|make)\n(.*?)```", text_of(page), re.DOTALL)
    for code in [*blocks, *re.findall(r"^\$ .*", text_of(page), re.MULTILINE)]:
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
