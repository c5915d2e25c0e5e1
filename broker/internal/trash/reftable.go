package trash

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// A repository may store its refs and reflogs in a reftable, which is binary and shared by all branches.
// What is otherwise read and copied as text files then has to go through git.

func (r repo) hasReftable() bool { return exists(filepath.Join(r.common, "reftable")) }

// checkReflogWrite fails if git could not put a reflog back into a reftable.
func (r repo) checkReflogWrite(ctx context.Context) error {
	// Without arguments it prints its own usage, while an older git takes "write" for a ref.
	if _, err := r.git(ctx, "", "reflog", "write"); err == nil || !strings.Contains(err.Error(), "usage: git reflog write") {
		return errors.New("no copy can be kept of refs in a reftable before git 2.52")
	}
	return nil
}

// perWorktree matches the names of the refs that each worktree has for itself.
var perWorktree = regexp.MustCompile(`^([^/]+$|refs/(worktree|bisect|rewritten)/)`)

// namesInReftable returns the object ids in a worktree's own refs and their reflogs.
func namesInReftable(ctx context.Context, admin string) (ids []string, err error) {
	refs, err := git(ctx, admin, admin, "", "for-each-ref", "--include-root-refs", "--format=%(refname) %(objectname)")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(refs) {
		if name, id, _ := strings.Cut(strings.TrimSpace(line), " "); perWorktree.MatchString(name) {
			ids = append(ids, id)
		}
	}
	logs, err := git(ctx, admin, admin, "", "reflog", "list")
	if err != nil {
		return nil, err
	}
	logged := slices.DeleteFunc(strings.Fields(logs), func(name string) bool { return !perWorktree.MatchString(name) })
	if len(logged) == 0 {
		return ids, nil
	}
	visited, err := git(ctx, admin, admin, lines("", logged), "rev-list", "--walk-reflogs", "--stdin")
	return append(ids, strings.Fields(visited)...), err
}

// reflogFormat prints an entry's commit, author, "NAME@{TIME ZONE}" and message, and reflogLine reads that.
const reflogFormat = "--format=%H%x00%gn%x00%ge%x00%gd%x00%gs"

var reflogLine = regexp.MustCompile(`(?m)^([0-9a-f]+)\x00(.*)\x00(.*)\x00.*@\{(.*)\}\x00(.*)$`)

// exportReflog writes the branch's reflog to the entry, newest first.
func (e *Entry) exportReflog(ctx context.Context) error {
	if e.Branch.Tip == "" {
		return nil
	}
	log, err := e.repo.git(ctx, "", "log", "--walk-reflogs", "--no-show-signature", "--date=raw", reflogFormat, e.Branch.ref(), "--")
	if err != nil {
		return err
	}
	return renameio.WriteFile(e.keptReflog(), []byte(log), 0o600)
}

// importReflog replaces the branch's reflog with the one that was exported.
func (e *Entry) importReflog(ctx context.Context) error {
	log, err := os.ReadFile(e.keptReflog())
	if err != nil {
		return err
	}
	_, _ = e.repo.git(ctx, "", "reflog", "drop", e.Branch.ref()) // It fails if there is none.
	previous := strings.Repeat("0", len(e.Branch.Tip))
	for _, match := range slices.Backward(reflogLine.FindAllStringSubmatch(string(log), -1)) {
		commit, name, email, date, message := match[1], match[2], match[3], match[4], match[5]
		env := []string{"GIT_COMMITTER_NAME=" + name, "GIT_COMMITTER_EMAIL=" + email, "GIT_COMMITTER_DATE=@" + date}
		if _, err := gitWith(ctx, env, e.repo.common, e.repo.common, "", "reflog", "write", "--", e.Branch.ref(), previous, commit, message); err != nil {
			return fmt.Errorf("restoring the reflog of %s: %w", e.Branch.Name, err)
		}
		previous = commit
	}
	return nil
}
