# Each kind of wait takes 600 s. It prints its name, and how long it took by the shell's own clock.
took() { local name=$1 began=$SECONDS; shift; "$@" 2>/dev/null; echo "$name $((SECONDS - began))"; }
read_with_timeout() { mkfifo never; read -r -t 600 <>never; }
background_job() { sleep 600 & wait; }
killed_after_term() { timeout -k 300 300 sh -c 'trap "" TERM; exec sleep infinity'; }
counted_sleeps() { for _ in $(seq 60); do sleep 10; done; }
until_a_date() { local end=$(($(date +%s) + 600)); while [ "$(date +%s)" -lt "$end" ]; do sleep 20; done; }
suspended_job() { sleep 400 & sleep 100; kill -STOP $!; sleep 500; kill -CONT $!; wait $!; }

took sleep sleep 600
took timeout timeout 600 sleep infinity
took flock flock lock flock -w 600 lock true
for kind in read_with_timeout background_job killed_after_term counted_sleeps until_a_date suspended_job; do
  took "$kind" "$kind"
done
