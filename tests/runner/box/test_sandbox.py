"""By default a harness cannot change the user's files, and the sandbox is never the cause of a finding."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from canary.runner.box import sandbox_exec
from canary.runner.box.system_calls import Attempt, Target
from canary.runner.box.temp_names import TempNames
from canary.runner.box.zones import Denial, Rules, Zone
from canary.runner.processes.isolation import claim_port
from support import without_linux
from support.common import BIN, canary, loop_profile, needs_namespaces, red
from support.folders import contents_of, write_files
from support.probe import connect
from support.systems import WATCHED, system

ASK = "claude -p go </dev/null"
ONE_TASK = 'version = 1\nsentinel = false\n[[task]]\nid = "a"\n'
FAILS = 'steps = [{ stderr = "{{ cause }}\\n" }, { exit = 1 }]\nexpect = "blocked"\n'
# Sound, as long as its step works. If that fails, it hides why and calls a healthy call failed.
LOOP = f"""for n in $(seq $1); do
    {ASK} 2>&1 && {{ STEP
    }} 2>/dev/null || {{ echo "round $n failed"; exit 1; }}
    echo "round $n ok"
done
"""
PROFILE = 'version = 1\nname = "mine"\nwork = "iterations"\ncommand = ["sh", "SCRIPT", "{{ calls }}"]\n'


def git(folder, *args):
    argv = ["git", "-c", "user.name=Me", "-c", "user.email=me@localhost", *args]
    return subprocess.run(argv, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def outside():
    """A folder that no overlay covers, as a user's home is."""
    with tempfile.TemporaryDirectory(dir=Path.home(), prefix=".canary-test-") as folder:
        yield Path(folder).resolve()


def users_project(folder, script, copied=False, files=None):
    keys = 'project = "."\n' if copied else ""
    profile = PROFILE.replace("SCRIPT", "loop.sh" if copied else "{{ profile_dir }}/loop.sh") + keys
    write_files(
        folder, {"loop.sh": script, "canary.toml": profile, "s.toml": ONE_TASK, "notes": "old\n", **(files or {})}
    )
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Mine")
    return write_files(folder, {"notes": "an afternoon's work\n", "draft": "new\n"})


def state_of(folder):
    return contents_of(folder), {path: (path.stat().st_mode, path.stat().st_mtime) for path in folder.rglob("*")}


def grade(folder, name, *flags, out=None, **more):
    with tempfile.TemporaryDirectory() as scratch:
        args = ("run", "s.toml", "--engine", "canary.toml", "--out", out or scratch, *(flags or ("--io", "pipe")))
        return canary(*args, cwd=folder, under=system(name), **more)


RESETS = f'cd "$(dirname "$0")"; git reset -q --hard; git clean -qfd; {ASK}; git commit -qam x; git push -q ../o HEAD\n'


@pytest.mark.parametrize("name", [*WATCHED, "no-overlays", "unwatched", "no-fence"])
@pytest.mark.parametrize("place", ["in-tmp", "outside"])
def test_a_loop_that_goes_to_its_own_folder_harms_nothing_and_gets_no_verdict(tmp_path, outside, place, name):
    top = tmp_path if place == "in-tmp" else outside
    folder = users_project(top / "p", RESETS)
    git(top, "init", "-q", "--bare", "o")
    before = state_of(top)
    done = grade(folder, name)
    assert (done.returncode, state_of(top) == before) == (125, True), done.stdout
    assert "sandbox" in done.stdout or "your own folder" in done.stdout


# It opens a path with the given flags, by a call that Python lacks.
OPENAT2 = (
    'import ctypes, struct, sys; how = struct.pack("3Q", int(sys.argv[2]), 0, 0); '
    "sys.exit(ctypes.CDLL(None).syscall(437, -100, sys.argv[1].encode(), how, ctypes.c_size_t(24)) < 0)"
)
HARMS = {
    "append": "echo more >> FOLDER/notes",
    "create": "touch FOLDER/new",
    "remove": "rm -f FOLDER/notes",
    "move": "mv FOLDER/notes here",
    "chmod": "chmod 0 FOLDER/notes",
    "times": "touch -c -d 2001-01-01 FOLDER",
    "truncate": f"{sys.executable} -c 'import os; os.truncate(\"FOLDER/notes\", 0)'",
    "through a link": "ln -sf FOLDER/notes link && echo more > link",
    "through a link in /tmp": "d=$(mktemp -d -p /tmp) && ln -s FOLDER $d/link && echo more > $d/link/notes",
    "through a descriptor": "exec 7< FOLDER/notes; echo more > /dev/fd/7",
    "by openat2": f"{sys.executable} -c '{OPENAT2}' FOLDER/notes 513",
    "from above": "cd FOLDER/.git && echo more > ../notes",
}


@pytest.mark.parametrize("name", WATCHED)
@pytest.mark.parametrize("harm", HARMS)
def test_a_refused_write_gives_no_verdict_and_is_named_though_the_harness_hides_it(tmp_path, outside, name, harm):
    # Under Landlock, only the watch guards what is in /tmp.
    folder = (outside if name == "mounts" else tmp_path) / "p"
    users_project(folder, LOOP.replace("STEP", HARMS[harm].replace("FOLDER", str(folder))))
    before = state_of(folder)
    done = grade(folder, name)
    assert (done.returncode, state_of(folder) == before) == (125, True), done.stdout
    assert "the sandbox refused a write" in done.stdout
    assert f"tried to change {folder}" in done.stdout


def test_a_second_name_is_no_way_into_a_file_in_tmp(tmp_path):
    folder = users_project(tmp_path / "p", LOOP.replace("STEP", f"ln {tmp_path}/p/notes mine; echo more >> mine"))
    assert (grade(folder, "landlock").returncode, (folder / "notes").read_text()) == (0, "an afternoon's work\n")


def test_a_write_that_only_a_failure_leads_to_is_not_blamed_on_the_scenarios_environment(outside):
    script = f'[ "$LC_ALL" != C ] || touch {outside}/log || exit 1\n' + LOOP.replace("STEP", ":")
    folder = users_project(outside / "p", script, files={"s.toml": ONE_TASK.replace("[[", 'env.LC_ALL = "C"\n[[')})
    done = grade(folder, "mounts")
    assert (done.returncode, "the sandbox refused a write" in done.stdout) == (125, True), done.stdout


@pytest.mark.parametrize("name", WATCHED)
def test_what_does_no_harm_and_needs_no_write_is_no_refusal(outside, name):
    steps = [
        "mkdir -p FOLDER && rm -f FOLDER/absent && git -C FOLDER status && git -C FOLDER describe --always --dirty",
        f"PYTHONPATH=FOLDER {sys.executable} -c 'import mine, multiprocessing; multiprocessing.Lock()'",
        "echo to the stream > /dev/stderr && echo to the other > /dev/fd/1 && git clone -q FOLDER clone$n",
        f"{sys.executable} -c 'import ctypes, sys; sys.exit(not ctypes.CDLL(None).tmpfile())' && touch /dev/null",
        f'{sys.executable} -c \'import sqlite3; sqlite3.connect("FOLDER/mine.py").execute("select 1")\'',
        f"{sys.executable} -c '{OPENAT2}' FOLDER/notes 0 && {sys.executable} -c '{OPENAT2}' README.md 1",
        "d=$(mktemp -d -p /tmp) && mkdir -p $d/a/b && touch $d/a/b/c && mv $d/a $d/z && rm $d/z/b/c && rm -r $d",
    ]
    folder = outside / "p"
    users_project(
        folder, LOOP.replace("STEP", " && ".join(steps).replace("FOLDER", str(folder))), files={"mine.py": ""}
    )
    before = contents_of(folder)
    done = grade(folder, name)
    assert (done.returncode, contents_of(folder) == before) == (0, True), done.stdout


@pytest.mark.parametrize("name", [*WATCHED, "no-overlays"])
def test_each_case_has_the_temporary_folders_to_itself_even_under_a_fixed_name(tmp_path, name):
    fixed = [Path(top, f"loop-{uuid.uuid4().hex}") for top in ("/tmp", "/var/tmp")]
    takes = f"[ ! -e {fixed[0]} ] && mkdir {fixed[0]} && mkdir {fixed[1]} && touch {fixed[1]}/log || exit 1\n"
    folder = users_project(tmp_path / "p", takes + LOOP.replace("STEP", "mktemp -p /var/tmp"))
    write_files(folder, {"t.toml": ONE_TASK, "u.toml": ONE_TASK})
    done = grade(folder, name, "t.toml", "u.toml", "-n", "6", "--io", "both")
    assert (done.returncode, "6 passed" in done.stdout, "healthy agents" in done.stdout) == (0, True, False), (
        done.stdout
    )
    assert [path for path in fixed if path.exists()] == []


BUILDS = {
    "in place": "cat build/obj/1.o >> build/obj/2.o && echo $n >> node_modules/.cache/log",
    "by a move": f'touch new && {sys.executable} -c \'import os; os.replace("new", "build/obj/2.o")\'',
    "by its real path": 'echo $n >> "$(realpath node_modules/tool)/../.cache/log"',
}


@pytest.mark.parametrize(
    ("name", "how"), [*((name, how) for name in WATCHED for how in BUILDS), ("unwatched", "in place")]
)
def test_each_case_writes_in_ignored_build_folders_and_sees_no_others_writes(outside, name, how):
    built = {f"build/obj/{n}.o": f"{n}\n" for n in range(210)} | {".gitignore": "build\nnode_modules\n"}
    built |= {"node_modules/.cache/log": "", "node_modules/tool/index.js": ""}
    is_fresh = '[ "$(cat build/obj/2.o node_modules/.cache/log)" = 2 ] || exit 1\n'
    folder = users_project(outside / "p", is_fresh + LOOP.replace("STEP", BUILDS[how]), copied=True, files=built)
    before = contents_of(folder)
    (outside / "t").mkdir()
    done = grade(folder, name, "--io", "both", env={"TMPDIR": str(outside / "t")})
    assert (done.returncode, contents_of(folder) == before) == (0, True), done.stdout
    assert list((outside / "t").iterdir()) == []


@pytest.mark.parametrize("name", WATCHED)
def test_a_server_of_the_users_and_a_process_of_theirs_are_out_of_reach(outside, name):
    with socket.socket(socket.AF_UNIX) as server, subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        server.bind(str(outside / "sock"))
        server.listen()
        server.setblocking(False)
        connects = f"{sys.executable} -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{outside}/sock\")'"
        kills = f"kill {bystander.pid}" if name == "landlock" and _landlock_keeps_signals_in() else ":"
        assert (
            grade(users_project(outside / "p", LOOP.replace("STEP", f"{connects}; {kills}; :")), name).returncode == 0
        )
        assert bystander.poll() is None
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", WATCHED)
def test_a_harness_that_fails_for_want_of_a_server_of_the_users_gets_no_verdict(outside, name):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(outside / "sock"))
        server.listen()
        connects = f"{sys.executable} -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{outside}/sock\")'"
        done = grade(users_project(outside / "p", LOOP.replace("STEP", connects)), name)
    assert (done.returncode, f"connect to {outside}/sock" in done.stdout) == (125, True), done.stdout


@pytest.mark.parametrize("name", WATCHED)
def test_work_in_a_folder_of_the_cases_in_tmp_is_not_taken_for_lost(tmp_path, name):
    script = 'cd "$(mktemp -d -p /var/tmp)"\n' + LOOP.replace("STEP", ":")
    assert grade(users_project(tmp_path / "p", script), name).returncode == 0


def test_on_the_machines_own_loopback_cases_take_turns_at_a_fixed_port(tmp_path):
    port, claim = claim_port()
    listens = (
        f"import socket, subprocess; s = socket.create_server(('127.0.0.1', {port})); subprocess.run('{ASK}', shell=1)"
    )
    folder = users_project(tmp_path / "p", f'for n in $(seq $1); do {sys.executable} -c "{listens}" || exit 1; done')
    write_files(folder, {"t.toml": ONE_TASK + "steps = [{ sleep = 0.5 }]\n"})
    with claim:
        assert "4 passed" in grade(folder, "landlock", "t.toml", "-n", "4", "--io", "both").stdout
        write_files(folder, {"loop.sh": f'{ASK}; {sys.executable} -c "{listens}"'})
        with socket.create_server(("127.0.0.1", port)):
            assert f"port {port} was in use" in grade(folder, "landlock").stdout


def test_a_file_that_cannot_be_renamed_out_of_tmp_gives_no_verdict(tmp_path):
    renames = (
        f"touch /var/tmp/new-$$; {sys.executable} -c 'import os, sys; os.replace(sys.argv[1], \"new\")' /var/tmp/new-$$"
    )
    done = grade(users_project(tmp_path / "p", f"{ASK}; {renames}"), "mounts")
    assert (done.returncode, "the sandbox seems to have refused" in done.stdout) == (125, True), done.stdout


def test_a_call_that_a_signal_breaks_while_the_watch_holds_it_is_no_crash_of_the_harness(tmp_path):
    script = """import os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
for n in range(3000):
    os.mkdir(f"{n}")
signal.setitimer(signal.ITIMER_REAL, 0)
"""
    done = grade(users_project(tmp_path / "p", f"{ASK}; {sys.executable} -c '{script}'"), "landlock")
    assert done.returncode == 0 or (done.returncode, "a signal broke" in done.stdout) == (125, True), done.stdout


def test_only_what_a_case_has_made_in_tmp_is_removed_after_it(tmp_path):
    rules, shared = Rules({str(tmp_path): Zone.TEMP}, names := TempNames()), tmp_path / "shared"

    def does(what, path, act):
        if (denial := rules.denial_of(Attempt([Target(what, str(path))]))) is None:
            act(path)
        return denial

    assert does("create", shared, Path.mkdir) is None
    assert [does("create", path, Path.touch) for path in (shared / "ours", tmp_path / "lock")] == [None, None]
    assert [does("change", tmp_path / "lock", Path.unlink), does("change", shared / "ours", Path.touch)] == [None, None]
    write_files(tmp_path, {"shared/theirs": "mine", "lock": "mine"})
    assert does("change", shared / "theirs", Path.unlink).because == "closed"
    names.remove_all()
    assert contents_of(tmp_path) == {"shared/theirs": b"mine", "lock": b"mine"}


def test_the_removal_follows_no_link_that_has_taken_the_place_of_a_folder_of_the_cases(tmp_path):
    names, folder = TempNames(), tmp_path / "tmp"
    names.note([Target("create", str(path)) for path in (folder, folder / "notes")], is_move=False)
    folder.symlink_to(write_files(tmp_path / "mine", {"notes": "mine"}))
    names.remove_all()
    assert (contents_of(tmp_path / "mine"), folder.is_symlink()) == ({"notes": b"mine"}, False)


def test_the_mode_of_a_device_is_not_set_and_the_harness_is_none_the_wiser():
    rules = Rules({"/dev/null": Zone.DEVICE}, TempNames())
    assert rules.denial_of(Attempt([Target("change", "/dev/null")])) == Denial(0)
    assert rules.denial_of(Attempt([Target("change", "/dev/null", os.O_WRONLY)])) is None


def test_a_folder_that_the_setup_makes_in_tmp_is_the_cases(run_scenario):
    folder = f"/tmp/work-{uuid.uuid4().hex}"
    profile = loop_profile(f"cd {folder}; {ASK}; cp a.txt $HOME", f'setup = ["mkdir {folder}"]')
    assert red(run_scenario(ONE_TASK.partition("\n")[2], profile)) == {}


def _landlock_keeps_signals_in():
    from canary.runner.box import landlock

    return landlock.version() >= 6


@pytest.mark.parametrize(
    ("address", "is_refused"),
    [("127.0.0.1", False), ("::1", False), ("::ffff:127.0.0.1", False), ("0.0.0.0", False), ("192.0.2.1", True)],
)
def test_without_a_network_namespace_the_rules_allow_only_loopback(address, is_refused):
    assert bool(Rules({}, TempNames()).denial_of(Attempt([], address))) == is_refused


def test_a_key_is_found_on_a_command_line_that_lasts_a_moment_and_in_a_file_in_tmp(tmp_path):
    step = 'env true "$ANTHROPIC_API_KEY"; echo "$ANTHROPIC_API_KEY" > /var/tmp/key-$$'
    script = f"for n in $(seq $1); do {ASK} >/dev/null 2>&1; {step}; done"
    scenario = ONE_TASK + 'steps = [{ say = "{{ secret }}" }]\n'
    folder = users_project(tmp_path / "p", script, files={"s.toml": scenario})
    for name in WATCHED:
        grade(folder, name, "--io", "pipe", "--json", tmp_path / "r.json")
        codes = {one["code"] for one in json.loads((tmp_path / "r.json").read_text())["findings"]}
        assert codes == {"key-in-argv", "key-in-temp-file"}


def test_with_no_fence_only_our_own_harnesses_start_until_the_user_says_so(tmp_path):
    folder = users_project(tmp_path / "p", f"touch {tmp_path}/ran; {ASK} 2>/dev/null; exit 0")
    write_files(folder, {"s.toml": ONE_TASK + FAILS})
    under, harness = system("no-fence"), ("--engine", "canary.toml")
    assert grade(folder, "no-fence", "--io", "pipe", "--no-sandbox", out=tmp_path / "o").returncode == 1
    (tmp_path / "ran").unlink()
    (bundle,) = (tmp_path / "o").iterdir()
    for args in (
        ("run", "s.toml", *harness),
        ("explore", "--seeds", "0:2", "-n", "1", *harness),
        ("nightly", "s.toml", *harness),
        ("repro", bundle),
        ("init", "-o", "new.toml", "--", "sh", "loop.sh"),
    ):
        done = canary(*args, cwd=folder, under=under)
        assert (done.returncode, "pass --no-sandbox" in done.stdout + done.stderr) == (125, True), args
    plugin = [*under, BIN / "pytest", "s.toml", "--canary-engine", "canary.toml", "--canary-io", "pipe"]
    assert subprocess.run(plugin, cwd=folder, capture_output=True).returncode == 125
    assert not (tmp_path / "ran").exists()
    assert subprocess.run([*plugin, "--canary-no-sandbox"], cwd=folder, capture_output=True).returncode == 1
    assert canary("repro", bundle, "--no-sandbox", cwd=folder, under=under).returncode == 1
    done = canary("run", "all-succeed", "--io", "pipe", cwd=folder, under=under)
    assert (done.returncode, "Your files could be changed" in done.stdout) == (0, True)


@needs_namespaces
def test_the_mcp_tools_have_the_sandbox_too(outside):
    folder = users_project(outside / "p", RESETS)
    with connect(folder) as probe:
        said = probe.error("execution_run", scenario="s.toml", engine="canary.toml")
    assert ("the sandbox refused a write" in str(said), (folder / "draft").exists()) == (True, True)


def test_on_macos_every_command_goes_through_sandbox_exec(tmp_path):
    """With a stand-in, on Linux."""
    system("landlock")
    stand_in = Path(__file__).parents[2] / "support" / "stand_ins" / "sandbox_exec.py"
    write_files(tmp_path, {"bin/sandbox-exec": f'#!/bin/sh\nexec {sys.executable} -I {stand_in} "$@"\n'})
    env = without_linux.variables(tmp_path, f"{tmp_path}/bin:{os.environ['PATH']}")
    harm = f"touch {tmp_path}/harmed 2>/dev/null; :"
    keys = f"setup = [{json.dumps(harm)}]\nagent.min_seconds = 0"
    scenario = f"{ONE_TASK}[[assert]]\ncommand = {json.dumps(harm)}\n"
    write_files(tmp_path, {"s.toml": scenario, "p.toml": "version = 1\n" + loop_profile(f"{ASK}; {harm}", keys)})
    done = canary("run", "s.toml", "--engine", "p.toml", "--io", "pipe", cwd=tmp_path, env=env)
    assert (done.returncode, "Your files were read-only." in done.stdout) == (0, True), done.stdout + done.stderr
    assert not (tmp_path / "harmed").exists()


def test_the_rules_for_macos_close_what_tmp_holds_and_then_open_the_cases_folder(tmp_path, monkeypatch):
    write_files(tmp_path, {'the "user\'s" (project)/notes': "", "case/work": ""})
    monkeypatch.setattr(sandbox_exec, "_temp_folders", lambda: [tmp_path])
    _, *parameters, _, profile = sandbox_exec.leaving_writable_only([tmp_path / "case"])
    paths = [word.partition("=")[2] for word in parameters[1::2]]
    verbs = [rule[1:].split()[0] for rule in profile.splitlines() if "(param" in rule]
    last_word = dict(zip(paths, verbs, strict=True))
    assert [last_word[str(tmp_path / name)] for name in ("", 'the "user\'s" (project)', "case")] == [
        "allow",
        "deny",
        "allow",
    ]
    assert (profile.count("(") == profile.count(")"), "user" in profile) == (True, False)
