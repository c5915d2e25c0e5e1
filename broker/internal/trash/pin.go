package trash

import (
	"context"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// objectName matches whatever could be an object's id, whole or abbreviated.
var objectName = regexp.MustCompile(`\b[0-9a-f]{7,64}\b`)

func (e *Entry) pins() string { return "refs/relay/trash/" + e.id + "/" }

// pin keeps from git gc every object that the admin folder or the branch names.
//
// It need not know what each file is for. Reflogs, per-worktree refs, an autostash and the state of a
// rebase are all text with object ids in it. Only the index is not, and git lists that one's objects.
func (e *Entry) pin(ctx context.Context, admin string) error {
	indexed, err := git(ctx, admin, admin, "", "rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--single-worktree", "--indexed-objects")
	if err != nil {
		return err
	}
	names := strings.Fields(indexed + " " + e.Branch.Tip + " " + e.Head.Tip)
	for _, root := range []string{admin, e.keptReflog()} {
		found, err := namesIn(root)
		if err != nil {
			return err
		}
		names = append(names, found...)
	}
	if e.repo.hasReftable() {
		found, err := namesInReftable(ctx, admin)
		if err != nil {
			return err
		}
		names = append(names, found...)
	}
	slices.Sort(names)
	listing, err := e.repo.git(ctx, lines("", slices.Compact(names)), "cat-file", "--batch-check=%(objectname) %(objecttype)")
	if err != nil {
		return err
	}
	objects := strings.Split(listing, "\n")
	slices.Sort(objects)
	roots, err := e.repo.gather(ctx, slices.Compact(objects))
	if err != nil {
		return err
	}
	// A ref to an object whose history is incomplete would make git gc fail.
	if _, err := e.repo.git(ctx, lines("", roots), "rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin", "--not", "--branches"); err != nil {
		return err
	}
	var updates strings.Builder
	for _, root := range roots {
		fmt.Fprintf(&updates, "update %s%s %[2]s\n", e.pins(), root)
	}
	defer e.repo.step()
	_, err = e.repo.git(ctx, updates.String(), "update-ref", "--stdin")
	return err
}

// namesIn returns the possible object ids in the files at or under root, which need not exist.
func namesIn(root string) (names []string, err error) {
	if !exists(root) {
		return nil, nil
	}
	err = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && path == filepath.Join(root, "modules"):
			return fs.SkipDir // A submodule has its own objects, and they move with it.
		case !d.Type().IsRegular() || path == filepath.Join(root, "index"):
			return nil
		}
		text, err := os.ReadFile(path)
		names = append(names, objectName.FindAllString(string(text), -1)...)
		return err
	})
	return names, err
}

// gather takes sorted "ID TYPE" lines, and returns a few objects from which all of them can be reached:
// the tags, and a new commit that has the commits as its parents and the rest in its tree.
func (r repo) gather(ctx context.Context, objects []string) (roots []string, err error) {
	var tree, parents strings.Builder
	for _, object := range objects {
		id, kind, _ := strings.Cut(object, " ")
		raw, _ := hex.DecodeString(id)
		switch kind { // Any other kind says that the name was not an object's.
		case "tag":
			roots = append(roots, id)
		case "commit":
			fmt.Fprintf(&parents, "parent %s\n", id)
		case "tree":
			fmt.Fprintf(&tree, "40000 %s\x00%s", id, raw)
		case "blob":
			fmt.Fprintf(&tree, "100644 %s\x00%s", id, raw)
		}
	}
	treeID, err := r.git(ctx, tree.String(), "hash-object", "-w", "-t", "tree", "--stdin")
	if err != nil {
		return nil, err
	}
	// The fixed author and date make the same objects give the same commit, whatever the user's settings.
	const format = "tree %s\n%sauthor %s\ncommitter %[3]s\n\nObjects kept for relayctl dismiss --undo\n"
	commit, err := r.git(ctx, fmt.Sprintf(format, treeID, &parents, "relay <relay@localhost> 1000000000 +0000"), "hash-object", "-w", "-t", "commit", "--stdin")
	return append(roots, commit), err
}

func (e *Entry) unpin(ctx context.Context) error {
	refs, err := e.repo.git(ctx, "", "for-each-ref", "--format=%(refname)", e.pins())
	if err != nil || refs == "" {
		return err
	}
	_, err = e.repo.git(ctx, lines("delete ", strings.Fields(refs)), "update-ref", "--stdin")
	return err
}
