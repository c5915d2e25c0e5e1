package setup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/relay/relay/protocol"
)

// Action is what happens to a file.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Remove Action = "remove"
)

// Change is what happens to one file.
type Change struct {
	Path   string `json:"path"`
	Action Action `json:"action"`
	What   string `json:"what"`
	// Backup is set if this change is relay's first to the file, whose content is then kept there.
	Backup string `json:"backup,omitzero"`

	// Before and After are the file's content.
	Before string `json:"-"`
	After  string `json:"-"`
	// edited is set for a file of the host's, as opposed to one that is wholly relay's.
	existed, edited bool
}

// Diff returns the change as a unified diff.
func (c Change) Diff() string {
	if c.Action == Remove {
		c.After = ""
	}
	_, hunks, _ := strings.Cut(string(diff.Diff("a", []byte(c.Before), "b", []byte(c.After))), "+++ b\n")
	return hunks
}

const (
	byteOrderMark = "\ufeff"
	backupSuffix  = ".relay-backup"
)

// Edit plans a change to a host's file, on top of any that is already planned.
// The editor gets the text without its byte order mark.
func (p *Plan) Edit(path, what string, editor func(text string) (string, error)) {
	if p.Err != nil {
		return
	}
	c, err := p.open(path)
	if err == nil && !c.existed && c.After == "" && p.Removing {
		return
	}
	text, marked := strings.CutPrefix(c.After, byteOrderMark)
	edited := text
	if err == nil {
		edited, err = editor(text)
	}
	if err != nil {
		p.Err = protocol.Errorf(protocol.Usage, "%s was left alone: %v", path, err).Hintf("mend the file, and run this again; nothing of %s's was changed", p.Title)
		return
	}
	if edited == text {
		return
	}
	if marked {
		edited = byteOrderMark + edited
	}
	if p.Removing {
		what = "took out " + what
	}
	if planned := p.ChangeOf(path); planned != nil {
		planned.After, planned.What = edited, planned.What+", "+what
		return
	}
	c.After, c.What = edited, what
	p.Changes = append(p.Changes, c)
}

// open returns the change that is planned for a host's file, or else one that leaves it as it is.
func (p *Plan) open(path string) (Change, error) {
	if planned := p.ChangeOf(path); planned != nil {
		return *planned, nil
	}
	backup, backedUp := p.backupOf(path)
	if backedUp && !slices.Contains(p.Backups, backup) {
		p.Backups = append(p.Backups, backup)
	}
	raw, err := []byte(nil), fs.ErrNotExist
	switch p.From {
	case Files:
		raw, err = os.ReadFile(path)
	case Originals:
		raw, err = os.ReadFile(backup)
	case Nothing:
	}
	c := Change{Path: path, Action: Update, Before: string(raw), After: string(raw), existed: err == nil, edited: true}
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && p.From == Files && !p.Removing && isLink(path):
		err = errors.New("it is a link to a file that does not exist")
	case missing:
		c.Action, err = Create, nil
	case err == nil && (!utf8.Valid(raw) || slices.Contains(raw, 0)):
		err = errors.New("it is not saved as UTF-8")
	case !backedUp && p.Hook != nil:
		c.Backup = backup
	}
	return c, err
}

// backupOf returns where a file's backup is, or else where it is to be.
func (p *Plan) backupOf(path string) (backup string, exists bool) {
	beside := path + backupSuffix
	elsewhere := filepath.Join(p.BackupDir, strings.TrimPrefix(filepath.Base(path), ".")+backupSuffix)
	for _, backup := range []string{beside, elsewhere} {
		if _, err := os.Stat(backup); err == nil {
			return backup, true
		}
	}
	if writable(filepath.Dir(path)) {
		return beside, false
	}
	return elsewhere, false
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// OwnFile plans a file that is wholly relay's, such as a plugin.
func (p *Plan) OwnFile(path, what, content string) {
	c := Change{Path: path, Action: Create, What: what}
	if before, err := os.ReadFile(path); err == nil && p.From == Files {
		c.Action, c.Before, c.existed = Update, string(before), true
	}
	switch {
	case p.Removing && c.existed:
		c.Action = Remove
	case !p.Removing && c.Before != content:
		c.After = content
	default:
		return
	}
	p.Changes = append(p.Changes, c)
}
