// Package wire turns a request on the socket into a call of a typed handler, and its result into the answer.
package wire

import (
	"encoding/json/v2"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/loop"
	"github.com/relay/relay/internal/hint"
	"github.com/relay/relay/protocol"
)

// Router has the handler of each operation.
type Router struct {
	Pool *Pool
	// Begin finds out where a caller stands, or refuses it.
	Begin func(*call.Call) error
	Log   zerolog.Logger

	// routes return the answer to a request, or nil if there is to be none.
	routes map[string]func(*call.Conn, []byte) []byte
}

// Route sets the handler of an operation. It runs on the request's own goroutine.
func Route[Req, Res any](r *Router, op protocol.Op[Req, Res], serve func(*call.Call, Req) (Res, error)) {
	if r.routes == nil {
		r.routes = map[string]func(*call.Conn, []byte) []byte{}
	}
	r.routes[string(op)] = func(conn *call.Conn, body []byte) []byte {
		req, err := decode[Req](body)
		if err != nil {
			return refusal(conn, err)
		}
		c := &call.Call{Conn: conn, Token: req.Call, Caller: req.Caller}
		if err := r.begin(c); err != nil {
			return refusal(conn, err)
		}
		result, err := serve(c, req.Args)
		if err != nil {
			return refusal(conn, err)
		}
		response := protocol.Response[Res]{Result: &result, Agent: c.Agent}
		if c.Place.Repo != 0 {
			response.Worktree = c.Place.ID
		}
		answer, err := response.Encode()
		if err != nil || len(answer) > protocol.MaxPayload {
			return refusal(conn, protocol.Errorf(protocol.Internal, "the answer of %d bytes cannot be sent: %v", len(answer), err))
		}
		return answer
	}
}

// Operations returns the names of the operations.
func (r *Router) Operations() []string { return slices.Sorted(maps.Keys(r.routes)) }

func (r *Router) begin(c *call.Call) error {
	const longest = 4096
	if c.Conn.Fixed != 0 {
		c.Caller = protocol.Caller{As: c.As, Subagent: c.Subagent} // A container's paths and ids mean nothing here.
	}
	if c.Dir != "" && !filepath.IsAbs(c.Dir) || len(c.Dir)+len(c.Conversation)+len(c.Marker) > longest {
		return protocol.Errorf(protocol.Usage, "the caller's dir must be an absolute path, and its fields have at most %d bytes", longest)
	}
	return r.Begin(c)
}

// decode is strict: a lenient reader would mend invalid UTF-8 in silence, and
// would let a script believe that a field such as "from" had an effect.
func decode[T any](body []byte) (req protocol.Request[T], err error) {
	if len(body) == 0 {
		return req, nil
	}
	err = json.Unmarshal(body, &req, json.RejectUnknownMembers(true))
	if err == nil {
		return req, nil
	}
	if unknown, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		return req, unrecognized("the request has an unknown field %q", unknown.JSONPointer.LastToken())
	}
	if text := err.Error(); strings.Contains(text, "invalid UTF-8") || strings.Contains(text, "surrogate") {
		return req, protocol.Errorf(protocol.NotText, "the request is not valid UTF-8").Hintf("relay carries text only")
	}
	return req, protocol.Errorf(protocol.Usage, "the request is not valid: %.300s", err).Hintf("the body is one JSON object; see docs/protocol.md")
}

func unrecognized(format, name string) *protocol.Error {
	e := protocol.Errorf(protocol.Usage, format, name).Hintf("docs/protocol.md lists what there is; after an upgrade, run: relayctl restart")
	e.Unrecognized = true
	return e
}

// refusal returns the answer for an error. A broker that is stopping gives none, so that the client tries the next.
func refusal(conn *call.Conn, err error) []byte {
	if errors.Is(err, loop.ErrHalted) {
		return nil
	}
	e := hint.Fill(protocol.AsError(err))
	if conn.Fixed != 0 && e.Code.Class() == protocol.ClassFailure { // Its words name the broker's files.
		e = protocol.Errorf(e.Code, "the broker outside this container is out of order").Hintf("its owner can run: relayctl doctor")
	}
	body, _ := protocol.Response[protocol.None]{Error: e}.Encode() // An Error always encodes.
	return body
}
