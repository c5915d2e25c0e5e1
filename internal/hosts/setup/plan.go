// Package setup plans edits to an agent program's settings. An edit keeps the rest of
// its file as it is, can be repeated, and can be taken back. Nothing is written until [Change.Apply].
package setup

import "path/filepath"

// Plan collects the changes that add relay to one host, or that remove it. One recipe
// serves for both: each method adds its part, or if Removing is set takes it out.
type Plan struct {
	// Title is the host's, and Dir is the folder of its settings.
	Title, Dir string
	Removing   bool
	// Server and Hook are the commands that the host is to run. Both are nil when removing.
	Server, Hook []string
	// DirRecord is the file in relay's home that RecordDir writes.
	DirRecord string

	Changes []Change
	// Next is what the user still has to do.
	Next []string
	// Err is the first failure. After one, none of the host's files is changed.
	Err error
}

// Path returns the path of a file among the host's settings.
func (p *Plan) Path(name string) string { return filepath.Join(p.Dir, name) }

// RecordDir tells the broker where the host's settings are, so that it follows the host's conversations.
func (p *Plan) RecordDir() {
	p.OwnFile(p.DirRecord, "where the broker finds "+p.Title+"'s conversations", p.Dir+"\n")
}
