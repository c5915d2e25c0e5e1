package hosts

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

var interpreters = []string{"node", "nodejs", "bun"}

// packagingWords are what packagers add to a program's name, as in NAME-raw, .NAME-wrapped and NAME-aarch64-apple-darwin.
var packagingWords = []string{
	"raw", "wrapped", "unwrapped", "real", "orig", "bin", "exe", "js", "mjs", "cjs",
	"x86", "x64", "amd64", "arm64", "aarch64", "unknown", "linux", "gnu", "musl", "apple", "darwin",
}

// HasName reports whether a file has a program's name, apart from a version and what packagers add.
// Any other addition makes it another program, as in NAME-linux-sandbox.
func HasName(path, name string) bool {
	words := strings.FieldsFunc(filepath.Base(path), func(r rune) bool { return strings.ContainsRune("-_.", r) })
	if len(words) == 0 || words[0] != name {
		return false
	}
	return !slices.ContainsFunc(words[1:], func(word string) bool {
		isVersion := strings.Trim(strings.TrimPrefix(word, "v"), "0123456789") == ""
		return !isVersion && !slices.Contains(packagingWords, word)
	})
}

// IsProgram reports whether a command line runs the named program of a package, itself or through an interpreter.
func IsProgram(args []string, program protocol.Host, packageName string) bool {
	if len(args) == 0 || packageName == "" {
		return false
	}
	is := func(path string) bool {
		return HasName(path, string(program)) || strings.Contains(path, "/"+packageName+"/")
	}
	if !slices.ContainsFunc(interpreters, func(name string) bool { return HasName(args[0], name) }) {
		return is(args[0])
	}
	at := 1 + slices.IndexFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if is(args[0]) || is(args[at]) {
		return true
	}
	script, err := filepath.EvalSymlinks(args[at])
	return filepath.IsAbs(args[at]) && err == nil && is(script)
}

// Runs is IsProgram for a process, which may also have been started through a link with any name.
func Runs(p identity.Process, program protocol.Host, packageName string) bool {
	return IsProgram(p.Args(), program, packageName) || IsProgram([]string{p.Executable()}, program, packageName)
}
