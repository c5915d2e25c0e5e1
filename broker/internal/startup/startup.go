// Package startup takes a helper from its approval until its agent has registered. It has the worktree
// made and the terminal opened, notices a dialog or an early end, and cleans up after a start that fails.
package startup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/facts"
	"github.com/relay/relay/broker/internal/gitenv"
	"github.com/relay/relay/broker/internal/launch"
	"github.com/relay/relay/broker/internal/leftover"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/spawn"
	"github.com/relay/relay/broker/internal/trash"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
)

// Starter starts helpers. It is safe for concurrent use.
type Starter struct {
	// Running ends when the broker stops. The next broker then takes up each start where it was left.
	Running  context.Context
	Facts    *facts.Finder
	Settings *config.Settings
	// Home and Socket lead a helper to this broker.
	Home   home.Home
	Socket string
	Trash  trash.Trash
}

// helperHost returns how to start a host as a helper, or nil if it cannot be one.
func helperHost(name protocol.Host) *hosts.Helper {
	host, err := known.Named(name)
	if err != nil {
		return nil
	}
	return host.Helper
}

// CheckProfiles returns an error for a profile whose host cannot be a helper.
func CheckProfiles(settings config.Settings) error {
	for _, name := range settings.ProfileNames() {
		if host := settings.Profiles[name].Host; helperHost(host) == nil {
			return fmt.Errorf("[helpers.%s] has the host %q, but a helper's host is %s", name, host, hosts.Join(known.HelperNames(), "or"))
		}
	}
	return nil
}

// Check refuses a helper that could not be started, so that nobody is asked to approve it.
func (s *Starter) Check(h *record.Helper) error {
	if err := checkProfile(h, s.Settings.Profiles[h.Profile.Name]); err != nil {
		return err
	}
	return launch.Check(s.Running, h)
}

// checkProfile refuses a profile that would not do for a helper what it says.
func checkProfile(h *record.Helper, profile config.Profile) error {
	const mend = "the owner can take that out of config.toml, and restart the broker"
	host, name := helperHost(h.Host), h.Profile.Name
	switch option := host.UnwakeableOption(profile.Args); {
	case option != "":
		return protocol.Errorf(protocol.Usage, "the profile %s has the argument %s, with which relay cannot wake %s", name, option, h.Host).Hintf(mend)
	case len(profile.Env) > 0 && profile.Setup == "" && sharesProcess(h.Host):
		return protocol.Errorf(protocol.Usage, "the profile %s has env, which %s cannot take: all of its terminals share one process", name, h.Host).Hintf(mend)
	case h.Model != "" && host.ChoosesModel(profile.Args):
		return protocol.Errorf(protocol.Usage, "the profile %s chooses the model itself", name).Hintf("leave out the model")
	}
	return nil
}

// sharesProcess reports whether all of a host's conversations run in one process, with the variables of the terminal that started it.
func sharesProcess(name protocol.Host) bool {
	host, err := known.Named(name)
	return err == nil && host.Shared
}

// A start is the start of one helper.
type start struct {
	*Starter
	helper   spawn.Helper
	script   launch.Script
	terminal launch.Terminal
	// template has the variables of the helper's Template, read once since that process may end.
	template []string
	// resumed is set if an earlier broker began it.
	resumed bool
}

// Start takes a helper on from wherever its start had got to. It returns once
// the start has succeeded or failed, or the broker is stopping.
func (s *Starter) Start(h spawn.Helper, resumed bool) {
	st := start{s, h, launch.NewScript(s.Home, h.Helper), launch.NewTerminal(s.Home, h.Helper), h.Template.Environ(), resumed}
	pane := h.Pane
	if h.Stage == protocol.HelperLaunching {
		var err error
		pane, err = st.open()
		if s.Running.Err() != nil {
			return
		}
		if err != nil {
			st.script.Remove()
			err = errors.New(err.Error() + kept(launch.RemoveWorktree(s.Running, h.Helper)))
		}
		halted := s.Facts.Loop.Do(func(c *core.Core) { c.Helpers.Launched(h.Session, pane, st.terminal.Attach(), err) })
		if err != nil || halted != nil {
			return
		}
	}
	st.watch(pane)
}

// open makes the worktree, and starts the script in the terminal.
func (s start) open() (pane identity.Process, err error) {
	h := s.helper
	profile := s.Settings.Profiles[h.Profile.Name]
	if h.Profile.Name != "" && profile.Digest() != h.Profile.Digest {
		return pane, fmt.Errorf("the profile %s has changed since it was requested, so ask again", h.Profile.Name)
	}
	if err := s.script.SaveVariables(personsVariables(s.template)); err != nil {
		return pane, err
	}
	if h.Row.Reserved {
		if err := launch.AddWorktree(s.Running, h.Helper, gitenv.From(s.template), s.resumed); err != nil {
			return pane, err
		}
		look := s.Facts.Look(h.Path, 0)
		if err := s.Facts.Loop.Do(func(c *core.Core) { c.Helpers.Placed(h.Session, &look) }); err != nil {
			return pane, err
		}
	}
	if pane, found := s.terminal.Pane(s.Running); found { // An earlier broker has opened it.
		return pane, nil
	}
	command, err := s.command(profile)
	if err != nil {
		return pane, err
	}
	program := launch.Program{Dir: h.Path, Env: s.ownVariables(), Setup: profile.Setup, Command: command}
	if sharesProcess(h.Host) { // If this terminal started that process, every later conversation would get the profile's secrets.
		program.SetupEnv = grantedVariables(profile)
	} else {
		program.Env = append(program.Env, grantedVariables(profile)...)
	}
	if err := s.script.SaveProgram(program); err != nil {
		return pane, err
	}
	return s.terminal.Open(s.Running, s.script.Command())
}

// command returns the host's program with its arguments.
func (s start) command(profile config.Profile) ([]string, error) {
	h := s.helper
	program, err := launch.FindHost(h.Host, s.template)
	if err != nil {
		return nil, err
	}
	command := []string{program}
	if h.Model != "" { // It goes first, where no option of the profile's can take it for a value.
		command = append(command, helperHost(h.Host).ModelArguments(h.Model)...)
	}
	args, err := launch.FillPaths(s.Running, h.Helper, profile.Args)
	return append(command, args...), err
}

// ownVariables returns the variables that lead to this broker, and the one that marks the helper's processes.
func (s start) ownVariables() []string {
	variables := []string{"RELAY_HOME=" + string(s.Home), leftover.Variable + "=" + s.helper.Path}
	if s.Socket != s.Home.Socket() {
		variables = append(variables, "RELAY_SOCKET="+s.Socket)
	}
	return variables
}

// grantedVariables returns a profile's variables, and the one that lists them.
func grantedVariables(profile config.Profile) (variables []string) {
	for _, name := range profile.Variables() {
		variables = append(variables, name+"="+profile.Env[name])
	}
	if len(profile.Env) > 0 {
		variables = append(variables, profileVariables+"="+strings.Join(profile.Variables(), " "))
	}
	return variables
}
