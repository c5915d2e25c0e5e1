// Package install adds relay to the settings of agent programs, and takes it out again.
package install

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol"
)

// Report is what installing into one host, or leaving it, comes to.
type Report struct {
	Host    protocol.Host  `json:"host"`
	Changes []setup.Change `json:"changes"`
	// Next is what the user still has to do.
	Next   []string `json:"next"`
	DryRun bool     `json:"dry_run,omitzero"`
}

// Apply makes the changes.
func (r Report) Apply() error {
	for _, c := range r.Changes {
		if err := c.Apply(); err != nil {
			return protocol.Errorf(protocol.Storage, "cannot %s %s: %v", c.Action, c.Path, err).Hintf("check its permissions, and run this again")
		}
	}
	return nil
}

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

// Plan returns what it takes to install relay into a host. It changes nothing.
func Plan(h *hosts.Host) (Report, error) { return plan(h, false) }

// PlanRemoval returns what it takes to remove relay from a host. It changes nothing.
func PlanRemoval(h *hosts.Host) (Report, error) { return plan(h, true) }

func plan(h *hosts.Host, removing bool) (Report, error) {
	report := Report{Host: h.Name}
	p := &setup.Plan{Title: h.Title, Dir: h.Folder.Path(), Removing: removing}
	if !filepath.IsAbs(p.Dir) {
		return report, protocol.Errorf(protocol.Usage, "the settings folder of %s, %s, is not an absolute path", h.Title, p.Dir).Hintf("check HOME")
	}
	relayHome, err := home.Find("")
	if err == nil && !removing {
		p.Server, p.Hook, err = commands(h, relayHome)
	}
	if err != nil {
		return report, err
	}
	p.DirRecord = relayHome.HostDir(string(h.Name))
	h.Install(p)
	report.Changes, report.Next = p.Changes, p.Next
	if len(report.Changes) > 0 {
		report.Next = slices.Insert(report.Next, 0, fmt.Sprintf("restart any %s that is open", h.Title))
	}
	return report, p.Err
}

// commands returns the commands with which a host is to run relay's MCP server and its hook.
func commands(h *hosts.Host, relayHome home.Home) (server, hook []string, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	relay, err := home.Program("")
	if err != nil {
		return nil, nil, err
	}
	// Agents strip the variables, so a broker that is not the default one goes into the arguments.
	var broker []string
	if socket := os.Getenv("RELAY_SOCKET"); socket != "" {
		socket, _ = filepath.Abs(socket)
		broker = []string{"--socket", socket}
	} else if standard, _ := home.Find(home.Default); relayHome != standard {
		broker = []string{"--home", string(relayHome)}
	}
	server = append([]string{stablePath(relay), "mcp", "--host", string(h.Name)}, broker...)
	hook = append([]string{stablePath(self), "hook", string(h.Name)}, broker...)
	for _, word := range slices.Concat(server, hook) {
		if !utf8.ValidString(word) || h.Expands != "" && strings.Contains(word, h.Expands) {
			return nil, nil, protocol.Errorf(protocol.Usage, "%s would misread the path %s in its settings", h.Title, word).
				Hintf(`move it to a path in UTF-8 that has no "%s"`, cmp.Or(h.Expands, "$"))
		}
	}
	return server, hook, nil
}

// stablePath prefers a program's link on PATH, which outlasts an upgrade by a package manager.
func stablePath(program string) string {
	linked, err := exec.LookPath(filepath.Base(program))
	if err != nil {
		return program
	}
	a, _ := os.Stat(linked)
	if b, err := os.Stat(program); err == nil && a != nil && os.SameFile(a, b) {
		return linked
	}
	return program
}
