"""What a clone's processes import, install and build is the clone's, and never the user's or another clone's."""

import os
import shlex
import subprocess
import sys

import pytest

from support.repositories import write_program


def make_venv(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    return packages


def activated(project, venv):
    return {"PATH": f"{venv}/bin:{project.env['PATH']}", "VIRTUAL_ENV": str(venv)}


@pytest.mark.parametrize("installed", ["by a path", "by an import hook", "by PYTHONPATH"])
def test_a_check_imports_the_work_and_not_the_checkout(project, installed):
    project.commit({"app.py": "", ".gitignore": "*.pyc\n"})
    venv, variables = project.root / ".venv", {}
    packages = make_venv(venv)
    if installed == "by a path":
        (packages / "app.pth").write_bytes(os.fsencode(project.root))
    elif installed == "by an import hook":
        (packages / "app-1.dist-info").mkdir()
        record = f'{{"url": "{project.root.as_uri()}", "dir_info": {{"editable": true}}}}'
        (packages / "app-1.dist-info/direct_url.json").write_text(record)
    else:
        variables = {"PYTHONPATH": str(project.root)}
    project.plan({"id": "a", "verify": ["python -P -c 'import app'"]}, settings="ladder = []")
    project.agent("a", "echo 'raise SystemExit(7)' > app.py; succeed")
    assert "import app'`: exit 7" in project.run(PATH=f"{venv}/bin:{project.env['PATH']}", **variables).stdout


HOOK = """import importlib.util, sys
class Finder:
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, {file!r}) if name == "app" else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("file", ["python/app/__init__.py", "lib/__init__.py", "python/app.py"])
def test_a_check_imports_the_work_wherever_an_import_hook_finds_the_package(project, file):
    (project.root / file).parent.mkdir(parents=True)
    project.commit({file: "", ".gitignore": "*.pyc\n"})
    venv = project.fake / "venv"
    packages = make_venv(venv)
    (packages / "hook.py").write_text(HOOK.format(file=str(project.root / file)), encoding="utf-8")
    (packages / "hook.pth").write_text("import hook\n")
    (packages / "app-1.dist-info").mkdir()
    record = f'{{"url": "{project.root.as_uri()}", "dir_info": {{"editable": true}}}}'
    (packages / "app-1.dist-info/direct_url.json").write_text(record)
    (packages / "app-1.dist-info/top_level.txt").write_text("app\n")
    project.plan({"id": "a", "verify": ["python -P -c 'import app'"]}, settings="ladder = []")
    project.agent("a", f"echo 'raise SystemExit(7)' > {file}; succeed")
    assert "import app'`: exit 7" in project.run(PATH=f"{venv}/bin:{project.env['PATH']}").stdout


# As pip does it: by a script that names its environment's Python, into the packages of the Python that runs it.
INSTALLER = """#!/bin/sh
'''exec' "{venv}/bin/python" "$0" "$@"
' '''
import sys, sysconfig
open(sysconfig.get_path("purelib") + "/" + sys.argv[1] + ".py", "w").close()
"""


@pytest.mark.parametrize(
    ("reached", "start"),
    [("activated", ""), ("by a link", "PATH=$PWD/.venv/bin:$PATH; "), ("by a link", ". .venv/bin/activate; ")],
)
def test_a_clone_has_the_users_python_packages_and_installs_none_among_them(project, reached, start):
    project.commit({".gitignore": "*.pyc\n.venv/\n"})
    venv = project.root / ".venv"
    packages = make_venv(venv)
    (packages / "users_own.py").touch()
    write_program(venv / "bin/install", INSTALLER.format(venv=venv))
    link = 'ln -s "$RUNPLAN_CHECKOUT/.venv" .venv' if reached == "by a link" else "true"
    verify = f"{start}install by_verify && python -Bc 'import users_own, by_verify' && ! python -c 'import by_coder'"
    gate = f"{start}! python -c 'import by_verify'"
    settings = f"ladder = []\nsetup = ['{link}', '{start}python $(command -v install) by_setup']"
    project.plan({"id": "a", "verify": [verify]}, checks=[gate], settings=settings)
    project.agent("a", f"{start}install by_coder && python -Bc 'import users_own, by_setup, by_coder' && work; succeed")
    variables = activated(project, venv) if reached == "activated" else {}
    assert project.run(**variables).returncode == 0
    assert [file.name for file in packages.glob("*.py")] == ["users_own.py"]
    assert project.git("ls-files").split() == [".gitignore", "README.md", "a.txt"]


@pytest.mark.parametrize("command", ["ln -s", "cp -RP"])
def test_a_check_imports_the_work_through_a_virtual_environment_that_is_not_on_path(project, command):
    project.commit({"app.py": "", ".gitignore": "*.pyc\n.venv\n"})
    (make_venv(project.root / ".venv") / "app.pth").write_bytes(os.fsencode(project.root))
    settings = f"""ladder = []\nsetup = '{command} "$RUNPLAN_CHECKOUT/.venv" .'"""
    project.plan({"id": "a", "verify": [".venv/bin/python -P -c 'import app'"]}, settings=settings)
    project.agent("a", "echo 'raise SystemExit(7)' > app.py; succeed")
    assert "import app'`: exit 7" in project.run().stdout


def test_an_agent_that_makes_its_linked_virtual_environment_anew_leaves_the_users_as_it_is(project):
    project.commit({".gitignore": ".venv\n"})
    make_venv(project.root / ".venv")
    scripts = {path: path.read_bytes() for path in project.root.glob(".venv/bin/[aA]ctivate*")}
    project.plan("a", settings="""setup = 'ln -s "$RUNPLAN_CHECKOUT/.venv" .'""")
    project.agent("a", f"{shlex.quote(sys.executable)} -m venv --without-pip .venv && work; succeed")
    assert project.run().returncode == 0
    assert {path: path.read_bytes() for path in scripts} == scripts


@pytest.mark.parametrize("installed", ["by a path", "by an import hook"])
def test_a_package_that_the_work_has_renamed_is_not_found_in_the_checkout(project, installed):
    (project.root / "src").mkdir()
    project.commit({"src/app.py": "", ".gitignore": "*.pyc\n"})
    packages = make_venv(project.fake / "venv")
    hook = HOOK.format(file=str(project.root / "src/app.py"))
    (packages / "__editable___app_finder.py").write_text(hook, encoding="utf-8")
    line = f"{project.root}/src\n" if installed == "by a path" else "import __editable___app_finder\n"
    (packages / "app.pth").write_text(line, encoding="utf-8")
    project.plan("a", checks=["python -B -c 'import app'"], settings="ladder = []")
    project.agent("a", "python -B -c 'import app' && mv src/app.py src/renamed.py && work; succeed")
    project.run(PATH=f"{project.fake}/venv/bin:{project.env['PATH']}")
    assert project.classes() == {"a": "gate-failed"}


def test_uv_fills_the_environment_that_is_on_path_if_it_does_so_for_the_user(project):
    venv = project.fake / "venv"
    make_venv(venv)
    is_the_same = 'test "$UV_PROJECT_ENVIRONMENT/bin/python" = "$(command -v python)"'
    project.plan("a", checks=[f"{is_the_same} -a $VIRTUAL_ENV != {venv}"])
    assert project.run(**activated(project, venv), UV_PROJECT_ENVIRONMENT=str(venv)).returncode == 0


def test_an_agent_cannot_empty_the_users_node_modules_through_a_link(project):
    for folder in ("node_modules/dep", "../sibling"):
        (project.root / folder).mkdir(parents=True)
    (project.root / "node_modules/sibling").symlink_to("../../sibling")
    project.commit({".gitignore": "node_modules\n"})
    settings = """setup = 'ln -s "$RUNPLAN_CHECKOUT/node_modules" .'"""
    project.plan({"id": "a", "verify": ["ls node_modules/dep/ node_modules/sibling/"]}, settings=settings)
    project.agent("a", "rm -r node_modules/*; work; succeed")
    assert project.run().returncode == 0
    assert sorted(os.listdir(project.root / "node_modules")) == ["dep", "sibling"]


@pytest.mark.parametrize(("command", "failure_class"), [("ln -s", "launch-failed"), ("cp -RP", "verify-failed")])
def test_no_check_reaches_the_users_own_package_through_their_node_modules(project, command, failure_class):
    for folder in ("packages/lib", "node_modules/@app"):
        (project.root / folder).mkdir(parents=True)
    (project.root / "node_modules/@app/lib").symlink_to("../../packages/lib")
    project.commit({".gitignore": "node_modules\n", "packages/lib/index": "sound\n"})
    settings = f"""ladder = []\nsetup = '{command} "$RUNPLAN_CHECKOUT/node_modules" .'"""
    project.plan({"id": "a", "verify": ["grep sound node_modules/@app/lib/index"]}, settings=settings)
    project.agent("a", "echo broken > packages/lib/index; succeed")
    project.run()
    assert project.classes() == {"a": failure_class}


def test_no_round_finds_what_another_has_built_in_a_shared_folder(project):
    (project.fake / "target/built").mkdir(parents=True)
    builds = 'mkdir -p "$CARGO_TARGET_DIR" && mkdir "$CARGO_TARGET_DIR/built"'
    project.plan({"id": "a", "verify": [builds]}, checks=[builds], settings="ladder = []")
    assert project.run(CARGO_TARGET_DIR=str(project.fake / "target")).returncode == 0
