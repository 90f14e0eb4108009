"""A finding points at the line of the harness's source, in each language and layout, or else at none."""

import json
import shutil
import subprocess
import sys

import pytest

from canary.findings.place import Clue, Frame
from canary.findings.source.locator import Locator
from canary.text.masking import Masker
from support.common import canary, only_linux

FAILS = """version = 1
[[task]]
id = "a"
steps = [{ stderr = "Error: {{ cause }}\\n" }, { exit = 1 }]
"""
MARKUP = 'version = 1\nsentinel = false\n[[task]]\nid = "a"\nsteps = [{ result = "success", text = "I saw [/src]" }]\n'
CLAIM = Clue("Iteration 2 is complete.", ("iteration", "is", "complete"))

# Each throws its agent's stderr away and calls every call complete. A comment ends the line that a finding points at.
SHELL = {
    "loop.sh": """. ./lib/report.sh
command -v claude >/dev/null || echo "claude -p is needed"
for i in $(seq "$1"); do
  claude -p go </dev/null 2>/dev/null  # starts
  report "$i"
done""",
    "lib/report.sh": """# It prints: Iteration 1 is complete.
report() {
  echo "Iteration $1 is complete."  # prints
}""",
    "tests/loop.sh": 'echo "Iteration $1 is complete."',
    "docs/example.sh": 'echo "Iteration $1 is complete."',
}
PYTHON = {
    "loop.py": """import subprocess, sys
import report
subprocess.run(["git", "status"], capture_output=True)
for number in range(1, int(sys.argv[1]) + 1):
    agent = subprocess.run(["claude", "-p", "go"], input=b"", capture_output=True)  # starts
    report.show(number, agent.stdout.decode())""",
    "report.py": '''def show(number, reply):
    """Iteration 1 is complete."""
    assert "[/" not in reply  # raises
    print(reply, f"Iteration {number} is complete.", sep="\\n", flush=True)  # prints''',
    "test_report.py": 'assert out == f"Iteration {number} is complete."',
}
JAVASCRIPT = {
    "loop.js": """const { spawnSync } = require("node:child_process");
const show = require("./src/report.js");
for (let number = 1; number <= Number(process.argv[2]); number++) {
  const agent = spawnSync("claude", ["-p", "go"], { input: "", encoding: "utf8" });  // starts
  show(number, agent.stdout);
}""",
    "src/report.js": """module.exports = (number, reply) => {
  if (reply.includes("[/")) throw new Error("no such tag");  // raises
  console.log(reply);
  console.log(`Iteration ${number} is complete.`);  // prints
};""",
    "src/report.test.js": "expect(out).toBe(`Iteration ${number} is complete.`);",
}
RUST = {
    "src/main.rs": """use std::process::{Command, Stdio};
fn main() {
    for number in 1..=std::env::args().nth(1).unwrap().parse::<u32>().unwrap() {
        let agent = Command::new("claude").args(["-p", "go"]).stdin(Stdio::null()).output().unwrap();  // starts
        let reply = String::from_utf8_lossy(&agent.stdout);
        assert!(!reply.contains("[/"));  // raises
        println!("{reply}");
        println!("Iteration {number} is complete.");  // prints
    }
}
#[cfg(test)]
mod tests {
    const LINE: &str = "Iteration {number} is complete.";
}"""
}
GO = {
    "main.go": """package main
func main() {
\texec.Command("git", "status").Run()
\treply, _ := exec.CommandContext(ctx, agent, "-p", prompt).Output()  // starts
\tfmt.Printf("Iteration %d is complete.\\n", number)  // prints
\tfmt.Println(lines[1])  // raises
}""",
    "main_test.go": 'want := "Iteration %d is complete.\\n"',
    "vendor/other/other.go": 'fmt.Printf("Iteration %d is complete.\\n", number)',
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


def marked(files, mark, folder=""):
    places = (
        {"file": f"{folder}{name}", "line": number}
        for name, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        if line.endswith(f" {mark}")
    )
    return next(places, None)


def graded(project, *command, more=""):
    """The locations by code, and what was printed."""
    profile = 'version = 1\nname = "l"\nwork = "iterations"\nproject = "."\ngrace_s = 0.5\nagent.min_seconds = 0\n'
    profile += f"command = {json.dumps([*map(str, command), '{{ calls }}'])}\n{more}"
    write(project, {"canary.toml": profile, "fails.toml": FAILS, "markup.toml": MARKUP})
    flags = ("--engine", "canary.toml", "--io", "pipe", "--json", "report.json")
    run = canary("run", "fails.toml", "markup.toml", *flags, cwd=project)
    assert run.returncode == 1, run.stdout + run.stderr
    findings = json.loads((project / "report.json").read_text())["findings"]
    return {finding["code"]: finding["location"] for finding in findings}, run.stdout


def assert_each_is_at_its_mark(locations, files, folder=""):
    marks = {"failed-call-called-ok": "prints", "cause-never-shown": "starts", "harness-crashed": "raises"}
    assert {code: locations.get(code) for code in marks} == {
        code: marked(files, mark, folder) for code, mark in marks.items()
    }


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.mark.parametrize(
    ("files", "command"),
    [
        pytest.param(SHELL, ["sh", "loop.sh"], id="shell"),
        pytest.param(PYTHON, [sys.executable, "loop.py"], id="python"),
        pytest.param(JAVASCRIPT, ["node", "loop.js"], id="javascript", marks=needs("node")),
    ],
)
def test_a_script_in_its_project(tmp_path, files, command):
    write(tmp_path, files)
    locations, printed = graded(tmp_path, *command)
    assert_each_is_at_its_mark(locations, files)
    place = marked(files, "prints")
    source = files[place["file"]].split("\n")[place["line"] - 1].strip()
    assert f"{place['file']}:{place['line']}, where that is printed: {source}\n" in printed


@needs("rustc")
def test_a_program_that_is_compiled_from_its_project(tmp_path):
    write(tmp_path, RUST)
    subprocess.run(["rustc", "src/main.rs", "-o", "loop"], cwd=tmp_path, check=True)
    assert_each_is_at_its_mark(graded(tmp_path, "./loop")[0], RUST)


@needs("node")
def test_a_package_that_npm_has_installed_elsewhere(tmp_path):
    package = tmp_path.resolve() / "global/node_modules/loop"
    write(package, {**JAVASCRIPT, "package.json": "{}"})
    write(tmp_path / "project", {"own.js": "console.log(`Iteration ${number} is complete.`);"})
    assert_each_is_at_its_mark(graded(tmp_path / "project", "node", package / "loop.js")[0], JAVASCRIPT, f"{package}/")


def test_a_package_that_pip_has_installed(tmp_path):
    environment = tmp_path.resolve() / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (library,) = environment.glob("lib/python*/site-packages")
    files = {**PYTHON, "loop.py": PYTHON["loop.py"].replace("import report", "from . import report")}
    write(library / "looper", {**files, "__init__.py": ""})
    write(library / "looper-1.dist-info", {"entry_points.txt": "[console_scripts]\nlooper = looper.loop:main"})
    write(environment, {"bin/looper": f"#!{environment}/bin/python\nimport looper.loop"})
    (environment / "bin/looper").chmod(0o755)
    locations, _ = graded(tmp_path / "project", environment / "bin/looper")
    assert_each_is_at_its_mark(locations, files, f"{library}/looper/")


def test_secrets_in_the_line_of_source_are_masked(tmp_path):
    """One by its look, one that its file names, and one that only the run shows to be secret."""
    key, named, shown = "sk-ant-api03-" + "a1B2" * 10, "tulip-Garden-42x", "maple-Street-77y"
    loop = SHELL["loop.sh"].replace("  claude -p", f"  KEY={key} A={named} B={shown} claude -p")
    loop = f'DB_PASSWORD={named}\nname=MAIL_PASSWORD; echo "$name=$(cat word)"\n{loop}'
    write(tmp_path, {**SHELL, "loop.sh": loop, "word": shown})
    locations, printed = graded(tmp_path, "sh", "loop.sh")
    assert locations["cause-never-shown"] == marked({"loop.sh": loop}, "starts")
    reported = printed + (tmp_path / "report.json").read_text()
    assert [secret for secret in (key, named, shown) if secret in reported] == []


def location(project, clue, programs=("loop.sh", "report.py")):
    locator = Locator([project / name for name in programs], project, ["claude", "-p", "go"], [], Masker())
    place = locator.place_for(clue)
    return place and {"file": place.location.file, "line": place.location.line}


def test_go_is_read_without_its_tests_and_its_vendored_code(tmp_path):
    write(tmp_path, GO)
    built_elsewhere = Clue(frames=(Frame("/home/builder/loop/main.go", 6),))
    found = [location(tmp_path, clue) for clue in (CLAIM, Clue(), built_elsewhere)]
    assert found == [marked(GO, mark) for mark in ("prints", "starts", "raises")]


def test_typescript_goes_before_what_is_built_from_it(tmp_path):
    line = "console.log(`Iteration ${number} is complete.`);"
    write(tmp_path, {"dist/loop.js": line, "src/loop.ts": f"let number: number;\n{line}", "src/loop.d.ts": line})
    assert location(tmp_path, CLAIM, ["dist/loop.js"]) == {"file": "src/loop.ts", "line": 2}


def test_line_ends_and_a_byte_order_mark_move_no_line(tmp_path):
    (tmp_path / "report.py").write_text(f"# Größe\n\n{PYTHON['report.py']}", encoding="utf-8-sig", newline="\r\n")
    assert location(tmp_path, CLAIM) == {"file": "report.py", "line": 6}


@pytest.mark.parametrize(
    ("source", "clue"),
    [
        pytest.param('echo "Iteration $1 is complete."\necho "Iteration $2 is complete."', CLAIM, id="two lines fit"),
        pytest.param('grep -q "Iteration 2 is complete." log', CLAIM, id="it is only looked for"),
        pytest.param('echo "complete"', CLAIM, id="one word fits"),
        pytest.param("claude -p go", Clue(frames=()), id="a crash with no stack"),
        pytest.param("claude -p go", Clue(frames=(Frame("/usr/lib/other.py", 1),)), id="a crash in other code"),
        pytest.param("claude -p go", Clue(frames=(Frame("x" * 300, 1),)), id="a frame that is no path"),
        pytest.param("true", Clue(frames=(Frame("/gone/node_modules/a/loop.sh", 1),)), id="a package's namesake"),
        pytest.param('echo "$line"  # echo "Iteration $1 is complete."', CLAIM, id="a comment at the end of a line"),
        pytest.param("claude -p go\nclaude -p again", Clue(), id="two lines start an agent"),
    ],
)
def test_no_place_is_better_than_a_wrong_one(tmp_path, source, clue):
    write(tmp_path, {"loop.sh": source})
    assert location(tmp_path, clue) is None


def test_a_script_that_nothing_runs_is_not_the_harness(tmp_path):
    old = 'claude -p go\necho "Iteration $1 is complete."'
    write(
        tmp_path,
        {"loop.sh": '"$AGENT" go; echo "$WORDS"', "old/loop_v1.sh": old, "old.py": f"print('{CLAIM.printed}')"},
    )
    assert location(tmp_path, CLAIM) is None
    write(tmp_path, {"loop.sh": 'for part in "$here/old"/*.sh; do . "$part"; done'})
    assert location(tmp_path, CLAIM) == {"file": "old/loop_v1.sh", "line": 2}


def test_the_harness_own_frame_goes_before_that_of_a_package_that_it_imports(tmp_path):
    write(tmp_path, {"loop.js": 'const run = require("runner");\nrun();', "node_modules/runner/index.js": "spawn();"})
    inner, outer = Frame(str(tmp_path / "node_modules/runner/index.js"), 1), Frame(str(tmp_path / "loop.js"), 2)
    assert location(tmp_path, Clue(frames=(inner, outer)), ["loop.js"]) == {"file": "loop.js", "line": 2}
    assert location(tmp_path, Clue(frames=(inner,)), ["loop.js"])["file"] == "node_modules/runner/index.js"


@only_linux("other systems refuse such a name")
def test_a_file_whose_name_no_report_could_hold_is_passed_over(tmp_path):
    write(tmp_path, {"caf\udce9.go": 'fmt.Printf("Iteration %d is complete.", number)'})
    assert location(tmp_path, CLAIM) is None


def test_a_finding_about_git_does_not_point_to_where_the_agent_is_started(tmp_path):
    write(tmp_path, {"loop.sh": 'for i in $(seq "$1"); do claude -p go </dev/null 2>&1; git clean -fdq; done'})
    assert graded(tmp_path, "sh", "loop.sh")[0]["agents-work-lost"] is None
