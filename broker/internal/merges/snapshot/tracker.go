// Package snapshot finds out how a worktree's files differ from its last commit, and changes nothing there.
//
// It runs git status on a copy of the index. A changed file is read only when a merge needs it,
// so large or numerous files cost nothing unless another worktree has changed the same paths.
package snapshot

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/merges/git"
)

// maxIndex bounds the size of an index, which is about 100 bytes for each file.
const maxIndex = 512 << 20

// A Tracker takes the snapshots of one worktree. It is not safe for concurrent use.
type Tracker struct {
	// scratch is a git folder with the copy of the index. git keeps the copy's stat data
	// up to date, so a file that was only touched is read once.
	scratch string

	place                 Place
	headStamp, indexStamp string
	head                  string
	settings              []git.Setting

	// last or failure is the result of the last look.
	last    *Snapshot
	failure error
}

// NewTracker returns a Tracker that keeps its files in scratch.
func NewTracker(scratch string) *Tracker { return &Tracker{scratch: scratch} }

// Forget removes the Tracker's files, so that its next look starts from nothing.
func (t *Tracker) Forget() {
	_ = os.RemoveAll(t.scratch) // What stays is removed with the whole scratch folder.
	*t = Tracker{scratch: t.scratch}
}

// Look returns the worktree as it is now. Unless fresh is set, it returns
// the result of the last look for as long as HEAD and the index are unchanged.
func (t *Tracker) Look(ctx context.Context, r git.Runner, p Place, fresh bool) (*Snapshot, error) {
	if err := p.busy(); err != nil {
		t.last, t.failure = nil, nil
		return nil, err
	}
	if p != t.place {
		t.Forget()
	}
	headStamp, indexStamp := p.headStamp(), stamp(filepath.Join(p.GitDir, "index"))
	if headStamp != t.headStamp {
		head, err := p.head(ctx, r)
		if err != nil {
			return nil, err
		}
		fresh = fresh || head != t.head
		t.head = head
	}
	if fresh || indexStamp != t.indexStamp || t.last == nil && t.failure == nil {
		// git may have left a lock in the scratch folder if it failed.
		copyIndex := indexStamp != t.indexStamp || t.last == nil
		t.last, t.failure = t.look(ctx, r, p, copyIndex)
	}
	t.place, t.headStamp, t.indexStamp = p, headStamp, indexStamp
	last, failure := t.last, t.failure
	if failure != nil && ctx.Err() != nil {
		t.failure = nil // It was not the worktree's fault.
	}
	return last, failure
}

func (t *Tracker) look(ctx context.Context, r git.Runner, p Place, copyIndex bool) (*Snapshot, error) {
	c, err := readConfig(ctx, r, p)
	if err != nil {
		return nil, err
	}
	settings := c.only(fileKeys)
	// What counts as an unchanged file depends on the settings.
	copyIndex = copyIndex || !slices.Equal(settings, t.settings)
	t.settings = settings
	if copyIndex {
		if err := os.RemoveAll(t.scratch); err != nil {
			return nil, err
		}
	}
	scratch, err := r.Scratch(t.scratch, t.head)
	if err == nil && copyIndex {
		err = t.fill(p)
	}
	if err != nil {
		return nil, err
	}
	scratch = scratch.In(p.Path).Reading(p.Common).Configured(slices.Concat(settings, []git.Setting{
		// Threads would use more processor time, and worktrees are looked at side by side anyway.
		{Key: "core.preloadIndex", Value: "false"},
		{Key: "index.threads", Value: "1"},
		{Key: "core.splitIndex", Value: "false"},
		{Key: "core.untrackedCache", Value: "false"},
	})...)
	s := &Snapshot{Place: p, Head: t.head, MergeSettings: c.only(mergeKeys), config: c, plain: r, scratch: scratch, files: map[string]File{}}
	if s.Changes, s.staged, err = status(ctx, scratch); err != nil {
		return nil, err
	}
	return s, nil
}

// fill gives the scratch folder the worktree's index, and its lists of patterns.
func (t *Tracker) fill(p Place) error {
	index, err := t.copy(filepath.Join(p.GitDir, "index"))
	if errors.Is(err, os.ErrNotExist) {
		return errors.New("its files are not checked out")
	}
	// A split index names its other half by a hash.
	names, _ := os.ReadDir(p.GitDir)
	for _, name := range names {
		suffix, shared := strings.CutPrefix(name.Name(), "sharedindex.")
		if id, _ := hex.DecodeString(suffix); err == nil && shared && bytes.Contains(index, id) {
			_, err = t.copy(filepath.Join(p.GitDir, name.Name()))
		}
	}
	if err != nil {
		return errors.New("its index cannot be copied")
	}
	for name, from := range map[string]string{"exclude": p.Common, "attributes": p.Common, "sparse-checkout": p.GitDir} {
		if err := os.Symlink(filepath.Join(from, "info", name), filepath.Join(t.scratch, "info", name)); err != nil {
			return err
		}
	}
	return nil
}

// copy keeps the file's time, by which git knows which entries were written too close to an edit to be trusted.
func (t *Tracker) copy(from string) ([]byte, error) {
	content, info, err := readRegular(os.OpenFile, from, maxIndex)
	if err != nil {
		return nil, err
	}
	to := filepath.Join(t.scratch, filepath.Base(from))
	if err := os.WriteFile(to, content, 0o600); err != nil {
		return nil, err
	}
	return content, os.Chtimes(to, info.ModTime(), info.ModTime())
}
