package broker

import (
	"cmp"
	"regexp"
	"time"

	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/broker/internal/store"
	"github.com/relay/relay/protocol"
)

// previewBytes is how much of each text a trace or a preview carries.
const previewBytes = 160

func (r request) log(req protocol.LogRequest) (list protocol.MessageList, err error) {
	q := store.Query{Before: req.Before, After: req.After, Last: req.Last}
	if req.Last < 0 {
		return list, protocol.Errorf(protocol.Usage, "the number of messages cannot be negative")
	}
	if req.Last == 0 {
		q.Before = 1
	}
	if req.Preview {
		q.TextBytes = previewBytes
	}
	if req.Since.Unix() > 0 {
		q.Since = int64(req.Since.Sub(time.Unix(0, 0))) // It saturates, where UnixNano would wrap.
	}
	if req.Grep != "" {
		if q.Grep, err = regexp.Compile(req.Grep); err != nil {
			return list, protocol.Errorf(protocol.Usage, "%v", err).Hintf(`the pattern is a regular expression: put \ before a character such as ( or [`)
		}
	}
	return r.history(req.Session, q)
}

func (r request) trace(req protocol.TraceRequest) (protocol.MessageList, error) {
	root, err := atOnce((*state.State).Root)(r, req.ID)
	if err != nil {
		return protocol.MessageList{}, err
	}
	return r.history("", store.Query{Chain: root, Before: req.Before, TextBytes: previewBytes})
}

// history reads the store off the loop, between learning what the caller may
// see and naming the sessions as the caller would.
func (r request) history(session string, q store.Query) (list protocol.MessageList, err error) {
	scope, err := atOnce((*state.State).Scope)(r, session)
	if err != nil {
		return list, err
	}
	q.Session, q.Allow = cmp.Or(scope.Session, scope.Viewer), scope.Allows
	entries, next, err := r.store.History(q)
	if err != nil {
		return list, r.readError(err)
	}
	return decide(r.engine, r.call, func(s *state.State, done func(protocol.MessageList, error)) {
		done(s.Present(r.call, entries, next))
	})
}
