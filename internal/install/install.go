// Package install adds relay to the settings of agent programs, and takes it out again.
package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol"
)

// Present reports whether the host seems to be on this machine.
func Present(h *hosts.Host) bool {
	_, noProgram := exec.LookPath(string(h.Name))
	_, noFolder := os.Stat(h.Folder.Path())
	return noProgram == nil || noFolder == nil
}

// Choose returns the named hosts. With no names it returns all, or all that are present.
func Choose(names []string, onlyPresent bool) (chosen []*hosts.Host, err error) {
	for _, name := range names {
		if !slices.Contains(known.Names(), name) {
			return nil, protocol.Errorf(protocol.Usage, "%q is not an agent that relay can be installed into", name).
				Hintf("use %s; any other MCP client can run: relay mcp", hosts.Join(known.Names(), "or"))
		}
	}
	for _, h := range known.All() {
		if slices.Contains(names, string(h.Name)) || len(names) == 0 && (!onlyPresent || Present(h)) {
			chosen = append(chosen, h)
		}
	}
	if len(chosen) == 0 {
		return nil, protocol.Errorf(protocol.Usage, "none of %s was found", known.Titles()).
			Hintf("name one to set it up anyway: relayctl install %s", known.Names()[0])
	}
	return chosen, nil
}

// Installed reports whether any of relay's entries are in a host's settings.
func Installed(h *hosts.Host) bool { return len(run(h, removing, setup.Files).Changes) > 0 }

// IsServer reports whether the line in a [hosts.Answer] runs the MCP server that install gives the host.
func IsServer(h *hosts.Host, line string) bool {
	p := run(h, installing, setup.Nothing)
	return p.Err == nil && p.IsServerLine(line)
}

// Plan returns what it takes to install relay into a host. It changes nothing.
func Plan(h *hosts.Host) (Report, error) {
	p := run(h, installing, setup.Files)
	r := newReport(h, p)
	if obstacle, fix := h.Obstacle(); obstacle != "" {
		r.Next = append(r.Next, obstacle+": "+fix)
	}
	return r, p.Err
}

// PlanRemoval returns what it takes to remove relay from a host. It changes nothing.
func PlanRemoval(h *hosts.Host) (Report, error) {
	p := run(h, removing, setup.Files)
	p.Restore(run(h, installing, setup.Originals), run(h, removing, setup.Originals))
	r := newReport(h, p)
	r.removing, r.Remains = true, p.Remains
	if len(p.Backups) > 0 {
		r.Remains = append(r.Remains, "backups of "+h.Title+"'s settings: rm "+shellescape.QuoteCommand(p.Backups))
	}
	return r, p.Err
}

type direction bool

const installing, removing direction = false, true

// run follows a host's recipe.
func run(h *hosts.Host, way direction, from setup.Source) *setup.Plan {
	p := &setup.Plan{Title: h.Title, Dir: h.Folder.Path(), Expands: h.Expands, Removing: way == removing, From: from}
	if !filepath.IsAbs(p.Dir) {
		p.Err = protocol.Errorf(protocol.Usage, "the settings folder of %s, %s, is not an absolute path", h.Title, p.Dir).
			Hintf("check %s", hosts.Join(slices.DeleteFunc([]string{"HOME", h.Folder.Variable}, func(name string) bool { return name == "" }), "and"))
		return p
	}
	relayHome, err := home.Find("")
	if err == nil && way == installing {
		p.Server, p.Hook, err = commands(h, relayHome)
	}
	if p.Err = err; err == nil {
		p.DirRecord, p.BackupDir = relayHome.HostDir(string(h.Name)), relayHome.Backups(string(h.Name))
		h.Install(p)
	}
	return p
}
