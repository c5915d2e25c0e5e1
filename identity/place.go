package identity

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
)

// Place is a git worktree, or a plain folder outside git. Places are stored:
// a field keeps its number for good.
type Place struct {
	// ID stays the same when the worktree moves, and differs for a new one at the same path.
	ID     uint64 `cbor:"1,keyasint,omitempty"`
	Path   string `cbor:"2,keyasint,omitempty"`
	Branch string `cbor:"3,keyasint,omitempty"`
	// Repo identifies git's common directory, which is at Common. It is zero outside git.
	Repo   uint64 `cbor:"4,keyasint,omitempty"`
	Common string `cbor:"5,keyasint,omitempty"`
}

// Group identifies what one Survey covers: the repository, or the plain folder.
func (p Place) Group() uint64 {
	if p.Repo != 0 {
		return p.Repo
	}
	return p.ID
}

// Folder returns the last element of the path.
func (p Place) Folder() string {
	switch p.Path {
	case "":
		return ""
	case "/":
		return "root"
	}
	return filepath.Base(p.Path)
}

// RepoName is "shop" for shop/.git, shop/.bare, shop/.jj and shop.git, and empty outside git.
func (p Place) RepoName() string {
	if p.Repo == 0 {
		return ""
	}
	dir, _, _ := strings.Cut(p.Common, jjRepo+"/")
	name := filepath.Base(dir)
	if strings.HasPrefix(name, ".") {
		name = filepath.Base(filepath.Dir(dir))
	}
	return Derive(strings.TrimSuffix(name, ".git"), "", 1)
}

// locate returns the worktree that holds dir, or else dir itself.
func (g *gitReader) locate(dir string) (Place, error) {
	g.stat(dir)
	real, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Place{}, err
	}
	var submodule Place
	for top := real; ; top = filepath.Dir(top) {
		if place, ok := g.worktreeAt(top); ok {
			// A submodule's git directory lies in its superproject's, under "modules".
			if !strings.Contains(place.Common, "/modules/") || filepath.Base(place.Common) == ".git" {
				return place, nil
			}
			if submodule.ID == 0 {
				submodule = place
			}
		}
		if top == filepath.Dir(top) {
			break
		}
	}
	if submodule.ID != 0 {
		return submodule, nil
	}
	id, err := fileID(real)
	return Place{ID: id, Path: real}, err
}

// worktreeAt returns the worktree, Jujutsu workspace or bare repository whose top folder is top.
func (g *gitReader) worktreeAt(top string) (Place, bool) {
	gitDir := filepath.Join(top, ".git")
	file := g.stat(gitDir)
	if !file.exists {
		if place, ok := g.workspaceAt(top); ok {
			return place, true
		}
	}
	switch {
	case !file.exists && strings.HasSuffix(top, ".git") && filepath.Base(top) != ".git":
		gitDir = top
	case !file.exists:
		return Place{}, false
	case !file.dir:
		target, ok := strings.CutPrefix(g.line(gitDir), "gitdir: ")
		if !ok {
			return Place{}, false
		}
		gitDir = absolute(top, target)
	}
	head := g.head(gitDir)
	common, err := filepath.EvalSymlinks(absolute(gitDir, g.line(filepath.Join(gitDir, "commondir"))))
	if head == "" || err != nil {
		return Place{}, false
	}
	return identified(Place{Path: top, Common: common, Branch: g.branch(gitDir, head)}, gitDir)
}

// identified gives a worktree its ids. own is the folder in which its version control keeps what it alone has.
func identified(place Place, own string) (_ Place, ok bool) {
	id, err := fileID(own)
	if err != nil {
		return Place{}, false
	}
	place.ID = id
	place.Repo, err = fileID(place.Common)
	return place, err == nil
}

// jjRepo is where Jujutsu keeps a repository, below its first workspace. In other workspaces it is a file that names that folder.
const jjRepo = "/.jj/repo"

// workspaceAt returns the Jujutsu workspace whose top folder is top. It belongs to the git repository that stores its commits.
func (g *gitReader) workspaceAt(top string) (Place, bool) {
	own, repo := filepath.Join(top, ".jj"), filepath.Join(top, jjRepo)
	if !g.stat(own).dir {
		return Place{}, false
	}
	if target := g.line(repo); target != "" {
		repo = absolute(own, target)
	}
	store := filepath.Join(repo, "store")
	common, err := filepath.EvalSymlinks(absolute(store, g.line(filepath.Join(store, "git_target"))))
	if err != nil {
		return Place{}, false
	}
	return identified(Place{Path: top, Common: common}, own)
}

// head returns the line in a git directory's HEAD. With core.preferSymlinkRefs, the file is a link instead.
func (g *gitReader) head(gitDir string) string {
	path := filepath.Join(gitDir, "HEAD")
	line := g.line(path)
	if target, _ := os.Readlink(path); strings.HasPrefix(target, "refs/") {
		return "ref: " + target
	}
	return line
}

// branch returns the branch that a worktree is on, or is rebasing or bisecting, or "".
func (g *gitReader) branch(gitDir, head string) string {
	const heads = "refs/heads/"
	ref := strings.TrimPrefix(head, "ref: ")
	if ref == heads+".invalid" { // A repository that keeps its refs in a reftable has this placeholder.
		ref = g.headInReftable(filepath.Join(gitDir, "reftable"))
	}
	for _, rebase := range []string{"rebase-merge", "rebase-apply"} {
		if dir := filepath.Join(gitDir, rebase); !strings.HasPrefix(ref, heads) && g.stat(dir).dir {
			ref = g.line(filepath.Join(dir, "head-name"))
		}
	}
	if branch, ok := strings.CutPrefix(ref, heads); ok {
		return branch
	}
	start := g.line(filepath.Join(gitDir, "BISECT_START"))
	if isCommit := len(start) >= 40 && strings.Trim(start, "0123456789abcdef") == ""; isCommit {
		return ""
	}
	return start
}

// line returns the first line of one of git's small files, or "" if there is none.
func (g *gitReader) line(path string) string {
	line, _, _ := bytes.Cut(g.read(path), []byte("\n"))
	return strings.TrimSuffix(string(line), "\r")
}

func absolute(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}
