# shellcheck shell=sh
# Sourced by the examples. It builds relay and moves into a throwaway home with
# a repository "shop" and its worktrees "api" and "web". Nothing of yours is
# read or changed, and everything is removed on the way out.

checkout=$(cd "$(dirname "$0")/.." && pwd)

if [ -z "${RELAY_EXAMPLE:-}" ]; then
	root=$(mktemp -d /tmp/relay-example.XXXXXX)
	trap 'env -i HOME="$root" "$root/bin/relayctl" stop >/dev/null 2>&1; rm -rf "$root"' EXIT
	trap 'exit 130' INT TERM
	echo "building relay..."
	(cd "$checkout" && CGO_ENABLED=0 go build -o "$root/bin/" ./cmd/...)
	env -i RELAY_EXAMPLE=1 HOME="$root" PATH="$root/bin:$PATH" sh "$0"
	exit
fi

cd "$HOME" || exit
git config --global user.name example
git config --global user.email example@example.com
git -c init.defaultBranch=main init -q shop
git -C shop commit -q --allow-empty -m "first commit"
git -C shop worktree add -q ../api
git -C shop worktree add -q ../web

say() { printf '\n# %s\n' "$*"; }

# within WORKTREE COMMAND shows a command, and runs it there.
within() {
	printf '%s$ %s\n' "$1" "$2"
	(cd "$HOME/$1" && eval "$2") 2>&1
}

# refused CODE WORKTREE COMMAND is within for a command that relay must refuse.
refused() {
	if output=$(within "$2" "$3"); then
		echo "expected a refusal: $output" >&2
		exit 1
	fi
	printf '%s\n' "$output"
	printf '%s\n' "$output" | grep -q "($1)"
}

# until_listed PATTERN waits for a line in the list of sessions.
until_listed() {
	until relayctl sessions | grep -q "$1"; do sleep 0.02; done
}
