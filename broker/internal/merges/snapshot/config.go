package snapshot

import (
	"context"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/merges/git"
)

// Only these settings of the person's reach the scratch git folders. None of them names a command.
var (
	fileKeys = []string{
		"core.autocrlf", "core.eol", "core.filemode", "core.ignorecase", "core.symlinks", "core.precomposeunicode",
		"core.trustctime", "core.checkstat", "core.excludesfile", "core.attributesfile",
		"core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse", "sparse.expectfilesoutsideofpatterns",
	}
	mergeKeys = []string{"diff.renames", "diff.renamelimit", "diff.algorithm", "merge.renames", "merge.renamelimit", "merge.directoryrenames"}
)

// A config is the person's configuration for one worktree, in the order in which git read it.
type config []git.Setting

func readConfig(ctx context.Context, r git.Runner, p Place) (config, error) {
	out, err := r.With("GIT_DIR="+p.GitDir).Run(ctx, "", "config", "-z", "--get-regexp", `^(core|index|sparse|diff|merge)\.`)
	if err != nil && !git.SaidNo(err) {
		return nil, err
	}
	var c config
	for _, record := range git.Records(out) {
		key, value, hasValue := strings.Cut(record, "\n")
		if !hasValue {
			value = "true"
		}
		c = append(c, git.Setting{Key: key, Value: value})
	}
	return c, nil
}

func (c config) only(keys []string) []git.Setting {
	return slices.DeleteFunc(slices.Clone(c), func(s git.Setting) bool { return !slices.Contains(keys, s.Key) })
}

func (c config) get(key string) (value string, found bool) {
	for _, s := range slices.Backward(c) {
		if s.Key == key {
			return s.Value, true
		}
	}
	return "", false
}

// is reports whether a setting is there, and has the given truth.
func (c config) is(key string, truth bool) bool {
	value, found := c.get(key)
	return found && truth != slices.Contains([]string{"false", "no", "off", "0", ""}, strings.ToLower(value))
}

// A Method is how the contents of a file are merged. A later one merges less.
type Method int

// The methods.
const (
	Union Method = iota
	Text
	Binary
	// Driver is a command of the person's, which is never run.
	Driver
)

// method returns what a value of the attribute "merge" means.
func (c config) method(attribute string) Method {
	name := attribute
	switch attribute {
	case "set":
		return Text
	case "unset":
		return Binary
	case "unspecified":
		name, _ = c.get("merge.default")
	}
	switch _, defined := c.get("merge." + name + ".driver"); {
	case defined:
		return Driver
	case name == "union":
		return Union
	case name == "binary":
		return Binary
	}
	return Text
}
