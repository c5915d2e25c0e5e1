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

	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
)

// Report is what installing into one host, or leaving it, comes to.
type Report struct {
	Host    protocol.Host `json:"host"`
	Changes []Change      `json:"changes"`
	// Next is what the user still has to do.
	Next   []string `json:"next"`
	DryRun bool     `json:"dry_run,omitzero"`
}

// Apply makes the changes.
func (r Report) Apply() error {
	for _, c := range r.Changes {
		if err := c.apply(); err != nil {
			return protocol.Errorf(protocol.Storage, "cannot %s %s: %v", c.Action, c.Path, err).Hintf("check its permissions, and run this again")
		}
	}
	return nil
}

// Present reports whether the host seems to be on this machine.
func Present(h *hosts.Host) bool {
	_, noProgram := exec.LookPath(string(h.Name))
	_, noFolder := os.Stat(h.Dir())
	return noProgram == nil || noFolder == nil
}

// Choose returns the named hosts. With no names it returns all, or all that are present.
func Choose(names []string, onlyPresent bool) (chosen []*hosts.Host, err error) {
	for _, name := range names {
		if !slices.Contains(hosts.Names(), name) {
			return nil, protocol.Errorf(protocol.Usage, "%q is not an agent that relay can be installed into", name).
				Hintf("use claude, codex or gemini; any other MCP client can run: relay mcp")
		}
	}
	for _, h := range hosts.All() {
		if slices.Contains(names, string(h.Name)) || len(names) == 0 && (!onlyPresent || Present(h)) {
			chosen = append(chosen, h)
		}
	}
	if len(chosen) == 0 {
		return nil, protocol.Errorf(protocol.Usage, "none of Claude Code, Codex and Gemini CLI was found").
			Hintf("name one to set it up anyway: relayctl install claude")
	}
	return chosen, nil
}

// Plan returns what it takes to install relay into a host. It changes nothing.
func Plan(h *hosts.Host) (Report, error) { return plan(h, false) }

// PlanRemoval returns what it takes to remove relay from a host. It changes nothing.
func PlanRemoval(h *hosts.Host) (Report, error) { return plan(h, true) }

// setup is one host's plan in the making.
type setup struct {
	Report
	host     *hosts.Host
	removing bool
	home     home.Home
	// server and hook are the commands that the host is to run.
	server, hook []string
	// err is the first failure. After one, none of the host's files is changed.
	err error
}

func plan(h *hosts.Host, removing bool) (Report, error) {
	s := &setup{Report: Report{Host: h.Name}, host: h, removing: removing}
	if !filepath.IsAbs(h.Dir()) {
		return s.Report, protocol.Errorf(protocol.Usage, "the settings folder of %s, %s, is not an absolute path", h.Title, h.Dir()).Hintf("check HOME")
	}
	if s.home, s.err = home.Find(""); s.err == nil && !removing {
		s.err = s.findCommands()
	}
	if s.err == nil {
		recipes[h.Name](s)
	}
	if len(s.Changes) > 0 {
		s.Next = slices.Insert(s.Next, 0, fmt.Sprintf("restart any %s that is open", h.Title))
	}
	return s.Report, s.err
}

func (s *setup) findCommands() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	relay, err := home.Program("")
	if err != nil {
		return err
	}
	// Agents strip the variables, so a broker that is not the default one goes into the arguments.
	var broker []string
	if socket := os.Getenv("RELAY_SOCKET"); socket != "" {
		socket, _ = filepath.Abs(socket)
		broker = []string{"--socket", socket}
	} else if standard, _ := home.Find(home.Default); s.home != standard {
		broker = []string{"--home", string(s.home)}
	}
	name := string(s.host.Name)
	s.server = append([]string{stable(relay), "mcp", "--host", name}, broker...)
	s.hook = append([]string{stable(self), "hook", name}, broker...)
	variable := map[protocol.Host]string{protocol.Claude: "${", protocol.Gemini: "$"}[s.host.Name]
	for _, word := range slices.Concat(s.server, s.hook) {
		if strings.ToValidUTF8(word, "") != word || variable != "" && strings.Contains(word, variable) {
			return protocol.Errorf(protocol.Usage, "%s would misread the path %s in its settings", s.host.Title, word).
				Hintf(`move it to a path in UTF-8 that has no "%s"`, cmp.Or(variable, "$"))
		}
	}
	return nil
}

// stable prefers a program's link on PATH, which outlasts an upgrade by a package manager.
func stable(program string) string {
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
