// Package threeway has git merge small made-up commits in a scratch store, and finds the lines in dispute.
package threeway

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/relay/relay/broker/internal/merges/git"
)

// A Commit is one version of the files. Parents are positions in Input.Commits.
type Commit struct {
	Files   map[string]git.Entry
	Parents []int
}

// Input is a merge to try. The contents of its files are in the store.
type Input struct {
	// Commits are the two sides, and then their ancestors, newest first.
	Commits []Commit
	// Drivers names one of git's own merge drivers, "union" or "binary", for each path that is not merged as text.
	Drivers  map[string]string
	Settings []git.Setting
}

// A Conflict is a path that git could not merge.
type Conflict struct {
	Path string
	Base git.Entry
	// Sides are what each side brought to the path, perhaps from another name.
	Sides [2]git.Entry
	// Types are git's names for the trouble, such as "modify/delete".
	Types []string
}

// A Result is a finished merge.
type Result struct {
	Conflicts map[string]*Conflict
	tree      string
	// labels are the two commits, by which git names the sides in conflict markers and in paths.
	labels [2]string
}

// Merge runs git merge-tree.
func Merge(ctx context.Context, store *git.Store, in Input) (*Result, error) {
	ids := make([]string, len(in.Commits))
	for side := range 2 {
		if err := putCommit(store, in.Commits, ids, side); err != nil {
			return nil, err
		}
	}
	attributes, err := writeAttributes(store, in.Drivers)
	if err != nil {
		return nil, err
	}
	runner := store.Configured(slices.Concat(in.Settings, []git.Setting{{Key: "core.attributesFile", Value: attributes}, {Key: "core.compression", Value: "0"}})...)
	out, err := runner.Run(ctx, "", "merge-tree", "--write-tree", "-z", ids[0], ids[1])
	if err != nil && (!git.SaidNo(err) || out == "") {
		return nil, err
	}
	result, failure := parseMerge(out, [2]string(ids))
	if failure == nil && err != nil && len(result.Conflicts) == 0 {
		return nil, err
	}
	return result, failure
}

// putCommit stores commit i and its ancestors, and notes their IDs.
func putCommit(store *git.Store, commits []Commit, ids []string, i int) error {
	if ids[i] != "" {
		return nil
	}
	tree, err := store.PutTree(commits[i].Files)
	if err != nil {
		return err
	}
	text := "tree " + tree + "\n"
	for _, parent := range commits[i].Parents {
		if err := putCommit(store, commits, ids, parent); err != nil {
			return err
		}
		text += "parent " + ids[parent] + "\n"
	}
	// The times keep equal versions apart, and merge bases in their real order.
	who := fmt.Sprintf("relay <> %d +0000", len(commits)-i)
	ids[i], err = store.Put("commit", []byte(text+"author "+who+"\ncommitter "+who+"\n\n"))
	return err
}

// writeAttributes returns the name of a file that gives each path its driver. It is removed with the store.
func writeAttributes(store *git.Store, drivers map[string]string) (string, error) {
	if len(drivers) == 0 {
		return os.DevNull, nil
	}
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	var text strings.Builder
	for path, driver := range drivers {
		fmt.Fprintf(&text, "%s merge=%s\n", git.Quote("/"+literal.Replace(path)), driver)
	}
	file, err := os.CreateTemp(store.Objects(), "attributes")
	if err != nil {
		return "", err
	}
	_ = file.Close() // It is still empty.
	return file.Name(), os.WriteFile(file.Name(), []byte(text.String()), 0o600)
}

// parseMerge reads the tree, the entries of the unmerged paths, an empty record, and the messages.
func parseMerge(out string, labels [2]string) (*Result, error) {
	records := git.Records(out)
	if len(records) == 0 {
		return nil, git.ErrOutput
	}
	r := &Result{Conflicts: map[string]*Conflict{}, tree: records[0], labels: labels}
	for records = records[1:]; len(records) > 0 && records[0] != ""; records = records[1:] {
		header, path, _ := strings.Cut(records[0], "\t")
		f := strings.Fields(header)
		if len(f) != 3 {
			return nil, git.ErrOutput
		}
		c := r.conflict(path)
		stage := map[string]*git.Entry{"1": &c.Base, "2": &c.Sides[0], "3": &c.Sides[1]}[f[2]]
		if stage == nil {
			return nil, git.ErrOutput
		}
		*stage = git.NewEntry(f[0], f[1])
	}
	// A message is a count, that many paths, a type and a text.
	for records = records[min(1, len(records)):]; len(records) > 0; {
		n, err := strconv.Atoi(records[0])
		if err != nil || n < 1 || n > len(records)-3 {
			return nil, git.ErrOutput
		}
		if kind, conflict := strings.CutPrefix(records[n+1], "CONFLICT"); conflict {
			r.note(strings.Trim(kind, " ()"), records[1:n+1])
		}
		records = records[n+3:]
	}
	return r, nil
}

// note adds a message's type to those of its paths that are unmerged.
// Some clashes of renamed folders leave no path unmerged, and count for the first.
func (r *Result) note(kind string, paths []string) {
	unmerged := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return r.Conflicts[r.realPath(path)] == nil })
	if len(unmerged) == 0 {
		unmerged = paths[:1]
	}
	for _, path := range unmerged {
		c := r.conflict(path)
		c.Types = append(c.Types, kind)
	}
}

func (r *Result) conflict(path string) *Conflict {
	path = r.realPath(path)
	if r.Conflicts[path] == nil {
		r.Conflicts[path] = &Conflict{Path: path}
	}
	return r.Conflicts[path]
}

// realPath undoes the new name that git gives a file to move it out of the way, also while it merges several merge bases.
func (r *Result) realPath(path string) string {
	for _, label := range []string{r.labels[0], r.labels[1], "Temporary merge branch "} {
		path, _, _ = strings.Cut(path, "~"+label)
	}
	return path
}
