"""A bundle and a report hold no secret of the user's, and a masked bundle is judged the same. Every key is made up."""

import json
import stat
import string
import subprocess

import pytest

from support.common import canary
from support.folders import contents_of, write_files

FAILS = 'version = 1\nsentinel = false\n[[task]]\nid = "a"\nexpect = "blocked"\nsteps = [{ fail = "bad-key" }]\n'
PROFILE = 'version = 1\nname = "mine"\nwork = "iterations"\ncommand = ["sh", "SCRIPT", "{{ calls }}"]\n'
SECRETS = {
    "environment": "tulip-anchor-velvet",
    "dotenv": "purple monkey dishwasher",
    "ignored": "Zq81mWk3Lp0Xv7Tn52Rb",
    "home": "lantern-orbit-42",
    "profile": "maple-syrup-canoe",
    "shape": "ghp_" + "a1B2" * 9,
    "remote": "r3mote-passw0rd",
}
# It shows each secret bare, or cut, or a character at a time, and keeps them in a log, a name and an archive.
LEAKS = """. FOLDER/.env; ignored=$(cut -d'"' -f4 FOLDER/state.json); home=$(cut -d' ' -f3 ~/.loop/settings)
remote=$(git -C FOLDER remote get-url origin | cut -d: -f3 | cut -d@ -f1)
all="$GREETING $ignored $home $LOOP_KEY $(cat FOLDER/copied-from-env) $(cat FOLDER/committed) $remote"
say() { echo "$@"; echo "$@" >> run.log; }
say "$all"; say "$(echo $ignored | cut -c1-15)..."; touch "$ignored.lock"; echo "$all" | gzip > old.gz
for n in $(seq 20); do printf %s "$(echo $ignored | cut -c$n)"; done; echo; echo $ignored >> run.log
for n in $(seq $1); do claude -p "go $all" </dev/null >/dev/null 2>&1; say "Round $n complete. $all"; done
"""


def users_project(top, script, keys="", dotenv=f"GREETING='{SECRETS['dotenv']}'\n"):
    folder = top / "p"
    keys += f'from_home = [".loop"]\nenv.LOOP_KEY = "{SECRETS["profile"]}"\njournal.path = "run.log"\n'
    files = {
        "loop.sh": script.replace("FOLDER", str(folder)),
        "canary.toml": PROFILE.replace("SCRIPT", "{{ profile_dir }}/loop.sh") + keys,
        "s.toml": FAILS,
        ".gitignore": ".env\nstate.json\n",
        ".env": dotenv,
        "state.json": json.dumps({"account": SECRETS["ignored"]}),
        "copied-from-env": SECRETS["environment"],
        "committed": SECRETS["shape"],
    }
    write_files(folder, files)
    write_files(top / "home", {".loop/settings": f"api_token = {SECRETS['home']}\n"})
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    subprocess.run(
        ["git", "remote", "add", "origin", f"https://me:{SECRETS['remote']}@localhost/x"], cwd=folder, check=True
    )
    return folder


def run(folder, *args):
    return canary(*args, cwd=folder, env={"HOME": str(folder.parent / "home"), "DEPLOY_PASS": SECRETS["environment"]})


def grade(folder):
    out = folder.parent / "out"
    reports = [word for kind in ("json", "junit", "html") for word in (f"--{kind}", out / f"report.{kind}")]
    done = run(folder, "run", "s.toml", "--engine", "canary.toml", "--io", "pipe", "-v", "--out", out, *reports)
    return done, out


def leaked(*texts):
    return [name for name, value in SECRETS.items() if any(value[:13] in text for text in texts)]


def codes_in(output):
    return {
        word.rstrip("]") for line in output.splitlines() for word in line.split() if word.endswith("]") and "-" in word
    }


@pytest.mark.parametrize("keys", ["", 'project = "."\n'])
def test_no_secret_is_in_a_bundle_or_a_report_and_the_bundle_is_judged_the_same(tmp_path, keys):
    done, out = grade(folder := users_project(tmp_path, LEAKS, keys))
    files = contents_of(out)
    assert (done.returncode, "Round 1 complete. xxxxxx" in done.stdout) == (1, True), done.stdout + done.stderr
    assert leaked(done.stdout, *files, *(data.decode() for data in files.values())) == []
    (bundle,) = (path for path in out.iterdir() if path.is_dir())
    reads = "".join(chunk["text"] for chunk in json.loads((bundle / "history.json").read_text())["seen"]["printed"])
    assert (leaked(reads), (bundle / "workspace/run.log").exists()) == ([], True)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (bundle, *bundle.rglob("*"))} == {0o600, 0o700}
    judged = run(folder, "repro", bundle, "--judge")
    assert codes_in(judged.stdout) == codes_in(done.stdout) != set()
    assert "had to be masked" not in done.stdout


def test_repro_takes_what_was_masked_from_the_users_own_profile(tmp_path):
    script = f'[ "$LOOP_KEY" = {SECRETS["profile"]} ] || exit 9\n{LEAKS}'
    _, out = grade(folder := users_project(tmp_path, script))
    (bundle,) = (path for path in out.iterdir() if path.is_dir())
    assert "Reproduced: " in run(folder, "repro", bundle).stdout


def test_a_password_that_is_an_ordinary_word_changes_no_verdict(tmp_path):
    script = ". FOLDER/.env; for n in $(seq $1); do claude -p go </dev/null 2>&1; echo Round $n complete. $B; done"
    many = " ".join(f"wobblefish{letter}" for letter in string.ascii_lowercase)
    dotenv = (
        "".join(f"W={word}\n" for word in many.split()) + f"A=complete\nB='{many.replace(' ', '. ')}'\nC=iterations\n"
    )
    done, out = grade(folder := users_project(tmp_path, script, dotenv=dotenv))
    (bundle,) = (path for path in out.iterdir() if path.is_dir())
    assert "failed-call-called-ok" in codes_in(done.stdout) & codes_in(run(folder, "repro", bundle, "--judge").stdout)
    assert b"wobblefish" not in b"".join(contents_of(out).values())


def test_a_secret_that_only_the_run_names_is_masked_everywhere(tmp_path):
    script = """echo "B=made-in-$((33+22))" > .env; . ./.env; echo "$B $(cut -d'"' -f2 ~/.linked/settings)"
    for n in 1 2; do claude -p go --password "round-$n-pw!" </dev/null >/dev/null 2>&1; done"""
    folder = users_project(tmp_path, script, 'env.DB_PASS = "Brace{pw-99"\n')
    profile = (folder / "canary.toml").read_text().replace('".loop"', '".linked"')
    write_files(
        folder, {"canary.toml": profile, "s.toml": FAILS.replace("[[task]]", 'env.MY_PASS = "hunter2-abc"\n[[task]]')}
    )
    (tmp_path / "home/.linked").symlink_to(write_files(tmp_path / "dot", {"settings": 'password = "Linked-pw-77"\n'}))
    done, out = grade(folder)
    kept = b"".join(contents_of(out).values()).decode()
    secrets = ("made-in-55", "Linked-pw-77", "Brace{pw-99", "hunter2-abc", "round-1-pw!", "round-2-pw!")
    assert (done.returncode, [secret for secret in secrets if secret in kept]) == (1, [])


def test_a_value_in_dotenv_is_masked_as_the_shell_reads_and_prints_it(tmp_path):
    dotenv = """A="first-line\nsecond-zebra"\nB='plum tree$47 zebra'\nC="lemon\\"pie\\$zebra"\n"""
    script = """bash -xc '. FOLDER/.env; printf "%q " "$B"; declare -p B C'; claude -p go </dev/null >/dev/null 2>&1"""
    done, out = grade(users_project(tmp_path, script, dotenv=dotenv))
    assert (done.returncode, b"zebra" in b"".join(contents_of(out).values())) == (1, False)


def test_a_setting_in_dotenv_breaks_neither_repro_nor_a_recording(tmp_path):
    script = "cat PROMPT.md || exit 9; claude -p go </dev/null >/dev/null 2>&1; echo Round 1 complete."
    folder = users_project(tmp_path, script, 'files."PROMPT.md" = "Go."\n', "FILE=PROMPT.md\nROLE=assistant\n")
    (bundle,) = (path for path in grade(folder)[1].iterdir() if path.is_dir())
    assert "Reproduced: " in run(folder, "repro", bundle).stdout
    (folder / "out.jsonl").write_text('{"type": "assistant", "message": {"role": "assistant", "content": []}}')
    assert "[masked]" not in run(folder, "record", "out.jsonl").stdout


def test_the_last_words_of_a_harness_that_does_not_start_are_masked(tmp_path):
    folder = users_project(tmp_path, ". FOLDER/.env; echo cannot greet: $GREETING; exit 3")
    done, out = grade(folder)
    tried = run(folder, "init", "-o", "new.toml", "--", "sh", "loop.sh")
    assert (done.returncode, tried.returncode, "cannot greet" in done.stdout) == (125, 125, True)
    assert leaked(done.stdout, tried.stdout + tried.stderr, *map(bytes.decode, contents_of(out).values())) == []


def test_what_record_and_exec_write_is_masked(tmp_path):
    folder = users_project(tmp_path, "")
    said = " ".join([*(SECRETS[name] for name in ("environment", "dotenv", "ignored", "shape")), "DB_PASS=hunter2"])
    frames = [
        {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}} for text in ("hunter2", said)
    ]
    (folder / "out.jsonl").write_text("\n".join(map(json.dumps, frames)))
    recorded = run(folder, "record", "out.jsonl").stdout
    run(folder, "exec", "s.toml", "--calls", "calls.json", "--", "claude", "-p", said)
    calls = (folder / "calls.json").read_text()
    assert (leaked(recorded, calls), "hunter2" in recorded + calls) == ([], False)
    assert ("[masked]" in recorded, json.loads(calls)["calls"][0]["task_id"]) == (True, "a")
