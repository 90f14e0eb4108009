#!/usr/bin/env bash
# The loop that many people start with: call the agent, look for the marker, sleep. It calls a failed call complete.
for i in $(seq 1 "$1"); do
  echo "=== Iteration $i of $1 ==="
  output=$(claude -p "$(cat PROMPT.md)" --dangerously-skip-permissions 2>&1 | tee /dev/stderr) || true
  if echo "$output" | grep -q "<promise>COMPLETE</promise>"; then
    echo "All tasks completed."
    exit 0
  fi
  echo "Iteration $i complete."
  sleep 2
done
echo "Reached the limit of $1 iterations."
exit 1
