// Package dismiss stops a helper and moves its worktree to the trash, and undoes that.
package dismiss

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/facts"
	"github.com/relay/relay/broker/internal/gitenv"
	"github.com/relay/relay/broker/internal/launch"
	"github.com/relay/relay/broker/internal/leftover"
	"github.com/relay/relay/broker/internal/loop"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/spawn"
	"github.com/relay/relay/broker/internal/trash"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Dismisser serves the operation dismiss.
type Dismisser struct {
	// Running ends when the broker stops.
	Running context.Context
	Facts   *facts.Finder
	Ops     *core.Ops
	Trash   trash.Trash
	// Interrupt ends an agent's turn.
	Interrupt func(record.Agent)
	Log       zerolog.Logger
}

// Sweep deletes what can no longer be undone, when the broker starts and then every hour.
func (ds *Dismisser) Sweep() {
	for tick := time.Tick(time.Hour); ; {
		ds.recoverTrash()
		if err := ds.Trash.Expire(context.WithoutCancel(ds.Running), time.Now()); err != nil {
			ds.Log.Warn().Err(err).Msg("the copy of a dismissed worktree could not be deleted")
		}
		select {
		case <-tick:
		case <-ds.Running.Done():
			return
		}
	}
}

func (ds *Dismisser) recoverTrash() {
	if err := ds.Trash.Recover(context.WithoutCancel(ds.Running)); err != nil {
		ds.Log.Warn().Err(err).Msg("a dismiss or an undo that was cut short could not be finished")
	}
}

// Dismiss stops a helper, and removes its worktree if its work is safe or the person insists.
func (ds *Dismisser) Dismiss(c *call.Call, req protocol.DismissRequest) (none protocol.Dismissal, err error) {
	caller, err := facts.Decide(ds.Facts, ds.Ops.Identify, c, protocol.None{})
	switch {
	case err != nil:
		return none, err
	case req.Force && req.Undo:
		return none, protocol.Errorf(protocol.Usage, "force and undo do not go together").Hintf("an undo never replaces anything")
	case len(req.Key) > protocol.MaxKeyBytes:
		return none, protocol.Errorf(protocol.Usage, "a key has at most %d bytes", protocol.MaxKeyBytes)
	case req.Force && !caller.Person:
		return none, protocol.Errorf(protocol.Forbidden, "only the person can force a dismiss").Hintf("ask your user to run it in a terminal of their own")
	}
	if caller.Place.Repo != 0 {
		_ = ds.Trash.Track(caller.Place.Common) // If the index cannot be written, a removal says so.
	}
	ds.recoverTrash() // This may be the second try of a request during which the broker was killed.
	if req.Undo {
		return ds.undoDismiss(caller, req)
	}
	for _, e := range ds.Trash.Entries(time.Now()) {
		if req.Key != "" && e.Label.Key == req.Key && mayUndo(caller, e) {
			return removedView(caller, e), nil
		}
	}
	c.Surveys = nil // The recovery may have put the worktree back.
	x, err := facts.Decide(ds.Facts, ds.Ops.Dismiss, c, protocol.NameRequest{Name: req.Name})
	if err != nil {
		return none, err
	}
	if err := ds.stopHelper(x); err != nil {
		return none, err
	}
	ended, running := ds.clearLeftovers(c, x) // First, so that none of them writes to the worktree while it is judged and moved.
	d := ds.removeWorktree(caller, x, req)
	if ds.Running.Err() != nil {
		return none, loop.ErrHalted
	}
	d.Ended, d.Running = ended, running
	return d, nil
}

// clearLeftovers ends what a helper has left running in its worktree, and returns what goes on.
func (ds *Dismisser) clearLeftovers(c *call.Call, x spawn.Dismissed) (ended, running []protocol.Process) {
	if x.Row.Reserved { // It never had a worktree.
		return nil, nil
	}
	h := leftover.Helper{Host: x.Host, Mark: x.Path, Worktree: x.Path, Caller: c.Conn.Process()}
	if x.Row.Place.ID == x.Row.Agent.Home {
		h.Worktree = x.Row.Place.Path // It may have been moved.
	}
	if x.Stage == protocol.HelperStarted || !x.InUse { // Otherwise the person has since opened an agent there, which has taken over the session.
		h.Conversation = x.Row.Agent.Conversation
	}
	return leftover.Clear(ds.Running, h)
}

// stopHelper returns once the helper's program has ended, and that is on disk.
func (ds *Dismisser) stopHelper(x spawn.Dismissed) error {
	if x.Stage != protocol.HelperStarted {
		return nil
	}
	ds.Interrupt(x.Row.Agent)
	if err := launch.Stop(ds.Running, x.Pane); ds.Running.Err() != nil {
		return loop.ErrHalted
	} else if err != nil {
		return protocol.Errorf(protocol.Internal, "%s could not be stopped: %v", x.Row.Name, err)
	}
	return ds.Facts.Loop.Do(func(c *core.Core) { c.Helpers.Ended(x.Session) })
}

func (ds *Dismisser) removeWorktree(caller core.Identity, x spawn.Dismissed, req protocol.DismissRequest) protocol.Dismissal {
	switch {
	case !x.Row.Listed():
		return protocol.Dismissal{Name: x.Row.Name}
	case x.InUse:
		return protocol.Dismissal{Name: x.Row.Name, Worktree: x.Row.Place.Path, Kept: "another session is live in it"}
	case x.Row.Place.ID != x.Row.Agent.Home:
		return protocol.Dismissal{Name: x.Row.Name, Worktree: x.Path, Kept: "the helper had moved on from it"}
	}
	label := trash.Label{Name: x.Row.Name, Key: req.Key}
	if x.ByAgent {
		label.Owners = []uint64{uint64(x.Parent), uint64(x.Lead)}
	}
	e, err := ds.Trash.Remove(ds.Running, trash.Removal{
		Label: label, Common: x.Row.Place.Common, Path: x.Row.Place.Path, Branch: x.Branch,
		Base: x.Origin.Branch, Temporary: x.Others, Force: req.Force, Env: gitenv.From(x.CallersTemplate.Environ()),
	})
	if errors.Is(err, trash.ErrGone) {
		return protocol.Dismissal{Name: x.Row.Name}
	} else if err != nil {
		return protocol.Dismissal{Name: x.Row.Name, Worktree: x.Row.Place.Path, Kept: envelope.Mend(err.Error())}
	}
	return removedView(caller, e)
}

func removedView(caller core.Identity, e *trash.Entry) protocol.Dismissal {
	address := e.Label.Name
	if caller.Place.Common != e.Common() {
		address = repoName(e) + "/" + address
	}
	d := protocol.Dismissal{
		Name: e.Label.Name, Worktree: e.Path, Forced: e.Unsaved,
		Undo: "relayctl dismiss --undo " + shellescape.Quote(address), UndoUntil: e.Until,
	}
	if e.BranchStays != "" {
		d.Note = "the branch " + e.Branch.Name + " stays, because " + e.BranchStays
	}
	return d
}

func repoName(e *trash.Entry) string { return identity.Place{Repo: 1, Common: e.Common()}.RepoName() }

// mayUndo reports whether the caller could have dismissed the helper.
func mayUndo(caller core.Identity, e *trash.Entry) bool {
	return caller.Person || caller.Session != 0 && slices.Contains(e.Label.Owners, uint64(caller.Session))
}

func (ds *Dismisser) undoDismiss(caller core.Identity, req protocol.DismissRequest) (none protocol.Dismissal, err error) {
	found, err := findRemoved(ds.Trash.Entries(time.Now()), caller, req)
	if err != nil {
		return none, err
	}
	e, err := ds.Trash.Restore(ds.Running, found, req.Key)
	if ds.Running.Err() != nil {
		return none, loop.ErrHalted
	}
	if known, ok := errors.AsType[*protocol.Error](err); ok {
		known.Message = found.Label.Name + " cannot be put back: " + known.Message
		return none, known
	} else if err != nil {
		return none, protocol.Errorf(protocol.Refused, "%s could not be put back: %s", found.Label.Name, envelope.Mend(err.Error())).
			Hintf("nothing is lost; mend that, and undo again")
	}
	d := protocol.Dismissal{Name: e.Label.Name, Worktree: e.Path, Restored: true}
	if e.Detached {
		d.Note = "its HEAD is detached, because the branch " + e.Head.Name + " has moved since"
	}
	return d, nil
}

// findRemoved returns the newest removal that an undo names: NAME in the caller's repository,
// or in any if the caller is in none, or REPO/NAME.
func findRemoved(entries []*trash.Entry, caller core.Identity, req protocol.DismissRequest) (*trash.Entry, error) {
	var found *trash.Entry
	address := identity.Fold(req.Name)
	for _, e := range entries {
		here := e.Common() == caller.Place.Common
		named := address == identity.Fold(repoName(e)+"/"+e.Label.Name) || address == identity.Fold(e.Label.Name) && (here || caller.Place.Repo == 0)
		switch {
		case !named || !here && !mayUndo(caller, e):
		case req.Key != "" && e.RestoreKey == req.Key && mayUndo(caller, e):
			return e, nil
		case e.Restored():
		case found == nil:
			found = e
		case found.Common() != e.Common():
			return nil, protocol.Errorf(protocol.Usage, "a helper %s was dismissed in more than one repository", e.Label.Name).Hintf("run this in the one that you mean")
		}
	}
	if found == nil {
		return nil, protocol.Errorf(protocol.UnknownSession, "there is no dismissed worktree %.100q to put back", strings.TrimSpace(req.Name)).
			Hintf("run this in its repository, within 7 days of the dismiss")
	}
	if !mayUndo(caller, found) {
		return nil, protocol.Errorf(protocol.Forbidden, "only the parent of %s, or the person, can put it back", found.Label.Name)
	}
	return found, nil
}
