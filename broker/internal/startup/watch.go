package startup

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/gitenv"
	"github.com/relay/relay/broker/internal/launch"
	"github.com/relay/relay/broker/internal/loop"
	"github.com/relay/relay/broker/internal/spawn"
	"github.com/relay/relay/broker/internal/trash"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

const (
	// lookInterval is how often a starting helper is looked at, and slowInterval how often once the person has been told of it.
	lookInterval, slowInterval = 200 * time.Millisecond, time.Second
	// The reason for a failure has at most this many of the terminal's lines, each with at most this many bytes.
	lastLines, lineBytes = 10, 300
)

// watch follows a helper's terminal until it has started or its process has ended.
func (s start) watch(pane identity.Process) {
	id := s.helper.Session
	progress := progress{host: helperHost(s.helper.Host), hasSetup: s.Settings.Profiles[s.helper.Profile.Name].Setup != "", since: time.Now()}
	for {
		var h spawn.Dismissed
		var starting bool
		if s.Facts.Loop.Do(func(c *core.Core) { h, starting = c.Helpers.Starting(id) }) != nil {
			return
		}
		if !starting {
			s.script.Remove()
			s.terminal.Release(s.Running, pane)
			return
		}
		if !pane.Alive() {
			s.fail(pane)
			return
		}
		needs, started := progress.judge(look{
			at: time.Now(), preparing: s.script.Preparing(), screen: s.terminal.Screen(s.Running),
			registered: h.Registered(), busy: h.Row.Agent.State == protocol.Busy,
		})
		switch {
		case s.Running.Err() != nil: // The screen could not be read.
			return
		case started && h.Code == "":
			s.script.Remove()
			s.terminal.Release(s.Running, pane) // Before the start is confirmed, after which no broker would see to it.
			s.Facts.Loop.Post(func(c *core.Core) { c.Helpers.Confirm(id, progress.wasLoggedOut) })
			return
		case needs != "" && needs != h.Dialog:
			s.Facts.Loop.Post(func(c *core.Core) { c.Helpers.AtDialog(id, needs) })
		}
		pause := lookInterval
		if h.Dialog != "" {
			pause = slowInterval
		}
		select {
		case <-s.Running.Done():
			return
		case <-time.After(pause):
		}
	}
}

// fail cleans up after a helper whose process has ended before it had started, and then reports why.
func (s start) fail(pane identity.Process) {
	why := describeEnd(s.terminal.LastOutput(s.Running))
	h, err := loop.Query(s.Facts.Loop, func(c *core.Core) spawn.Dismissed {
		h, _ := c.Helpers.Starting(s.helper.Session)
		return h
	})
	if err == nil && h.Row != nil && h.Code == "" { // Otherwise it is being dismissed, which sees to its worktree.
		why += kept(s.removeWorktree(h))
	}
	if s.Running.Err() != nil {
		return
	}
	s.script.Remove()
	s.terminal.Release(s.Running, pane)
	s.Facts.Loop.Post(func(c *core.Core) { c.Helpers.Died(s.helper.Session, why) })
}

// removeWorktree removes the worktree of a helper that has failed to start, or says why it stays.
func (s start) removeWorktree(h spawn.Dismissed) error {
	if h.InUse {
		return errors.New("another session is live in it")
	}
	if h.Dialog == "" && !s.resumed && !h.Registered() {
		return launch.RemoveWorktree(s.Running, s.helper.Helper)
	}
	// Somebody may have worked in it meanwhile, so it goes as a dismissed helper's does.
	label := trash.Label{Name: h.Row.Name}
	if h.ByAgent {
		label.Owners = []uint64{uint64(h.Parent), uint64(h.Lead)}
	}
	_, err := s.Trash.Remove(s.Running, trash.Removal{
		Label: label, Common: h.Origin.Common, Path: h.Path, Branch: h.Branch, Base: h.Origin.Branch, Temporary: h.Others,
		Env: gitenv.From(s.template),
	})
	if errors.Is(err, trash.ErrGone) {
		return nil
	}
	return err
}

// kept returns the words to add to a failure if its worktree could not be removed.
func kept(why error) string {
	if why == nil {
		return ""
	}
	return "; its worktree is kept, because " + envelope.Mend(why.Error())
}

// describeEnd gives the last lines of a program's output as one line, which can act on neither a terminal nor a model's host.
func describeEnd(output string) string {
	var lines []string
	for line := range strings.Lines(envelope.Mend(output)) {
		if line = strings.Join(strings.Fields(line), " "); line != "" {
			lines = append(lines, envelope.Model.Line(envelope.Prefix(line, lineBytes)))
		}
	}
	if lines == nil {
		return "its program ended, and its terminal showed nothing"
	}
	lines = slices.Delete(lines, 0, max(0, len(lines)-lastLines))
	return `its program ended, and its terminal showed "` + strings.Join(lines, " | ") + `"`
}
