package git

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

func newStore(t *testing.T) *Store {
	r, err := Find(t.Context(), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	store, err := NewStore(r, t.TempDir(), strings.Repeat("1", 40))
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestOutputIsBounded(t *testing.T) {
	store := newStore(t)
	id, err := store.Put("blob", make([]byte, 1<<20))
	if err != nil {
		t.Fatal(err)
	}
	_, err = store.Run(t.Context(), strings.Repeat(id+"\n", 1000), "cat-file", "--batch")
	if err == nil || err.Error() != "git cat-file printed more than 64 MiB" {
		t.Errorf("the error is %v", err)
	}
}

func TestTreesAreInGitsOrder(t *testing.T) {
	store := newStore(t)
	id, err := store.Put("blob", []byte("content"))
	if err != nil {
		t.Fatal(err)
	}
	root, err := store.PutTree(map[string]Entry{"a.b": {File, id}, "a/b": {Executable, id}, "a0": {Symlink, id}})
	if err != nil {
		t.Fatal(err)
	}
	if out, err := store.Run(t.Context(), "", "ls-tree", "-r", "--name-only", root); out != "a.b\na/b\na0\n" {
		t.Errorf("git lists %q, %v", out, err)
	}
	if content, err := store.GetFile(root, "a/b"); string(content) != "content" {
		t.Errorf("a/b has %q, %v", content, err)
	}
}

func FuzzFindInTree(f *testing.F) {
	f.Add([]byte("100644 a\x00xy40000 b\x00zz"), "b")
	f.Fuzz(func(t *testing.T, content []byte, name string) {
		if id := findInTree(content, name, 2); id != "" && len(id) != 4 {
			t.Errorf("the ID is %q", id)
		}
	})
}

func TestGitRunsAtALowPriority(t *testing.T) {
	cmd := newStore(t).command(t.Context(), "hash-object", "--stdin")
	in, err := cmd.StdinPipe()
	if err == nil {
		err = start(cmd)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = in.Close(), cmd.Wait() }()
	own, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
	got, err := syscall.Getpriority(syscall.PRIO_PROCESS, cmd.Process.Pid)
	if runtime.GOOS == "linux" { // It reports 20 less the niceness.
		own, got = 20-own, 20-got
	}
	if err != nil || got != max(own, 10) {
		t.Errorf("its niceness is %d, %v", got, err)
	}
}
