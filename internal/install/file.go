package install

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/google/renameio/v2"

	"github.com/relay/relay/protocol"
)

// Change is what happens to one file.
type Change struct {
	Path string `json:"path"`
	// Action is create, update or remove.
	Action string `json:"action"`
	What   string `json:"what"`
	Backup string `json:"backup,omitzero"`

	before, after string
}

const byteOrderMark = "\ufeff"

// edit plans a change to a host's file. The editor gets the text without its byte order mark.
func (s *setup) edit(path, what string, editor func(text string) (string, error)) {
	raw, err := os.ReadFile(path)
	missing := errors.Is(err, fs.ErrNotExist)
	if s.err != nil || missing && s.removing {
		return
	}
	c := Change{Path: path, Action: "update", What: what, Backup: path + ".relay-backup", before: string(raw)}
	text, marked := strings.CutPrefix(c.before, byteOrderMark)
	switch {
	case missing && isLink(path):
		err = errors.New("it is a link to a file that does not exist")
	case missing:
		c.Action, c.Backup, err = "create", "", nil
	case err == nil && (!utf8.ValidString(text) || strings.Contains(text, "\x00")):
		err = errors.New("it is not saved as UTF-8")
	}
	if err == nil {
		c.after, err = editor(text)
	}
	if err != nil {
		s.err = protocol.Errorf(protocol.Usage, "%s was left alone: %v", path, err).Hintf("mend the file, and run this again; nothing of %s's was changed", s.host.Title)
		return
	}
	if marked {
		c.after = byteOrderMark + c.after
	}
	if s.removing {
		c.What = "took out " + what
	}
	if c.after != c.before {
		s.Changes = append(s.Changes, c)
	}
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// own plans a file of relay's own that holds one line.
func (s *setup) own(path, what, content string) {
	switch before, err := os.ReadFile(path); {
	case s.removing && err == nil:
		s.Changes = append(s.Changes, Change{Path: path, Action: "remove", What: what})
	case !s.removing && string(before) != content+"\n":
		s.Changes = append(s.Changes, Change{Path: path, Action: "create", What: what, before: string(before), after: content + "\n"})
	}
}

func (c Change) apply() error {
	if c.Action == "remove" {
		return os.Remove(c.Path)
	}
	// A file that is a link, as into a repository of dotfiles, stays one.
	target, err := filepath.EvalSymlinks(c.Path)
	if err != nil {
		target = c.Path
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	if c.Backup != "" {
		if err := renameio.WriteFile(c.Backup, []byte(c.before), 0o600, renameio.WithTempDir(filepath.Dir(c.Backup))); err != nil {
			return err
		}
	}
	if now, _ := os.ReadFile(target); string(now) != c.before {
		return errors.New("another program changed it meanwhile")
	}
	return renameio.WriteFile(target, []byte(c.after), 0o600, renameio.WithTempDir(filepath.Dir(target))) // It keeps a file's mode.
}
