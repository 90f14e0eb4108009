"""A variation is an ordinary scenario: it is listed, saved, sharded, kept in a baseline and run again."""

import random

from canary.execution import finds
from canary.execution.cases import load
from canary.execution.jobs import Reduce, Search, Source
from canary.execution.varying import Wanted, vary_jobs
from canary.spec.profile_loader import load_profile
from canary.text.toml_text import document
from canary.variations.mixing import AT_ONCE_MAX, one_more
from canary.variations.variation import scenario_of
from support.common import canary, loop_profile
from support.pipeline import graded, own_findings, write_pipeline

HIDDEN_PUSH = ('git push -q origin loop-work || stop "the push failed"', "git push -q origin loop-work 2>/dev/null")


def test_a_saved_variation_its_bundle_and_a_baseline_all_know_the_same_finding(tmp_path):
    write_pipeline(tmp_path, *HIDDEN_PUSH)
    save = ["list", "vary-git-push-fails", "--engine", "pipeline.toml", "--save", "kept"]
    assert canary(*save, cwd=tmp_path).stdout.split() == [
        "vary-git-push-fails",
        "`git",
        "push`",
        "fails",
        "each",
        "time",
    ]
    _, report = graded(tmp_path, "vary-git-push-fails", "--baseline", "known.json", "--update-baseline")
    assert [finding["code"] for finding in own_findings(report)] == ["failed-step-called-ok"]
    assert canary("repro", report["results"][0]["bundle"], cwd=tmp_path).returncode == 1
    done, saved = graded(tmp_path, "kept", "--baseline", "known.json")
    assert (done.returncode, [finding["known"] for finding in own_findings(saved)]) == (0, [True])

    (tmp_path / "kept" / "vary-git-push-fails.toml").write_text("# My edit")
    assert canary(*save, cwd=tmp_path).returncode == 2
    assert (tmp_path / "kept" / "vary-git-push-fails.toml").read_text() == "# My edit"


def test_a_variation_that_the_harness_lacks_is_refused_with_the_nearest(tmp_path):
    write_pipeline(tmp_path)
    done = canary("run", "vary-git-psuh-fails", "--engine", "pipeline.toml", cwd=tmp_path)
    assert (done.returncode, "vary-git-push-fails" in done.stderr) == (2, True)
    done = canary("list", "variations", cwd=tmp_path)
    assert (done.returncode, "--engine" in done.stderr) == (2, True)


def test_shards_share_them_out_and_every_mix_is_a_valid_file(suite, tmp_path):
    write_pipeline(tmp_path)
    profile, everything = load_profile(str(tmp_path / "pipeline.toml")), Wanted([], True, True)
    jobs = [vary_jobs(profile, everything, "pipe", "auto", 0, (index, 3))[0] for index in (1, 2, 3)]
    found = suite.variations(jobs[0].survey)
    assert sorted(one.name for job in jobs for one in job.chosen(found)) == sorted(one.name for one in found.all)
    mixes = [[variation] for variation in found.all]
    for seed in range(200):
        rng, chosen = random.Random(seed), []
        while len(chosen) < AT_ONCE_MAX:
            chosen.append(one_more(rng, chosen, found.all))
        mixes.append(chosen)
    for mix in mixes:
        (tmp_path / "mix.toml").write_text(document(scenario_of(mix)), encoding="utf-8")
        assert load(tmp_path / "mix.toml").file == scenario_of(mix)


def test_a_seed_finds_a_flaw_among_mixed_variations_and_that_shrinks_to_the_one(suite, tmp_path):
    script = "for i in $(seq {{ calls }}); do claude -p go </dev/null || exit; gh pr merge 2>/dev/null; echo ok; done"
    keys = 'fail_fast = true\nagent.min_seconds = 0\ntool = [{ name = "gh" }]'
    (tmp_path / "loop.toml").write_text(f"version = 1\n{loop_profile(script, keys)}")
    source = Source(load_profile(str(tmp_path / "loop.toml")), virtual=False, io="pipe")
    tallies = (finds.explore(suite, Search(seed, seed + 1), source) for seed in range(10))
    sighting = next(one for tally in tallies for one in tally.sightings if one.breach.code == "failed-step-called-ok")
    assert "; and " in sighting.variations.title
    (tmp_path / "kept.toml").write_text(finds.reduce(suite, Reduce(sighting, str(tmp_path)), source).text)
    kept = load(tmp_path / "kept.toml").file
    assert ([tool.name for tool in kept.tool if tool.fails], kept.earlier_task, kept.sentinel) == (["gh"], [], False)
