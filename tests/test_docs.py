"""The manual's examples run, and its commands, options and links exist."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from hhmodel.cli.main import app
from hhmodel.data import DATA

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Installing is checked by .ci/run, and curl's examples beside the server's other tests.
NOT_RUN = re.compile(r"\b(pip|apt|apt-get|curl|pytest|hhmodel serve|hhmodel train|hhmodel\.training|benchmarks/)")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def script(page, language):
    """Those of a page's blocks that need nothing but the bundled example."""
    examples = [block for block in blocks(page, language) if re.search("data/example|EXAMPLE", block)]
    return "\n".join(block for block in examples if not NOT_RUN.search(block))


@pytest.mark.parametrize("page", [page for page in PAGES if script(page, "sh") or script(page, "python")], ids=str)
def test_examples_run(page, tmp_path, request):
    if re.search(r"\.fasta|realign|index|align2d", script(page, "sh") + script(page, "python")):
        request.getfixturevalue("language_model")
    (tmp_path / "data").symlink_to(DATA)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for program, language in ((["bash", "-e"], "sh"), ([sys.executable], "python")):
        words = [*program, "-c", script(page, language)]
        done = subprocess.run(words, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def options_by_command():
    commands = typer.main.get_command(app).commands
    return {name: {flag for option in command.params for flag in option.opts} for name, command in commands.items()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_what_a_page_names_exists(page):
    known = options_by_command()
    shell = "\n".join(blocks(page, "sh")).replace("\\\n", " ")
    for name, rest in re.findall(r"(?:^|&& |/)hhmodel ([a-z]+)([^\n#|&]*)", shell, re.MULTILINE):
        assert set(re.findall(r" (--?[a-z][a-z-]*)", rest)) <= known[name] | {"--help"}
    for block in blocks(page, "python"):
        compile(block, page.name, "exec")
    for link in re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)", page.read_text()):
        assert (page.parent / link).exists(), link


def test_every_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    flags = {flag for flags in options_by_command().values() for flag in flags if flag.startswith("--")}
    assert {flag for flag in flags if not re.search(rf"{flag}(?![\w-])", manual)} == set()
