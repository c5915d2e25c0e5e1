package broker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/relay/relay/broker/internal/launch"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/broker/internal/trash"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// maxDismissKey bounds a request's key, which is stored with what it removed.
const maxDismissKey = 128

func (e *engine) trash() trash.Trash { return trash.Trash{Index: e.home.Dismissed()} }

// sweepTrash deletes what can no longer be undone, when the broker starts and then every hour.
func (e *engine) sweepTrash() {
	for tick := time.Tick(time.Hour); ; {
		e.recoverTrash()
		if err := e.trash().Expire(context.WithoutCancel(e.running), time.Now()); err != nil {
			e.Log.Warn().Err(err).Msg("the copy of a dismissed worktree could not be deleted")
		}
		select {
		case <-tick:
		case <-e.running.Done():
			return
		}
	}
}

func (e *engine) recoverTrash() {
	if err := e.trash().Recover(context.WithoutCancel(e.running)); err != nil {
		e.Log.Warn().Err(err).Msg("a dismiss or an undo that was cut short could not be finished")
	}
}

func (r request) dismiss(req protocol.DismissRequest) (none protocol.Dismissal, err error) {
	caller, err := atOnce((*state.State).Dismisser)(r, protocol.None{})
	switch {
	case err != nil:
		return none, err
	case req.Force && req.Undo:
		return none, protocol.Errorf(protocol.Usage, "force and undo do not go together").Hintf("an undo never replaces anything")
	case len(req.Key) > maxDismissKey:
		return none, protocol.Errorf(protocol.Usage, "a key has at most %d bytes", maxDismissKey)
	case req.Force && !caller.Person:
		return none, protocol.Errorf(protocol.Forbidden, "only the person can force a dismiss").Hintf("ask your user to run it in a terminal of their own")
	}
	if caller.Place.Repo != 0 {
		_ = r.trash().Track(caller.Place.Common) // If the index cannot be written, a removal says so.
	}
	r.recoverTrash() // This may be the second try of a request during which the broker was killed.
	if req.Undo {
		return r.undoDismiss(caller, req)
	}
	for _, e := range r.trash().Entries(time.Now()) {
		if req.Key != "" && e.Label.Key == req.Key && mayUndo(caller, e) {
			return removedView(caller, e), nil
		}
	}
	if err := r.surveyAll(); err != nil { // The recovery may have put the worktree back.
		return none, err
	}
	x, err := atOnce((*state.State).Dismiss)(r, protocol.NameRequest{Name: req.Name})
	if err != nil {
		return none, err
	}
	if err := r.stopHelper(x); err != nil {
		return none, err
	}
	d := r.removeWorktree(caller, x, req)
	if r.running.Err() != nil {
		return none, errHalted
	}
	return d, nil
}

// stopHelper returns once the helper's program has ended, and that is on disk.
func (r request) stopHelper(x state.Dismissed) error {
	if x.Helper.Stage != protocol.HelperStarted {
		return nil
	}
	r.interrupt(x.Agent)
	if err := launch.Stop(r.running, x.Helper.Pane); r.running.Err() != nil {
		return errHalted
	} else if err != nil {
		return protocol.Errorf(protocol.Internal, "%s could not be stopped: %v", x.Name, err)
	}
	_, err := query(r.loop, func(s *state.State) bool { s.HelperEnded(x.ID); return true })
	return err
}

func (r request) removeWorktree(caller state.Dismisser, x state.Dismissed, req protocol.DismissRequest) protocol.Dismissal {
	switch {
	case x.Gone:
		return protocol.Dismissal{Name: x.Name}
	case x.InUse:
		return protocol.Dismissal{Name: x.Name, Worktree: x.Place.Path, Kept: "another session is live in it"}
	case x.Place.ID != x.Agent.Home:
		return protocol.Dismissal{Name: x.Name, Worktree: x.Helper.Path, Kept: "the helper had moved on from it"}
	}
	label := trash.Label{Name: x.Name, Key: req.Key}
	if x.Helper.ByAgent {
		label.Owners = []uint64{uint64(x.Helper.Parent), uint64(x.Helper.Lead)}
	}
	e, err := r.trash().Remove(r.running, trash.Removal{
		Label: label, Common: x.Place.Common, Path: x.Place.Path, Branch: x.Helper.Branch,
		Base: x.Helper.Origin.Branch, Temporary: x.Others, Force: req.Force,
	})
	if errors.Is(err, trash.ErrGone) {
		return protocol.Dismissal{Name: x.Name}
	} else if err != nil {
		return protocol.Dismissal{Name: x.Name, Worktree: x.Place.Path, Kept: envelope.Mend(err.Error())}
	}
	return removedView(caller, e)
}

func removedView(caller state.Dismisser, e *trash.Entry) protocol.Dismissal {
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
func mayUndo(caller state.Dismisser, e *trash.Entry) bool {
	return caller.Person || caller.Session != 0 && slices.Contains(e.Label.Owners, uint64(caller.Session))
}

func (r request) undoDismiss(caller state.Dismisser, req protocol.DismissRequest) (none protocol.Dismissal, err error) {
	found, err := findRemoved(r.trash().Entries(time.Now()), caller, req)
	if err != nil {
		return none, err
	}
	e, err := r.trash().Restore(r.running, found, req.Key)
	if r.running.Err() != nil {
		return none, errHalted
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
func findRemoved(entries []*trash.Entry, caller state.Dismisser, req protocol.DismissRequest) (*trash.Entry, error) {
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
