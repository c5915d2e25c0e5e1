package rig

import (
	"os"
	"path/filepath"
	"testing"
)

func TestNoRealAgentIsOnAWorldsPath(t *testing.T) {
	w := &World{T: t, Root: t.TempDir()}
	w.Write("system/claude", "")
	w.Write("system/git", "")
	entries, err := os.ReadDir(filepath.SplitList(w.withoutAgents(w.Path("system")))[0])
	Must(t, err)
	Equal(t, "its programs", len(entries), 1)
	Equal(t, "that one", entries[0].Name(), "git")
}
