package install

import (
	"path/filepath"
	"slices"

	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol"
)

// Report is what installing into one host, or leaving it, comes to.
type Report struct {
	Host    protocol.Host `json:"host"`
	Changes []Change      `json:"changes"`
	// Next is what the user still has to do.
	Next []string `json:"next"`
	// Remains is what uninstalling leaves behind, each with the way to remove it.
	Remains []string `json:"remains,omitzero"`
	// ByHand is set in place of Changes if some files cannot be written.
	ByHand []HandEdit `json:"by_hand,omitzero"`
	DryRun bool       `json:"dry_run,omitzero"`

	host     *hosts.Host
	removing bool
}

// Change is a change to a file. A dry run has its Diff.
type Change struct {
	setup.Change
	Diff string `json:"diff,omitzero"`
}

// HandEdit is a change that the user has to make.
type HandEdit struct {
	Path string `json:"path"`
	// Add has relay's entries alone, to be merged into the file. Diff takes them out.
	Add  string `json:"add,omitzero"`
	Diff string `json:"diff,omitzero"`
}

// RestartStep returns the step that has the user restart the hosts with these titles.
func RestartStep(titles ...string) string {
	return "restart any " + hosts.Join(titles, "or") + " that is open"
}

func newReport(h *hosts.Host, p *setup.Plan) Report {
	r := Report{Host: h.Name, Next: p.Next, host: h}
	for _, c := range p.Changes {
		r.Changes = append(r.Changes, Change{Change: c})
	}
	if len(r.Changes) > 0 {
		r.Next = slices.Insert(r.Next, 0, RestartStep(h.Title))
	}
	return r
}

// Apply makes all of the changes, or for a dry run describes them. If it fails, it has made none, and has set ByHand.
func (r *Report) Apply(dryRun bool) error {
	r.DryRun = dryRun
	var all, readOnly []setup.Change
	var paths []string
	for i, c := range r.Changes {
		all = append(all, c.Change)
		if c.ReadOnly() {
			readOnly, paths = append(readOnly, c.Change), append(paths, c.Path)
		}
		if dryRun {
			r.Changes[i].Diff = c.Change.Diff()
		}
	}
	if len(readOnly) > 0 {
		return r.giveUp(readOnly, "cannot write "+hosts.Join(paths, "or")+": read-only")
	}
	if dryRun {
		return nil
	}
	relayHome, err := home.Find("")
	if err != nil {
		return err
	}
	folders, err := setup.Apply(all)
	if err != nil {
		return r.giveUp(all, err.Error())
	}
	made := madeFolders(filepath.Join(string(relayHome), madeFoldersName))
	made.add(folders)
	for _, c := range all {
		if c.Action == setup.Remove {
			made.removeAbove(c.Path)
		}
	}
	return nil
}

// giveUp leaves some changes to the user.
func (r *Report) giveUp(changes []setup.Change, cause string) error {
	r.Changes, r.Next, r.Remains = nil, nil, nil
	fresh := run(r.host, installing, setup.Nothing)
	for _, c := range changes {
		edit := HandEdit{Path: c.Path}
		if entries := fresh.ChangeOf(c.Path); entries != nil && !r.removing {
			edit.Add = entries.After
		} else {
			edit.Diff = c.Diff()
		}
		r.ByHand = append(r.ByHand, edit)
	}
	return protocol.Errorf(protocol.Storage, "%s", cause).
		Hintf("%s was left as it was; make the printed change by hand, wherever you keep that file, and run this again", r.host.Title)
}
