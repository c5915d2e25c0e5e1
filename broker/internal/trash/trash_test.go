package trash

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const submodule = `git init -q ../lib; (cd ../lib; commit l 1); git submodule -q add ../lib; git commit -qm lib; `

func TestWhateverIsRemovedComesBackAsItWasAfterGitHasCollectedGarbage(t *testing.T) {
	const conflict = `commit a ours; (cd ../shop; commit a theirs); `
	for name, c := range map[string]struct{ make, stays, check string }{
		"commits":         {`commit b 1; git config branch.fix.description 'two` + "\n" + `lines'; git branch -qu main`, "not merged", ""},
		"detached commit": {`git checkout -q --detach; commit b 1`, "not merged", ""},
		"another branch":  {`git checkout -qb other; commit b 1`, "not merged", ""},
		"untracked":       {`echo 1 >b; ln -s nowhere link`, "untracked", ""},
		"staged":          {`mkdir d; echo 1 >d/b; git add d; git write-tree; rm -r d; git update-index --split-index`, "uncommitted", `git show :d/b`},
		"autostash":       {`commit b 1; echo edited >a; GIT_SEQUENCE_EDITOR='echo break >' git rebase -i --autostash main`, "rebase in progress", `git rebase --abort; grep edited a`},
		"merge":           {conflict + `git merge main || :`, "merge in progress", `git merge --abort`},
		"resolved merge":  {conflict + `git merge main || :; git add a`, "merge in progress", `git checkout -m a`},
		"merge autostash": {`commit b 1; (cd ../shop; commit c 1); echo edited >a; git merge --autostash --no-commit main`, "merge in progress", `git merge --abort; grep edited a`},
		"bisect":          {`commit b 1; commit b 2; commit b 3; git bisect start HEAD main`, "bisection in progress", `git bisect reset`},
		"locked":          {`git worktree lock .`, "locked", ""},
		"submodule":       {submodule + `(cd lib; commit l 2); git commit -qam new; git -C ../shop merge -q fix`, "submodule lib has commits", `git -C lib fsck`},
		"clean submodule": {submodule + `git -C ../shop merge -q fix`, "", `git -C lib fsck`},
		"reflog":          {`commit b 1; git reset -q --hard main; git checkout -q --detach; commit c 1; git checkout -q fix`, "", `git show fix@{1}:b HEAD@{1}:c`},
		"worktree refs": {`commit b 1; git tag -am t t; git update-ref refs/worktree/t t; git tag -d t; git reset -q --hard main
			git update-ref refs/worktree/b $(echo blob | git hash-object -w --stdin)`, "", `git show refs/worktree/t refs/worktree/b`},
		"hidden edit":       {`git update-index --skip-worktree a; echo edited >a`, "", ""},
		"nested repository": {`git init -q x.ignored; cd x.ignored; commit b 1`, "", `git -C x.ignored fsck`},
		"read-only folders": {`mkdir x.ignored; echo 1 >x.ignored/b; chmod 555 x.ignored .`, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh("cd fix; " + c.make)
			if c.stays != "" {
				w.stays(c.stays)
				w.req.Force = true
			}
			before := w.state()
			e := w.remove()
			w.equal(w.sh(`cd shop; git worktree list | grep -c .; git branch --list fix; git config --get-regexp '^branch\.fix' || :`), "1\n")
			w.collect()
			w.sh(`cd shop; git fsck --strict`)
			w.restore(e)
			w.equal(w.state(), before)
			w.sh("cd fix; git fsck; " + c.check)
		})
	}
}

func TestWorkIsMergedIfABranchHasHadItsContent(t *testing.T) {
	const squash = `git merge -q --squash fix; git commit -qm squash; `
	const clone = `git clone -q . ../upstream; git remote add origin ../upstream; `
	for name, c := range map[string]struct {
		inShop string
		merged bool
	}{
		"merged":                {`git merge -q fix`, true},
		"amended afterwards":    {`git merge -q fix; echo 1 >c; git add c; git commit -q --amend -m other`, true},
		"amended before":        {`git -C ../fix commit -q --amend -m other; git merge -q fix`, true},
		"rebased":               {`edit s/^19$/y/; git commit -qam y; git cherry-pick ..fix`, true},
		"squashed":              {`commit c 1; ` + squash, true},
		"squashed and changed":  {squash + `commit a other; git rm -q b; commit c 1`, true},
		"squashed and renamed":  {squash + `git mv a z; commit z other`, true},
		"squashed on a remote":  {clone + `(cd ../upstream; git merge -q --squash origin/fix; git commit -qm s); git fetch -q origin; git remote set-head origin main`, true},
		"not at all":            {`commit c 1`, false},
		"in part":               {`git cherry-pick fix~1`, false},
		"with other spacing":    {`git merge -q --squash fix; commit b ' 1'`, false},
		"and then continued":    {squash + `cd ../fix; commit b 2`, false},
		"only pushed":           {clone + `git push -qu origin fix`, false},
		"only a detached HEAD":  {`git checkout -q --detach fix`, false},
		"only another helper":   {`git branch review fix`, false},
		"hidden by a driver":    {`git config merge.ours.driver true; echo '* merge=ours' >.git/info/attributes; commit a other; commit b other`, false},
		"commits that are void": {`cd ../fix; git revert --no-edit main..`, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.req.Temporary = []string{"review"}
			w.sh(`cd fix; edit s/^2$/x/; git commit -qam x; commit b 1; echo 1 >c.ignored; cd ../shop; ` + c.inShop)
			if c.merged {
				w.remove()
			} else {
				w.stays("not merged")
			}
		})
	}
}

// interrupted runs do, and ends it without any cleanup at its nth step, as a kill would. It reports whether do got that far.
func (w *world) interrupted(n int, do func(Trash)) bool {
	var done sync.WaitGroup
	done.Go(func() {
		do(Trash{Index: w.Index, step: func() {
			if n--; n == 0 {
				runtime.Goexit()
			}
		}})
	})
	done.Wait()
	return n == 0
}

func TestAKillAtAnyStepLosesNothingAndTheRequestCanBeRepeated(t *testing.T) {
	w := newWorld(t)
	w.sh(`cd fix; git branch -qu main; commit b 1; echo staged >a; git add a; echo 1 >c`)
	w.req.Force = true
	before := w.state()
	afterKill := func() {
		w.sh(`cd shop; git worktree prune; git prune --expire=now`)
		w.must(w.Recover(t.Context()))
	}
	for n, killed := 1, true; killed; n++ {
		w.req.Label.Key = fmt.Sprint("key", n)
		killed = w.interrupted(n, func(tr Trash) { _, _ = tr.Remove(t.Context(), w.req) })
		afterKill()
		e := w.remove()
		w.equal(w.sh(`git -C shop branch --list fix`), "")
		killed = w.interrupted(n, func(tr Trash) { _, _ = tr.Restore(t.Context(), e, "") }) || killed
		afterKill()
		w.restore(e)
		w.equal(w.state(), before)
		if !killed && n < 10 {
			t.Fatalf("there were only %d steps", n)
		}
	}
}

func TestOfRacingRemovalsOneRemoves(t *testing.T) {
	w := newWorld(t)
	var racing sync.WaitGroup
	for range 5 {
		racing.Go(func() {
			if _, err := w.Remove(t.Context(), w.req); err != nil && !errors.Is(err, ErrGone) {
				t.Error(err)
			}
		})
	}
	racing.Wait()
	w.equal(fmt.Sprint(len(w.Entries(time.Now()))), "1")
}

func TestARestoreReplacesNothingAndTwoOfOneNameBothComeBack(t *testing.T) {
	w := newWorld(t)
	w.req.Force = true
	w.sh(`cd fix; commit b first`)
	first := w.remove()
	for _, c := range []struct{ take, refusal, free string }{
		{`mkdir ../fix`, "exists again", `rmdir ../fix`},
		{`git branch fix`, "taken again", `git branch -d fix`},
		{`git branch fix/x`, "taken again", `git branch -d fix/x`},
	} {
		w.sh("cd shop; " + c.take)
		_, err := w.Restore(t.Context(), first, "")
		w.fails(err, c.refusal)
		w.sh("cd shop; " + c.free)
	}
	w.sh(`cd shop; git worktree add -q ../fix; cd ../fix; commit b second`)
	w.remove()
	w.restore(w.Entries(time.Now())[0])
	w.sh(`cd shop; git worktree move ../fix ../second; git branch -m fix second`)
	w.restore(first)
	w.collect()
	w.equal(w.sh(`git -C fix show HEAD:b; git -C second show HEAD:b; git -C fix status -sb`), "first\nsecond\n## fix\n")
}

func TestABranchThatOthersUseStaysAndHEADComesBackAtItsCommit(t *testing.T) {
	w := newWorld(t)
	w.req.Force = true
	w.sh(`cd fix; git checkout -qb other; commit b 1; git -C ../shop checkout -q fix`)
	e := w.remove()
	w.equal(e.BranchStays, "another worktree is on it")
	w.sh(`cd shop; commit c 1; git branch -f other main`)
	w.collect()
	w.equal(fmt.Sprint(w.restore(e).Detached), "true")
	w.equal(w.sh(`cd fix; git status -s; git show HEAD:b fix:c`), "1\n1\n")
}

func TestNothingIsRemovedWhereNoCopyCanBeKept(t *testing.T) {
	for name, c := range map[string]struct{ make, reason string }{
		"no room for files": {`touch shop/.git/relay-trash`, "no copy"},
		"no room for refs":  {`git -C shop update-ref refs/relay HEAD`, "no copy"},
		"no index":          {`touch index`, "no copy"},
		"a nested worktree": {`git -C fix worktree add -q x.ignored`, "is inside it"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.req.Force = true
			w.sh(c.make)
			w.stays(c.reason)
		})
	}
}

func TestAfterSevenDaysEverythingIsDeleted(t *testing.T) {
	w := newWorld(t)
	w.req.Force = true
	tip := w.sh(`cd fix; commit b 1; mkdir d; echo 1 >d/c; chmod 555 d; git rev-parse HEAD`)
	e := w.remove()
	w.must(w.Expire(t.Context(), time.Now().Add(Life-time.Minute)))
	w.restore(e)
	w.remove()
	w.must(w.Expire(t.Context(), time.Now().Add(Life+time.Minute)))
	w.collect()
	w.equal(w.sh(`cd shop; ls -A .git/relay-trash; git for-each-ref refs/relay; ! git cat-file -e `+tip), "lock\n")
}

func TestAFolderOnAnotherFileSystemIsKeptBesideItsPath(t *testing.T) {
	w := newWorld(t)
	otherDisk, err := os.MkdirTemp("/dev/shm", "relay")
	if err != nil {
		t.Skip("there is no second file system:", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(otherDisk) })
	w.req.Path = otherDisk + "/fix"
	w.sh(`cd shop; git worktree remove ../fix; git worktree add -q ` + w.req.Path + ` fix; echo 1 >` + w.req.Path + `/b.ignored`)
	before, e := w.state(), w.remove()
	w.collect()
	w.restore(e)
	w.equal(w.state(), before)
	w.remove()
	w.must(w.Expire(t.Context(), time.Now().Add(Life+time.Minute)))
	w.equal(w.sh("ls -A "+otherDisk), "")
}

func TestABareLayoutWorksAndNoHookRunsAndNothingKeptIsPushed(t *testing.T) {
	w := newWorld(t)
	w.req.Common, w.req.Path = w.root+"/bare.git", w.root+"/linked"
	w.sh(`git clone -q --bare shop bare.git; git --git-dir=bare.git worktree add -q linked fix; git init -q --bare upstream.git
		for hook in reference-transaction post-index-change post-checkout; do
			printf '#!/bin/sh\ntouch "%s/ran"\n' "$PWD" >bare.git/hooks/$hook; chmod +x bare.git/hooks/$hook
		done`)
	w.restore(w.remove())
	e := w.remove()
	w.equal(w.sh(`test ! -e ran; git --git-dir=bare.git push -q --all upstream.git; git --git-dir=upstream.git for-each-ref --format='%(refname)'`), "refs/heads/main\n")
	// Nor is the copy taken for a later worktree of the same name.
	w.sh(`git --git-dir=bare.git worktree add -q linked; ! git -C '` + e.keptFiles() + `' status`)
}

func FuzzAnIDIsFoundInAnyText(f *testing.F) {
	f.Add("pick", "a subject\x00\xff")
	f.Fuzz(func(t *testing.T, before, after string) {
		id, path := strings.Repeat("0a", 20), filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(before+" "+id+"\n"+after), 0o600); err != nil {
			t.Fatal(err)
		}
		if names, err := namesIn(path); err != nil || !slices.Contains(names, id) {
			t.Fatalf("got %q and %v", names, err)
		}
	})
}

func TestAWorktreeComesBackLinkedToARepositoryThatHasMoved(t *testing.T) {
	for name, prepare := range map[string]string{
		"absolute links": `true`,
		"relative links": `echo 'gitdir: ../shop/.git/worktrees/fix' >fix/.git; echo ../../../../fix/.git >shop/.git/worktrees/fix/gitdir`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh(prepare)
			w.remove()
			w.sh(`mkdir deep; mv shop deep/shop2`)
			common := w.root + "/deep/shop2/.git"
			w.must(w.Track(common))
			w.restore(w.Entries(time.Now())[0])
			w.equal(w.sh(`git -C deep/shop2 worktree prune; cd fix; git status --short; git rev-parse --absolute-git-dir`), common+"/worktrees/fix\n")
		})
	}
}
