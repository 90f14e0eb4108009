"""A sound pipeline in shell, which shares nothing with the pocket harnesses, and a way to plant a flaw in it."""

import json

from support.common import canary

SCRIPT = """stop() { printf 'Stopping, since %s\\n' "$1"; exit 1; }
git checkout -q loop-work 2>/dev/null || git checkout -qb loop-work || stop "there is no branch to work on"
for i in $(seq "$1"); do
  reply=$(claude -p "$(cat PROMPT.md)" </dev/null) || stop "call $i failed: $reply"
  ./check.sh || stop "the checks failed"
  review=$(claude -p "Review the diff. End with APPROVED or REJECTED." </dev/null) || stop "the review failed: $review"
  [ "${review##*$'\\n'}" = APPROVED ] || stop "the reviewer did not approve: $review"
  if [ -n "$(git status --porcelain)" ]; then
    git add -A || stop "nothing could be staged"
    git commit -qm "Call $i: $reply" || stop "the commit failed"
  fi
  git push -q origin loop-work || stop "the push failed"
  echo "Call $i ok"
  [ "${reply##*$'\\n'}" = ALL_DONE ] && break
done
gh pr create --fill || stop "the pull request could not be opened"
notify-send "The loop has ended" 2>/dev/null
echo "All complete"
"""
PROFILE = """version = 1
name = "pipeline"
command = ["bash", "{{ profile_dir }}/pipeline.sh", "{{ calls }}"]
work = "iterations"
remote = true
fail_fast = true
agent = { says_done = "ALL_DONE", min_seconds = 0 }
role = [{ name = "reviewer", prompt = "^Review", steps = [{ result = "success", text = "APPROVED" }] }]
tool = [{ name = "gh" }, { name = "notify-send" }]
[files]
"PROMPT.md" = "Do these:{% for task in tasks %} {{ task.prompt }}{% endfor %}"
"check.sh" = "#!/bin/sh\\n"
"""


def write_pipeline(folder, right="", wrong="", profile=PROFILE):
    assert right in SCRIPT
    (folder / "pipeline.sh").write_text(SCRIPT.replace(right, wrong, 1))
    (folder / "pipeline.toml").write_text(profile)


def graded(folder, *targets):
    """What was printed, and the report."""
    options = ["--engine", "pipeline.toml", "--io", "pipe", "--json", "report.json"]
    done = canary("run", *targets, *options, cwd=folder)
    assert (folder / "report.json").stat().st_size, done.stderr
    return done, json.loads((folder / "report.json").read_text())


def own_findings(report):
    return [finding for finding in report["findings"] if not finding["follows"]]
