"""What the manual shows is what the product does: its commands run, its examples load, and its links lead somewhere."""

import configparser
import os
import re
import shlex
import shutil
import subprocess
from collections import Counter

import pytest

from canary.checks import CHECKS
from canary.cli import main, runplan
from canary.execution.cases import load, open_stubs
from canary.runplan.core.inputs.plan import parse_plan
from canary.runplan.core.inputs.settings import parse_settings
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios
from support.common import BIN, ROOT, canary, loop_profile, red
from support.manual import TUTORIAL, blocks, not_printed

FOLDERS, MODULES_MAX = ("canary", "docs", "stubs"), 20
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
README = PAGES[0].read_text()

MY_LOOP = """#!/bin/sh
for turn in $(seq "$2"); do claude -p < "$3" 2>&1 || failed=1; done
exit ${failed:-0}
"""


def test_the_finding_on_the_first_screen_is_real(tmp_path):
    command, shown = re.search(r"\$ \./tox -e canary -- (.*?) +# exits 1\n(.*?)```", README, re.DOTALL).groups()
    run = canary("run", *command.split(), "--out", str(tmp_path), cwd=ROOT)
    assert (run.returncode, "failed-call-called-ok" in shown, not_printed(shown, run.stdout)) == (1, True, [])


def test_the_readme_and_the_tutorial_show_the_example_loop():
    loop = (ROOT / "examples/loop/loop.sh").read_text()
    assert (blocks(PAGES[0], "bash")[0] in loop, blocks(TUTORIAL, "bash")[0], loop.count("\n")) == (True, loop, 10)


@pytest.mark.parametrize("word", ["sentinel", "rung", "seat", "healthy twin"])
def test_a_word_of_our_own_is_explained_in_the_paragraph_or_row_that_first_has_it(word):
    explained = re.compile(rf"\*{word}s?\*|\]\(glossary\.md#{word.replace(' ', '-')}\)", re.IGNORECASE)
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        with_word = [
            part for part in re.split(r"\n\n|\n(?=\|)", prose) if re.search(rf"\b{word}s?\b", part, re.IGNORECASE)
        ]
        if with_word and page.name != "glossary.md":
            assert explained.search(with_word[0]), (page.name, with_word[0])


def test_the_architecture_names_every_package_and_only_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    packages = {path.parent.name for path in (ROOT / "canary").glob("*/__init__.py")}
    assert packages == set(re.findall(r"^\| `([a-z]+)/` \|", page, re.MULTILINE))
    named = re.findall(r"`([\w./]+(?:\.py|\.toml|/))`", page)
    there = [f"/{path}{'/' if path.is_dir() else ''}" for top in FOLDERS for path in (ROOT / top).rglob("*")]
    assert [
        name for name in named if not any(path.endswith(f"/{name}") for path in [*there, "/canary/", "/scenarios/"])
    ] == []


def test_a_folder_shows_its_modules_at_a_glance():
    """`checks/rules/` is the one that grows: it has a module for each check."""
    counts = Counter(path.parent for path in (ROOT / "canary").rglob("[!_]*.py"))
    assert [folder.name for folder, count in counts.items() if count > MODULES_MAX] == ["rules"]


def test_the_worked_example_is_red_as_shown_and_green_once_the_harness_is_mended(run_scenario):
    page = ROOT / "docs" / "scenarios.md"
    story, shown = blocks(page, "toml")[1].removeprefix("version = 2\n"), blocks(page, "text")[0]
    script = "claude -p go </dev/null; gh pr create"
    (found,) = [one for one in run_scenario(story, loop_profile(f"{script}; exit 0")).result.defects if not one.follows]
    assert shown == f"{found.check}: {found.message} [{found.severity}: {found.code}]\n"
    assert red(run_scenario(story, loop_profile(script, "agent.min_seconds = 0"))) == {}


def test_its_counts_are_true():
    assert f"{len(CHECKS)} checks on {len(find_scenarios([]))} scenarios" in README


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_every_command_runs_and_exits_as_its_comment_says(page, project):
    """In a user's project, with stubs for `claude`. A run of the whole catalogue is cut down to its first case."""
    (project.root / "scenarios").mkdir()
    (project.root / "scenarios" / "mine.toml").write_text('version = 1\nsentinel = false\n[[task]]\nid = "a"\n')
    profile = 'version = 1\nname = "l"\nwork = "iterations"\ncommand = ["sh", "-c", "echo go | claude -p"]\n'
    files = {
        "my-loop": MY_LOOP,
        "run-tests": "#!/bin/sh\n./my-loop --max 1 PROMPT.md | grep Error\n",
        "PROMPT.md": "Work.\n",
    }
    for name, text in {**files, "my-loop.toml": profile}.items():
        (project.root / name).write_text(text)
        (project.root / name).chmod(0o755)
    project.plan("a")
    project.run()
    (tox := configparser.ConfigParser(interpolation=None)).read(ROOT / "tox.ini")
    with open_stubs("all-succeed", "iterations", None, None) as stubs:
        env = {**os.environ, "PATH": f"{stubs.bin}:{BIN}:/usr/bin:/bin", "PYTEST_ADDOPTS": "-p no:cacheprovider"}
        lines = "".join(blocks(page, "sh")).splitlines()
        assert lines
        for line in lines:
            command, _, comment = line.partition("  #")
            if command.startswith("./tox"):  # It is what runs us, and `.ci/run` is its test.
                names = re.findall(r"-e (\S+)", command)
                assert names or command.strip() == "./tox"
                assert all(f"testenv:{name}" in tox for name in names)
                continue
            command = re.sub(r"^canary run (?=-)", "canary run --shard 1/999 ", command)
            command = command.replace("20270104-091500-3fa2c1", project.run_folder.name)
            done = subprocess.run(command, shell=True, cwd=project.root, env=env, capture_output=True, text=True)
            assert done.returncode == int(match[1] if (match := re.search(r"exits (\d+)", comment)) else 0), done


def found_in_pages(pattern):
    """Each match, after the page that it is on."""
    found = [(page, *match) for page in PAGES for match in re.findall(pattern, page.read_text(), re.MULTILINE)]
    assert found
    return found


def test_every_command_and_flag_that_is_named_exists():
    groups = {"canary": main.main, "runplan": runplan.main}
    for page, program, name, rest in found_in_pages(r"(?:^|`|run: |run )(canary|runplan) ([a-z]+)\b([^`\n]*)"):
        known = {flag for option in groups[program].commands[name].params for flag in option.opts}
        named = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", rest.partition(" -- ")[0]))
        assert named <= known, (page.name, shlex.join([program, name, rest]))


def test_every_link_leads_somewhere():
    for page, target, anchor in found_in_pages(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)"):
        path = page.parent / target if target else page
        assert path.exists(), (page.name, target)
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], anchor


def test_every_whole_example_loads(tmp_path):
    examples = [text for page in PAGES for text in blocks(page, "toml") if text.startswith("version")]
    for text in examples:
        (path := tmp_path / "example.toml").write_text(text)
        assert (
            load(path)
            if "[[task]]" in text
            else load_profile(str(path))
            if "work =" in text
            else parse_settings(text.encode(), "s")
        )
    assert len(examples) >= 4
    assert parse_plan(blocks(ROOT / "docs" / "runplan.md", "jsonl")[0].encode(), "plan").tasks


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_tutorials_workflow_passes_actionlint():
    subprocess.run(["actionlint", "-"], input=blocks(TUTORIAL, "yaml")[0], text=True, check=True)
