package threeway

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/relay/relay/broker/internal/merges/git"
)

// A Diff asks which lines of the blob New differ from Old.
type Diff struct {
	// Old is empty for a new file. With no New, there are no lines.
	Old, New string
	// mark, if set, is a line of Old. Only the lines that replace it are wanted.
	mark string
}

// A Range counts lines from 1, and includes To.
type Range struct{ From, To int }

// Disputed returns, for each side, the Diff that finds its lines between a path's conflict markers.
// The markers do not give their numbers, because the merged text has the other side's changes too.
func (r *Result) Disputed(store *git.Store, c *Conflict) ([2]Diff, error) {
	merged, err := store.GetFile(r.tree, c.Path)
	if err != nil {
		return [2]Diff{}, err
	}
	// No file can contain the ID of a commit that contains the file.
	mark, begin, end := r.labels[0]+"\n", []byte("< "+r.labels[0]), []byte("> "+r.labels[1])
	var marked []byte
	inside := false
	for line := range bytes.Lines(merged) {
		switch {
		case bytes.Contains(line, begin):
			marked, inside = append(marked, mark...), true
		case bytes.Contains(line, end):
			inside = false
		case !inside:
			marked = append(marked, line...)
		}
	}
	id, err := store.Put("blob", marked)
	return [2]Diff{{id, c.Sides[0].ID, mark}, {id, c.Sides[1].ID, mark}}, err
}

// Lines answers the diffs with one run of git. A binary or empty file has no lines.
func Lines(ctx context.Context, store *git.Store, diffs []Diff) ([][]Range, error) {
	if !slices.ContainsFunc(diffs, func(d Diff) bool { return d.New != "" }) {
		return nil, nil
	}
	empty, err := store.Put("blob", nil)
	if err != nil {
		return nil, err
	}
	// Each diff is a file that is named by its position.
	before, after := map[string]git.Entry{}, map[string]git.Entry{}
	for i, d := range diffs {
		if d.New == "" || d.New == empty {
			continue
		}
		after[strconv.Itoa(i)] = git.Entry{Mode: git.File, ID: d.New}
		if d.Old != "" {
			before[strconv.Itoa(i)] = git.Entry{Mode: git.File, ID: d.Old}
		}
	}
	args := []string{"diff-tree", "--patch", "--unified=0", "--histogram", "--no-renames"}
	for _, files := range []map[string]git.Entry{before, after} {
		tree, err := store.PutTree(files)
		if err != nil {
			return nil, err
		}
		args = append(args, tree)
	}
	out, err := store.Configured(git.Setting{Key: "core.attributesFile", Value: os.DevNull}).Run(ctx, "", args...)
	if err != nil {
		return nil, err
	}
	return parsePatch(out, diffs)
}

func parsePatch(out string, diffs []Diff) ([][]Range, error) {
	ranges := make([][]Range, len(diffs))
	file := -1
	var hunk Range // It is zero once it has been taken.
	for line := range strings.Lines(out) {
		switch {
		case strings.HasPrefix(line, "diff "):
			if _, err := fmt.Sscanf(line, "diff --git a/%d", &file); err != nil || file < 0 || file >= len(diffs) {
				return nil, git.ErrOutput
			}
			hunk = Range{}
		case file < 0:
			return nil, git.ErrOutput
		case strings.HasPrefix(line, "@@ "):
			_, added, _ := strings.Cut(line, " +")
			start, count := 0, 1 // git leaves out a count of one.
			if n, _ := fmt.Sscanf(added, "%d,%d", &start, &count); n == 0 {
				return nil, git.ErrOutput
			}
			hunk = Range{max(start, 1), max(start+count-1, start, 1)}
		}
		if mark := diffs[file].mark; hunk != (Range{}) && (mark == "" || line[1:] == mark) {
			ranges[file], hunk = append(ranges[file], hunk), Range{}
		}
	}
	return ranges, nil
}
