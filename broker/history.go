package broker

import (
	"cmp"
	"regexp"
	"time"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/facts"
	"github.com/relay/relay/broker/internal/mail/inspect"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/store"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// historyHandlers read the store off the loop, between learning what the caller may see and naming the sessions as the caller would.
type historyHandlers struct {
	facts *facts.Finder
	ops   *core.Ops
	read  func(store.Query) ([]record.Message, envelope.ID, error)
}

func (h historyHandlers) log(c *call.Call, req protocol.LogRequest) (none protocol.MessageList, err error) {
	q := store.Query{Before: req.Before, After: req.After, Last: req.Last}
	if req.Last < 0 {
		return none, protocol.Errorf(protocol.Usage, "the number of messages cannot be negative")
	}
	if req.Last == 0 {
		q.Before = 1
	}
	if req.Preview {
		q.TextBytes = inspect.PreviewBytes
	}
	if req.Since.Unix() > 0 {
		q.Since = int64(req.Since.Sub(time.Unix(0, 0))) // It saturates, where UnixNano would wrap.
	}
	if req.Grep != "" {
		if q.Grep, err = regexp.Compile(req.Grep); err != nil {
			return none, protocol.Errorf(protocol.Usage, "%v", err).Hintf(`the pattern is a regular expression: put \ before a character such as ( or [`)
		}
	}
	return h.list(c, req.Session, q)
}

func (h historyHandlers) trace(c *call.Call, req protocol.TraceRequest) (protocol.MessageList, error) {
	root, err := facts.Decide(h.facts, h.ops.Root, c, req.ID)
	if err != nil {
		return protocol.MessageList{}, err
	}
	return h.list(c, "", store.Query{Chain: root, Before: req.Before, TextBytes: inspect.PreviewBytes})
}

func (h historyHandlers) list(c *call.Call, session string, q store.Query) (none protocol.MessageList, err error) {
	scope, err := facts.Decide(h.facts, h.ops.Scope, c, session)
	if err != nil {
		return none, err
	}
	q.Session, q.Allow = cmp.Or(scope.Session, scope.Viewer), scope.Allows
	messages, next, err := h.read(q)
	if err != nil {
		return none, err
	}
	return facts.Decide(h.facts, h.ops.Present, c, inspect.Page{Messages: messages, Next: next, Preview: q.TextBytes > 0, Since: q.Since})
}
