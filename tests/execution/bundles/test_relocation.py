"""Which harness a bundle records, and which one its profile starts in another checkout."""

import shutil

import pytest

from canary.execution.bundles.harness_version import harness_of
from canary.execution.bundles.relocation import relocated
from canary.report.repro import what_is_tested
from canary.spec.profile_loader import load_profile
from support.common import BIN


def profile_at(path, word, extra=""):
    path.parent.mkdir(exist_ok=True)
    text = f'version = 1\nname = "loop"\nwork = "iterations"\ncommand = ["{word}"]\n{extra}'
    path.write_text(text, encoding="utf-8")
    return load_profile(str(path))


@pytest.fixture
def clone(project):
    """One commit behind the first checkout, and with a folder `sub`."""
    (project.root / "sub").mkdir()
    project.commit({"loop.sh": "good", "sub/file": ""})
    project.git("clone", "-q", ".", "../clone")
    project.commit({"loop.sh": "bad"})
    return project.root.parent / "clone"


@pytest.mark.parametrize("is_recorded", [True, False], ids=["recorded", "first release"])
@pytest.mark.parametrize(
    ("place", "word", "extra"),
    [
        ("canary.toml", "{{ profile_dir }}/loop.sh", ""),
        ("not-in-the-clone/canary.toml", "{{ profile_dir }}/../loop.sh", ""),
        ("sub/canary.toml", "./loop.sh", 'project = ".."'),
        ("../canary.toml", "./loop.sh", 'project = "my répo"'),
        ("../canary.toml", "{{profile_dir}}/my répo/loop.sh", ""),
        ("../canary.toml", "FIRST/loop.sh", ""),
    ],
)
def test_a_profile_starts_the_harness_of_the_current_clone(project, clone, is_recorded, place, word, extra):
    profile = profile_at(project.root / place, word.replace("FIRST", str(project.root)), extra)
    harness = harness_of(profile)
    assert [checkout.commit for checkout in harness.checkouts] == [project.git("rev-parse", "HEAD")]
    moved = relocated(profile, harness if is_recorded else None, clone / "sub")
    assert harness_of(moved).program.path == str(clone / "loop.sh")
    said = f"  Testing the checkout {clone} at commit {project.git('rev-parse', 'HEAD~')[:12]}"
    assert what_is_tested(moved, harness_of(moved), clone / "sub") == [said]


def test_a_copy_without_git_is_known_by_its_profile(project, clone):
    profile = profile_at(project.root / "sub" / "canary.toml", "{{ profile_dir }}/../loop.sh")
    shutil.rmtree(clone / ".git")
    shutil.copy(profile.path, clone / "sub")
    assert harness_of(relocated(profile, harness_of(profile), clone)).program.path == str(clone / "loop.sh")


def test_elsewhere_the_first_checkout_is_tested_and_named(project, clone):
    profile = profile_at(project.root / "canary.toml", "{{ profile_dir }}/loop.sh")
    (project.root / "loop.sh").write_text("edited")
    assert relocated(profile, harness_of(profile), project.fake) == profile
    first, warning = what_is_tested(profile, harness_of(profile), project.fake)
    assert (str(project.root) in first, "uncommitted" in first, "not the current" in warning) == (True, True, True)


def test_an_installed_harness_has_the_version_of_its_package(tmp_path):
    (package := tmp_path / "node_modules" / "loop").mkdir(parents=True)
    (package / "package.json").write_text('{"name": "loop", "version": "2.1.0"}')
    (package / "cli.js").write_text("")
    programs = (package / "cli.js", BIN / "pytest", tmp_path / "canary.toml")
    versions = [harness_of(profile_at(tmp_path / "canary.toml", path)).program.version for path in programs]
    assert versions[:2] == ["loop 2.1.0", f"pytest {pytest.__version__}"]
    assert versions[2].startswith("sha256:")
