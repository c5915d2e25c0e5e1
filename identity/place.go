package identity

import (
	"bytes"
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

// RepoName is "shop" for shop/.git, shop/.bare and shop.git, and empty outside git.
func (p Place) RepoName() string {
	if p.Repo == 0 {
		return ""
	}
	name := filepath.Base(p.Common)
	if strings.HasPrefix(name, ".") {
		name = filepath.Base(filepath.Dir(p.Common))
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

// worktreeAt returns the worktree, or bare repository, whose top folder is top.
func (g *gitReader) worktreeAt(top string) (Place, bool) {
	gitDir := filepath.Join(top, ".git")
	switch file := g.stat(gitDir); {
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
	head := g.line(filepath.Join(gitDir, "HEAD"))
	common, err := filepath.EvalSymlinks(absolute(gitDir, g.line(filepath.Join(gitDir, "commondir"))))
	if head == "" || err != nil {
		return Place{}, false
	}
	place := Place{Path: top, Common: common}
	// A repository that keeps its refs in a reftable has a placeholder here.
	if branch, ok := strings.CutPrefix(head, "ref: refs/heads/"); ok && branch != ".invalid" {
		place.Branch = branch
	}
	place.ID, err = fileID(gitDir)
	if err != nil {
		return Place{}, false
	}
	place.Repo, err = fileID(common)
	return place, err == nil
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
