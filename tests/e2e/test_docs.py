"""The manual: its commands run, its links lead somewhere, and its tables are current.

Every `sh` and `python` block of its pages is run, unless the line above it says why it cannot be:

    <!-- not run: it downloads a model -->

Each page gets a scratch folder that looks like a built checkout, with `gearshift` and `python` on
the path. Its `sh` blocks run in order in one shell, which stops at the first command that fails.
Then its `python` blocks run in order as one script. Line numbers in errors are the page's.
"""

import os
import re
import shutil
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pytest

from tools import write_option_tables

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]
PAGES += sorted(ROOT.glob("docs/*/*.md"))
FENCED = re.compile(
    r"^(?P<marker> *<!-- not run: .*\w.* -->\n)?(?P<indent> *)```(?P<language>\w*).*\n"
    r"(?P<code>(?:.*\n)*?)(?P=indent)```$",
    re.MULTILINE,
)
LANGUAGES = {"sh": "sh", "bash": "sh", "shell": "sh", "python": "python", "py": "python"}
SHELL = ["bash", "-Eeuo", "pipefail"]
NAME_THE_LINE = """trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR"""


@dataclass
class Block:
    language: str | None
    line: int
    code: str
    is_marked: bool


def blocks_of(text):
    return [
        Block(
            LANGUAGES.get(found["language"]),
            text.count("\n", 0, found.start("code")) + 1,
            textwrap.dedent(found["code"]),
            found["marker"] is not None,
        )
        for found in FENCED.finditer(text)
    ]


def script_of(text, language):
    """The blocks to run, each at its own line number. The first line is always empty."""
    script = ""
    for block in blocks_of(text):
        if block.language == language and not block.is_marked:
            script += "\n" * (block.line - 1 - script.count("\n")) + block.code
    return script


def run_page(text, folder, build, interpreter):
    """Returns what the first script that failed has printed, or None."""
    for name in ("configs", "sdk"):
        shutil.copytree(ROOT / name, folder / name)
    for name, target in {"build": build, "tests": ROOT / "tests"}.items():
        (folder / name).symlink_to(target)
    environment = os.environ | {
        "PATH": f"{build / 'bin'}:{interpreter.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(build / "python"),
        "HOME": str(folder),
    }
    environment.pop("GEARSHIFT_PLUGIN_PATH", None)
    runners = {"sh": (SHELL, NAME_THE_LINE), "python": ([interpreter], "")}
    for language, (command, first_line) in runners.items():
        if script := script_of(text, language):
            (folder / f"page.{language}").write_text(first_line + script)
            process = subprocess.run(
                [*command, f"page.{language}"],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                timeout=300,
            )
            if process.returncode != 0:
                return f"exit status {process.returncode}\n{process.stdout[-4000:]}"
    return None


def prose_of(page):
    return FENCED.sub("", page.read_text())


def links_of(page):
    """The relative ones, each as a file and an anchor."""
    text = re.sub(r"`[^`\n]*`", "", prose_of(page))
    targets = re.findall(r'\]\(([^)\s]+)\)|\b(?:src|href)="([^"]+)"', text)
    parts = [unquote("".join(each)).partition("#") for each in targets]
    return [
        ((page.parent / path).resolve() if path else page, anchor)
        for path, _, anchor in parts
        if ":" not in path
    ]


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each_of([page for page in PAGES if any(script_of(page.read_text(), x) for x in ("sh", "python"))])
def test_the_commands_run(page, tmp_path, build_folder, interpreter):
    failure = run_page(page.read_text(), tmp_path, build_folder, interpreter)
    assert failure is None, f"{page}: {failure}"


@each_of(PAGES)
def test_each_marker_has_a_reason_and_a_block(page):
    text = page.read_text()
    marked = [block for block in blocks_of(text) if block.is_marked and block.language]
    assert len(marked) == len(re.findall(r"<!-- *not run", text))


@each_of(PAGES)
def test_links_lead_somewhere(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links_of(PAGES[0])} == set()


def test_the_tables_of_options_are_current(gearshift, unbuilt_backends):
    for page, fresh in write_option_tables.fresh_pages(gearshift.program).items():
        text = page.read_text()
        for name in unbuilt_backends:
            text = re.sub(rf"## backend\.{name}\n[^#]*", "", text)
        assert text == fresh, "run tools.write_option_tables"


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("```sh\nfalse | true\ntrue\n```", "line 8 failed"),
        ("  ```python\n  x = 1\n  1 / 0\n  ```", "line 9"),
    ],
)
def test_a_failing_block_is_found_and_a_marked_one_is_not(
    tmp_path, build_folder, interpreter, block, complaint
):
    text = f"# Page\n<!-- not run: it fails -->\n```sh\nfalse\n```\n\n{block}\n"
    assert complaint in run_page(text, tmp_path, build_folder, interpreter)
