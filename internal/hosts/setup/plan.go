// Package setup plans edits to an agent program's settings. An edit keeps the rest of
// its file as it is, can be repeated, and can be taken back. Nothing is written until [Apply].
package setup

import "path/filepath"

// Plan collects the changes that add relay to one host, or that remove it. One recipe
// serves for both: each method adds its part, or if Removing is set takes it out.
type Plan struct {
	// Title is the host's, and Dir is the folder of its settings.
	Title, Dir string
	// Expands is the text that begins a variable in the host's settings, if any.
	Expands  string
	Removing bool
	// Server and Hook are the commands that the host is to run. Both are nil when uninstalling.
	Server, Hook []string
	// DirRecord is the file in relay's home that RecordDir writes.
	DirRecord string
	// BackupDir takes the backup of a file whose own folder cannot be written to.
	BackupDir string
	// From is what the edits start from.
	From Source
	// KeepPlaces is set by a host that ties its trust in a hook to the hook's place in its list.
	KeepPlaces bool

	Changes []Change
	// Next is what the user still has to do.
	Next []string
	// Remains is what uninstalling leaves behind, each with the way to remove it.
	Remains []string
	// Backups are those that exist of the files that the plan has looked at.
	Backups []string
	// Err is the first failure. After one, none of the host's files is changed.
	Err error
}

// Source is a state of a host's files.
type Source int

// The sources. Only a plan from the files themselves may be applied.
const (
	Files Source = iota
	// Originals are the files as they were before relay first changed them.
	Originals
	// Nothing is as if no file existed, and so gives relay's entries alone.
	Nothing
)

// Path returns the path of a file among the host's settings.
func (p *Plan) Path(name string) string { return filepath.Join(p.Dir, name) }

// RecordDir tells the broker where the host's settings are, so that it follows the host's conversations.
func (p *Plan) RecordDir() {
	p.OwnFile(p.DirRecord, "where the broker finds "+p.Title+"'s conversations", p.Dir+"\n")
}

// Without runs a part of a recipe so that it takes its entries out, even while relay is being installed.
func (p *Plan) Without(part func()) {
	removing := p.Removing
	p.Removing = true
	part()
	p.Removing = removing
}

// ChangeOf returns the planned change to a file, or nil.
func (p *Plan) ChangeOf(path string) *Change {
	for i := range p.Changes {
		if p.Changes[i].Path == path {
			return &p.Changes[i]
		}
	}
	return nil
}

// Restore makes a removal put back the original of each file that nobody has changed since relay was installed.
// Taking entries out cannot do that alone: it does not know whether a list was empty before, or absent.
// Both arguments are plans from the Originals.
func (p *Plan) Restore(installing, removing *Plan) {
	for i, c := range p.Changes {
		installed := installing.ChangeOf(c.Path)
		if !c.edited || installed == nil || installed.After != c.Before || removing.ChangeOf(c.Path) != nil {
			continue
		}
		switch {
		case installed.existed:
			p.Changes[i].After = installed.Before
		case !isLink(c.Path):
			p.Changes[i].Action = Remove
		}
	}
}
