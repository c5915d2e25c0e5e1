package identity

import (
	"bytes"
	"os"
	"testing"
)

// The table is one that git 2.56 wrote for a worktree on the branch feature/x.
func FuzzHeadInTable(f *testing.F) {
	table, err := os.ReadFile("testdata/worktree.ref")
	if err != nil {
		f.Fatal(err)
	}
	if ref, found := headInTable(table); !found || ref != "refs/heads/feature/x" {
		f.Fatalf("HEAD is %q (found: %t)", ref, found)
	}
	for length := range len(table) {
		f.Add(table[:length])
	}
	f.Fuzz(func(t *testing.T, table []byte) {
		if ref, found := headInTable(table); !bytes.Contains(table, []byte(ref)) || !found && ref != "" {
			t.Errorf("HEAD is %q (found: %t)", ref, found)
		}
	})
}
