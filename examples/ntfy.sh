#!/bin/sh
# A notify_command that pushes to your phone through ntfy. It needs curl and jq.
# Subscribe to a topic in the ntfy app, copy this file to relay's home, and put in config.toml:
#
#   notify_command = './ntfy.sh https://ntfy.sh/YOUR-TOPIC'
#
# Anyone who knows a public topic can read it, so choose one that cannot be guessed.
# The server learns the names of your sessions, and never a message's text.
set -eu
url=${1:?usage: ntfy.sh TOPIC-URL}
event=$(cat)
priority=$(printf '%s' "$event" | jq -r 'if .question or .event == "needs_input" then "high" else "default" end')

printf '%s' "$event" | jq -j .summary |
	curl --fail --silent --show-error --max-time 8 --retry 2 --output /dev/null \
		--header 'Title: relay' --header "Priority: $priority" --data-binary @- --url "$url"
