package setup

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

	// Before and After are the file's content.
	Before string `json:"-"`
	After  string `json:"-"`
}

const byteOrderMark = "\ufeff"

// Edit plans a change to a host's file. The editor gets the text without its byte order mark.
func (p *Plan) Edit(path, what string, editor func(text string) (string, error)) {
	raw, err := os.ReadFile(path)
	missing := errors.Is(err, fs.ErrNotExist)
	if p.Err != nil || missing && p.Removing {
		return
	}
	c := Change{Path: path, Action: "update", What: what, Backup: path + ".relay-backup", Before: string(raw)}
	text, marked := strings.CutPrefix(c.Before, byteOrderMark)
	switch {
	case missing && isLink(path):
		err = errors.New("it is a link to a file that does not exist")
	case missing:
		c.Action, c.Backup, err = "create", "", nil
	case err == nil && (!utf8.ValidString(text) || strings.Contains(text, "\x00")):
		err = errors.New("it is not saved as UTF-8")
	}
	if err == nil {
		c.After, err = editor(text)
	}
	if err != nil {
		p.Err = protocol.Errorf(protocol.Usage, "%s was left alone: %v", path, err).Hintf("mend the file, and run this again; nothing of %s's was changed", p.Title)
		return
	}
	if marked {
		c.After = byteOrderMark + c.After
	}
	if p.Removing {
		c.What = "took out " + what
	}
	if c.After != c.Before {
		p.Changes = append(p.Changes, c)
	}
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// OwnFile plans a file that is wholly relay's, such as a plugin.
func (p *Plan) OwnFile(path, what, content string) {
	before, err := os.ReadFile(path)
	switch {
	case p.Removing && err == nil:
		p.Changes = append(p.Changes, Change{Path: path, Action: "remove", What: what})
	case !p.Removing && string(before) != content:
		p.Changes = append(p.Changes, Change{Path: path, Action: "create", What: what, Before: string(before), After: content})
	}
}

// Apply makes the change, unless the file is no longer as it was when that was planned.
func (c Change) Apply() error {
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
		if err := renameio.WriteFile(c.Backup, []byte(c.Before), 0o600, renameio.WithTempDir(filepath.Dir(c.Backup))); err != nil {
			return err
		}
	}
	if now, _ := os.ReadFile(target); string(now) != c.Before {
		return errors.New("another program changed it meanwhile")
	}
	return renameio.WriteFile(target, []byte(c.After), 0o600, renameio.WithTempDir(filepath.Dir(target))) // It keeps a file's mode.
}
