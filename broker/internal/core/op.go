package core

import (
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/envelope"
)

// Op is an operation that the core decides.
type Op[Req, Res any] struct {
	callers *call.Callers
	// needs list the facts from outside that the decision takes, each relying on those before it.
	needs  []func(*call.Call, Req) call.Needs
	decide func(*call.Call, Req, func(Res, error))
}

// Run decides a call, within a Step, and has done called now or later. If the call lacks
// facts, nothing is decided and they are returned: fetch them, and call Run again.
func (op Op[Req, Res]) Run(c *call.Call, req Req, done func(Res, error)) call.Needs {
	if needs := op.callers.Needs(c); !needs.None() {
		return needs
	}
	for _, lacks := range op.needs {
		if needs := lacks(c, req); !needs.None() {
			return needs
		}
	}
	op.decide(c, req, done)
	return call.Needs{}
}

// Unless returns op with a last check, which runs in the step that would decide the call.
func (op Op[Req, Res]) Unless(refusal func(*call.Call) error) Op[Req, Res] {
	decide := op.decide
	op.decide = func(c *call.Call, req Req, done func(Res, error)) {
		if err := refusal(c); err != nil {
			var none Res
			done(none, err)
			return
		}
		decide(c, req, done)
	}
	return op
}

// waiting returns an operation that may be answered in a later step.
func waiting[Req, Res any](c *Core, decide func(*call.Call, Req, func(Res, error)), needs ...func(*call.Call, Req) call.Needs) Op[Req, Res] {
	return Op[Req, Res]{c.Callers, needs, decide}
}

// instant returns an operation that is answered in the step that decides it.
func instant[Req, Res any](c *Core, decide func(*call.Call, Req) (Res, error), needs ...func(*call.Call, Req) call.Needs) Op[Req, Res] {
	return waiting(c, func(cl *call.Call, req Req, done func(Res, error)) { done(decide(cl, req)) }, needs...)
}

// address returns the needs of a request that names a session.
func address[Req any](c *Core, of func(Req) string) func(*call.Call, Req) call.Needs {
	return func(cl *call.Call, req Req) call.Needs { return c.Callers.AddressNeeds(cl, of(req)) }
}

// message returns the needs of a request that names a message.
func message[Req any](c *Core, of func(Req) envelope.ID) func(*call.Call, Req) call.Needs {
	return func(cl *call.Call, req Req) call.Needs { return c.inspector.Needs(cl, of(req)) }
}

// everyWorktree returns the needs of a list that is to be up to date, if it is one of those that are wanted.
func everyWorktree[Req any](c *Core, wanted func(Req) bool) func(*call.Call, Req) call.Needs {
	return func(cl *call.Call, req Req) call.Needs {
		if !wanted(req) {
			return call.Needs{}
		}
		return call.Needs{Surveys: c.Directory.Worktrees().AllUnsurveyed(&cl.Look)}
	}
}
