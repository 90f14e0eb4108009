#!/bin/sh
# Usage: sh loop.sh MAX_CALLS
for i in $(seq "$1"); do
  reply=$(claude -p "$(cat PROMPT.md)" </dev/null 2>/dev/null)
  echo "$reply"
  case $reply in *ALL_DONE*) echo "All tasks complete."; exit 0 ;; esac
  echo "Iteration $i complete."
done
echo "Stopped after $1 calls."
exit 1
