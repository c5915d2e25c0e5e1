// Package facts does the slow work that comes before a decision, off the loop: it looks at
// worktrees, reads the history, runs gates and asks the hub, as the core says that it needs.
package facts

import (
	"cmp"
	"sync/atomic"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/loop"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
)

// Finder finds facts for calls. It is safe for concurrent use.
type Finder struct {
	Loop   *loop.Loop
	Places *identity.Cache
	// Recall reads a message from the store.
	Recall func(envelope.ID) (record.Message, error)
	// RunGate returns a gate's verdict, or an error if the broker is stopping.
	RunGate func(*call.Gate) (call.Verdict, error)
	// ReadWork returns the state of the worktree at a path.
	ReadWork func(path string) record.Work
	// CheckHelper and CheckMachine return the refusal, if there is one.
	CheckHelper  func(*record.Helper) error
	CheckMachine func(name string) error

	looks atomic.Uint64
}

// Look returns what is seen of the disk from a folder, which may be "": its place, a
// serial and a survey, in that order. worktree is the one that a running program began in, or 0.
func (f *Finder) Look(dir string, worktree uint64) (look directory.Look) {
	if dir != "" {
		look.Place, _ = f.Places.Locate(dir) // A folder that is gone is no place, which a named caller does not need.
	}
	if worktree != 0 && worktree != look.Place.ID {
		look.Place = f.findAgain(worktree, look.Place)
	}
	look.Serial = f.looks.Add(1)
	if look.Place.ID != 0 {
		look.Surveys = []directory.Survey{{Survey: f.Places.Survey(look.Place)}}
	}
	return look
}

// findAgain returns where a worktree is now. If it is gone, a program that
// began there must not become the shell of whatever is at its path.
func (f *Finder) findAgain(worktree uint64, otherwise identity.Place) identity.Place {
	known, _ := loop.Query(f.Loop, func(c *core.Core) identity.Place { return c.Directory.Worktrees().LastSeen(worktree) })
	if known.ID == 0 {
		return otherwise
	}
	return index.First(f.Places.Survey(known).Worktrees, func(p identity.Place) bool { return p.ID == worktree })
}

// Call returns a call that no client made, from a folder which may be "".
func (f *Finder) Call(dir string) *call.Call {
	c := call.Internal()
	c.Look = f.Look(dir, 0)
	return c
}

// Decide has the core decide a call, once it has the facts that that takes.
func Decide[Req, Res any](f *Finder, op core.Op[Req, Res], c *call.Call, req Req) (Res, error) {
	type outcome struct {
		result Res
		err    error
		needs  call.Needs
	}
	for {
		o, err := loop.Submit(f.Loop, func(_ *core.Core, done func(outcome)) {
			needs := op.Run(c, req, func(result Res, err error) { done(outcome{result: result, err: err}) })
			if !needs.None() {
				done(outcome{needs: needs})
			}
		})
		if err != nil || o.needs.None() {
			return o.result, cmp.Or(err, o.err)
		}
		if err := f.fetch(c, o.needs); err != nil {
			return o.result, err
		}
	}
}

func (f *Finder) fetch(c *call.Call, needs call.Needs) error {
	for _, places := range needs.Surveys {
		c.AddSurvey(f.Places.Survey(places...))
	}
	for _, id := range needs.History {
		asOf := f.Loop.Changes()
		parts, err := f.Recall(id)
		if err != nil {
			return err
		}
		c.History = append(c.History, call.Recalled{ID: id, Parts: parts, AsOf: asOf})
	}
	switch {
	case needs.Gate != nil:
		verdict, err := f.RunGate(needs.Gate)
		c.Verdicts = append(c.Verdicts, verdict)
		return err
	case needs.Worktree != "":
		c.Work = new(f.ReadWork(needs.Worktree))
	case needs.Helper != nil:
		c.Check = &call.Check{Refusal: f.CheckHelper(needs.Helper)}
	case needs.Machine != "":
		c.Check = &call.Check{Refusal: f.CheckMachine(needs.Machine)}
	}
	return nil
}

// RecheckBlocking looks for the worktrees of the sessions that callers are blocked on, which releases them if one was removed.
func (f *Finder) RecheckBlocking() {
	if !f.Loop.Blocked() {
		return
	}
	c := f.Call("")
	wanted, err := loop.Query(f.Loop, func(k *core.Core) []directory.Wanted {
		return k.Directory.Worktrees().Unsurveyed(&directory.Look{}, k.Waits.BlockingGroups()...)
	})
	if err == nil && f.fetch(c, call.Needs{Surveys: wanted}) == nil {
		f.Loop.Post(func(k *core.Core) { k.Directory.Worktrees().Update(&c.Look) })
	}
}
