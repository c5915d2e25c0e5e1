package trash

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxCandidates bounds how many earlier commits are searched for work that was merged by content.
const maxCandidates = 500

// operations are the files by which git knows that an operation is in progress.
var operations = []struct{ file, name string }{
	{"rebase-merge", "a rebase"}, {"rebase-apply", "a rebase or git am"}, {"MERGE_HEAD", "a merge"},
	{"CHERRY_PICK_HEAD", "a cherry-pick"}, {"REVERT_HEAD", "a revert"}, {"sequencer", "a cherry-pick or revert"}, {"BISECT_LOG", "a bisection"},
}

// checkSaved says why a person would expect the worktree to stay, or returns nil.
// It need not find everything that git can hide, since a removal can be undone.
func (e *Entry) checkSaved(ctx context.Context, req Removal) error {
	admin := e.liveAdmin()
	if exists(filepath.Join(admin, "locked")) {
		return errors.New("it is locked")
	}
	for _, op := range operations {
		if exists(filepath.Join(admin, op.file)) {
			return fmt.Errorf("it has %s in progress", op.name)
		}
	}
	changes, err := gitWith(ctx, e.repo.env, e.Path, admin, "", "--work-tree=.", "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
	if err != nil {
		return err
	} else if changes != "" {
		return errors.New("it has uncommitted changes or untracked files")
	}
	head, err := orNone(git(ctx, admin, admin, "", "rev-parse", "--quiet", "--verify", "HEAD"))
	if err != nil {
		return err
	}
	excluded := append([]string{req.Branch}, req.Temporary...)
	if e.Head.Name != req.Base {
		excluded = append(excluded, e.Head.Name)
	}
	targets, err := e.repo.targets(ctx, excluded)
	if err != nil {
		return err
	}
	for _, tip := range slices.Compact(strings.Fields(head + " " + e.Branch.Tip)) {
		if merged, err := e.repo.merged(ctx, tip, targets); err != nil {
			return err
		} else if !merged {
			return fmt.Errorf("it has commits that are not merged, such as %.12s", tip)
		}
	}
	return e.checkSubmodules(ctx)
}

// checkSubmodules fails if a submodule is at a commit that only this worktree's clone of it has.
// Merging the worktree's branch records such a commit's id, but does not copy the commit.
func (e *Entry) checkSubmodules(ctx context.Context) error {
	modules := filepath.Join(e.liveAdmin(), "modules")
	if !exists(modules) {
		return nil
	}
	return filepath.WalkDir(modules, func(dir string, d os.DirEntry, err error) error {
		if err != nil || !d.IsDir() || !exists(filepath.Join(dir, "HEAD")) {
			return err
		}
		name := strings.TrimPrefix(dir, modules+"/")
		own, err := git(ctx, dir, dir, "", "--work-tree=.", "rev-list", "--max-count=1", "HEAD", "--not", "--remotes", "--")
		if err != nil {
			return err
		} else if own == "" {
			return filepath.SkipDir
		}
		mainClone := filepath.Join(e.repo.common, "modules", name)
		if _, err := git(ctx, dir, mainClone, "", "--work-tree=.", "cat-file", "-e", own); err != nil {
			return fmt.Errorf("its submodule %s has commits that are not pushed, such as %.12s", name, own)
		}
		return filepath.SkipDir
	})
}

// targets returns the commits in which work counts as merged, newest first: the tips of the local
// branches that are not excluded, of their upstreams, and of each remote's default branch.
func (r repo) targets(ctx context.Context, excluded []string) (tips []string, err error) {
	listing, err := r.git(ctx, "", "for-each-ref", "--sort=-committerdate", "--format=%(objectname) %(refname) %(upstream) %(symref)", "refs/heads", "refs/remotes")
	type ref struct{ tip, name string }
	var refs []ref
	counts := map[string]bool{}
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		tip, name, upstream, symref := fields[0], fields[1], fields[2], fields[3]
		if symref != "" {
			counts[symref] = true
		} else if !slices.Contains(excluded, branchName(name)) {
			refs = append(refs, ref{tip, name})
			if strings.HasPrefix(name, "refs/heads/") {
				counts[name], counts[upstream] = true, true
			}
		}
	}
	for _, ref := range refs {
		if counts[ref.name] && !slices.Contains(tips, ref.tip) {
			tips = append(tips, ref.tip)
		}
	}
	return tips, err
}

// branchName returns "x" for both refs/heads/x and refs/remotes/origin/x.
func branchName(ref string) string {
	if remote, ok := strings.CutPrefix(ref, "refs/remotes/"); ok {
		_, name, _ := strings.Cut(remote, "/")
		return name
	}
	return strings.TrimPrefix(ref, "refs/heads/")
}

// merged reports whether a target has tip's commits, or has had their content at some point.
func (r repo) merged(ctx context.Context, tip string, targets []string) (bool, error) {
	own, err := r.git(ctx, tip+"\n"+lines("^", targets), "rev-list", "--stdin")
	if err != nil || own == "" || len(targets) == 0 {
		return err == nil && own == "", err
	}
	changed, err := r.git(ctx, own+"\n", "diff-tree", "--stdin", "--no-commit-id", "--name-only", "-r", "-c", "-z")
	if err != nil {
		return false, err
	}
	// A target may have changed the same lines again since it took the work, so the
	// commits in which it changed any of these files are candidates too.
	paths := slices.DeleteFunc(splitNUL(changed), func(path string) bool { return strings.Contains(path, "\n") })
	slices.Sort(paths)
	earlier, err := r.git(ctx, lines("", targets)+"^"+tip+"\n--\n"+lines("", slices.Compact(paths)),
		"rev-list", "--full-history", fmt.Sprint("--max-count=", maxCandidates), "--stdin")
	if err != nil {
		return false, err
	}
	options, err := r.withoutMergeDrivers(ctx)
	if err != nil {
		return false, err
	}
	has := func(commit string) bool { return r.hasContent(ctx, options, commit, tip) }
	return slices.ContainsFunc(slices.Concat(targets, strings.Fields(earlier)), has), nil
}

// hasContent reports whether tip has changes, and merging them into commit would add nothing.
// A conflict means no. So does a git older than 2.38, which cannot merge without a worktree.
func (r repo) hasContent(ctx context.Context, options []string, commit, tip string) bool {
	result, err := r.git(ctx, "", slices.Concat(options, []string{"merge-tree", "--write-tree", "--no-messages", commit, tip})...)
	if err != nil {
		return false
	}
	if tree, err := r.resolve(ctx, commit+"^{tree}"); err != nil || tree != result {
		return false
	}
	// Commits that cancel each other out would otherwise be found in any commit at all.
	base, err := r.git(ctx, "", "merge-base", commit, tip)
	if err != nil {
		return false
	}
	changes, err := r.git(ctx, "", "diff-tree", base, tip)
	return err == nil && changes != ""
}

// withoutMergeDrivers returns options that make every configured merge driver report a conflict.
// A driver is a program that a session may have chosen, and one that keeps "our" side would hide work.
func (r repo) withoutMergeDrivers(ctx context.Context) (options []string, err error) {
	keys, err := orNone(r.git(ctx, "", "config", "--null", "--name-only", "--get-regexp", `^merge\..*\.driver$`))
	for _, key := range splitNUL(keys) {
		if strings.Contains(key, "=") {
			return nil, fmt.Errorf("the merge driver %s cannot be switched off", key)
		}
		options = append(options, "-c", key+"=false")
	}
	return append(options, "-c", "merge.renormalize=false"), err
}
