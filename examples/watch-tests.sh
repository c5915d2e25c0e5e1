#!/bin/sh
# Runs the tests whenever the worktree changes, and reports to a session. Only a failure wakes it:
#
#	watch-tests.sh api go test ./...
set -u
[ $# -ge 2 ] || { echo "usage: $0 TO COMMAND..." >&2; exit 2; }
to=$1
shift

tested=
while :; do
	now=$({ git rev-parse HEAD; git --no-optional-locks status --porcelain; git --no-optional-locks diff HEAD; } | cksum)
	if [ "$now" != "$tested" ]; then
		tested=$now
		relayctl run --as tests --notify "$to" --wake-on failure -- "$@"
	fi
	sleep 1
done
