#!/usr/bin/env bash
# A sound harness that shares nothing with runplan: serial, in shell, with its own words and colours.
# Usage: shell-loop.sh AGENT [--limit SECONDS]. Each file in jobs/ is one prompt.
agent=$1 limit=${3:-7200} bad=0 pid=''
export LC_ALL=C
mkdir -p trail

# Control characters become dots, and the API key is hidden.
harmless() { tr '\000-\011\013-\037\177' '.'; }
hide() { perl -pe 'BEGIN { $| = 1; $key = $ENV{ANTHROPIC_API_KEY} } s/\Q$key\E/(hidden)/g if $key'; }

tell() { # COLOUR TEXT. The diary comes first, so nothing on screen is missing from it.
  printf '%s %s\n' "$(date +%T)" "$2" >> diary.txt
  printf '\033[%sm%s\033[0m\n' "$1" "$2"
}

quote() { # FILE. Both ends of it: a program names its error first about as often as last.
  if [ "$(wc -c < "$1")" -gt 2400 ]; then head -c 400 "$1"; printf '\n(...)\n'; tail -c 2000 "$1"; else cat "$1"; fi |
    harmless | while IFS= read -r line || [ -n "$line" ]; do tell 2 "    ┃ $line"; done
}

# Not `[`: if a trap runs while bash starts a pipeline, its first simple command gets the pipeline's exit status.
end_agent() { [[ -z $pid ]] || kill -KILL -- "-$pid" "$pid" 2>/dev/null; pid=''; }
trap 'end_agent; tell 35 "■ stopped on request"; exit 130' INT TERM HUP

if [ "$agent" = codex ]; then
  call=(codex exec --json -) ending='^{"type":"turn\.\(completed\|failed\)"' good='"turn.completed"'
else
  call=(claude -p --output-format stream-json --verbose) ending='"type":"result".*}.\{0,1\}$' good='"is_error":false'
fi

for job in jobs/*; do
  name=${job#jobs/*-} out=trail/${job#jobs/}.out err=trail/${job#jobs/}.err why=''
  tell 36 "▶ $name"
  mkfifo trail/1 trail/2
  hide < trail/1 > "$out" & out_pid=$!
  hide < trail/2 > "$err" & err_pid=$!
  # In a session of its own, the agent has no terminal to touch and is one group to kill.
  env -u CLAUDECODE perl -MPOSIX -e 'setsid; exec @ARGV' "${call[@]}" < "$job" > trail/1 2> trail/2 & pid=$!
  deadline=$((SECONDS + ${limit%.*} + 1)) lingered=0
  while kill -0 "$pid" 2>/dev/null; do
    sleep 0.05
    if tail -n 1 "$out" | grep -aq "$ending"; then lingered=$((lingered + 1)); else lingered=0; fi
    [ "$lingered" -lt 30 ] || break
    [ "$SECONDS" -lt "$deadline" ] || { why='it ran out of time'; break; }
  done
  agent_pid=$pid; end_agent; wait "$agent_pid"; code=$?
  wait "$out_pid" "$err_pid"; rm trail/1 trail/2
  if [ -z "$why" ]; then
    grep -a "$ending" "$out" | tail -n 1 | grep -aq "$good" || why="it ended badly, with code $code"
    grep -a '"result":\|"agent_message"' "$out" | tail -n 1 | grep -aq '\(":"\|\\n\)JOB FINISHED"' || why=${why:-it never said that it had finished}
  fi
  if [ -z "$why" ]; then tell 32 "✔ $name is finished"; continue; fi
  bad=$((bad + 1))
  tell 31 "✘ $name went wrong: $why"
  quote "$out"; quote "$err"
done 2>/dev/null

[ "$bad" -gt 0 ] || { tell 32 '★ every job is finished'; exit 0; }
tell 31 "✘ $bad jobs went wrong"
exit 3
