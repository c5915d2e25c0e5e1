#!/bin/sh
# A worker called "finder" that answers where a text occurs in this worktree:
#
#	relayctl ask finder "func main"
#
# The question comes on standard input, so it never becomes part of a command.
exec relayctl recv --follow --as finder --exec '
	echo "searching for $RELAY_FROM ($RELAY_ID)" >&2
	git grep -n --fixed-strings -f - | head -n 20 | grep . || echo "not found"
'
