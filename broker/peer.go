package broker

import (
	"errors"
	"io"
	"net"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/relay/relay/broker/internal/launch"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// A peer is a client's connection. Each of its requests has a goroutine, which
// does the slow work before and after the loop decides.
type peer struct {
	*engine
	pid  int
	conn state.Conn
	// known is done once conn has its ancestry.
	known sync.WaitGroup
	// open counts the requests that are, of which there may be most. A box has one count for all its connections.
	open   *atomic.Int32
	most   int32
	box    *box
	unhook func() bool
}

// meet returns the peer of a new connection, or turns another user's away.
func (e *engine) meet(conn *net.UnixConn) *peer {
	who, err := identity.PeerOf(conn)
	if err != nil || !who.SameUser() {
		e.Log.Warn().Err(err).Int("uid", who.UID).Msg("refused a connection from another user")
		turnAway(conn, "Authorization Violation")
		return nil
	}
	if !e.crowd.enter(who.PID, maxConnections) {
		turnAway(conn, "Maximum Connections Exceeded")
		return nil
	}
	p := &peer{engine: e, pid: who.PID, open: new(atomic.Int32), most: state.MaxWaits}
	// The ancestors are read while the client is still shaking hands.
	p.known.Add(1)
	e.crew.run(func() {
		p.conn.Ancestry = identity.Ancestry(who.PID)
		p.known.Done()
	})
	return p
}

// turnAway gives a reason in NATS's words, and stays until the client has heard it and hung up.
func turnAway(conn net.Conn, reason string) {
	_ = conn.SetDeadline(time.Now().Add(50 * time.Millisecond))
	_, _ = conn.Write([]byte("INFO {}\r\n-ERR '" + reason + "'\r\n"))
	_, _ = io.CopyN(io.Discard, conn, 4096)
	_ = conn.Close()
}

// Close implements bus.Handler.
func (p *peer) Close() {
	if p.box != nil {
		p.unhook()
	}
	p.crowd.leave(p.pid)
	p.loop.post(func(s *state.State) { s.Disconnect(&p.conn) })
}

// Request implements bus.Handler.
func (p *peer) Request(subject string, body []byte, answer func([]byte)) {
	op, current := strings.CutPrefix(subject, protocol.Prefix)
	handle := operations[op]
	if p.box != nil {
		p.box.budget.ReserveN(time.Now(), boxCost)
	}
	switch {
	case !current && strings.HasPrefix(subject, "relay.v"):
		answer(refusal(protocol.Errorf(protocol.VersionMismatch, "this broker (relay %s) speaks %s* only", p.info.Version, protocol.Prefix).
			Hintf("run: relayctl restart")))
	case handle == nil:
		answer(refusal(unrecognized("there is no operation %q", op)))
	case p.open.Load() >= p.most && op != string(protocol.OpAbandon):
		answer(refusal(protocol.Errorf(protocol.Limit, "this caller already has %d requests open", p.most).Hintf("wait for some to end")))
	default:
		p.open.Add(1)
		p.crew.run(func() {
			reply := p.guard(handle, body)
			p.open.Add(-1)
			if reply != nil {
				answer(reply)
			}
		})
	}
}

func (p *peer) guard(handle handler, body []byte) (reply []byte) {
	defer func() {
		if r := recover(); r != nil {
			p.Log.Error().Bytes("stack", debug.Stack()).Msgf("panic: %v", r)
			reply = refusal(protocol.Errorf(protocol.Internal, "the broker hit a bug").Hintf("relay.log in its home has the details"))
		}
	}()
	return handle(p, body)
}

func unrecognized(format, name string) *protocol.Error {
	e := protocol.Errorf(protocol.Usage, format, name).Hintf("docs/protocol.md lists what there is; after an upgrade, run: relayctl restart")
	e.Unrecognized = true
	return e
}

func refusal(e *protocol.Error) []byte {
	body, _ := protocol.Response[protocol.None]{Error: e}.Encode() // An Error always encodes.
	return body
}

// A handler returns the answer to a request, or nil if there is to be none.
type handler func(p *peer, body []byte) []byte

// A request is a call on its way through the broker.
type request struct {
	*peer
	call *state.Call
}

func route[Req, Res any](table map[string]handler, op protocol.Op[Req, Res], serve func(request, Req) (Res, error)) {
	table[string(op)] = func(p *peer, body []byte) []byte {
		var response protocol.Response[Res]
		req, err := decode[Req](body)
		if err == nil {
			var r request
			if r, err = p.begin(req.Caller, req.Call); err == nil {
				var result Res
				result, err = serve(r, req.Args)
				response.Result, response.Agent = &result, err == nil && r.call.Agent
				if r.call.Place.Repo != 0 {
					response.Worktree = r.call.Place.ID
				}
			}
		}
		if errors.Is(err, errHalted) {
			return nil
		}
		if err != nil && p.box != nil {
			err = withoutPaths(protocol.AsError(err))
		}
		if err != nil {
			return refusal(protocol.AsError(err))
		}
		reply, err := response.Encode()
		if err != nil || len(reply) > protocol.MaxPayload {
			return refusal(protocol.Errorf(protocol.Internal, "the answer of %d bytes cannot be sent: %v", len(reply), err))
		}
		return reply
	}
}

// decode is strict: a lenient reader would mend invalid UTF-8 in silence, and
// would let a script believe that a field such as "from" had an effect.
func decode[T any](body []byte) (req protocol.Request[T], err error) {
	if len(body) == 0 {
		return req, nil
	}
	if err = json.Unmarshal(body, &req, json.RejectUnknownMembers(true)); err == nil {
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

// begin finds out where the caller stands.
func (p *peer) begin(caller protocol.Caller, token uint64) (request, error) {
	const longest = 4096
	if p.box != nil {
		caller = protocol.Caller{As: caller.As, Subagent: caller.Subagent} // Its paths and ids are its own, and mean nothing here.
	}
	if caller.Dir != "" && !filepath.IsAbs(caller.Dir) || len(caller.Dir)+len(caller.Conversation)+len(caller.Marker) > longest {
		return request{}, protocol.Errorf(protocol.Usage, "the caller's dir must be an absolute path, and its fields have at most %d bytes", longest)
	}
	c := &state.Call{Conn: &p.conn, Token: token, Caller: caller}
	p.place(c)
	p.known.Wait()
	return request{p, c}, p.hostwatch.RefuseAbandoned(p.conn.Ancestry, c.Conversation)
}

// place gives c its place, its serial and its first survey, in that order.
func (e *engine) place(c *state.Call) {
	if c.Dir != "" {
		c.Place, _ = e.atlas.Locate(c.Dir) // A folder that is gone is no place, which a named caller does not need.
	}
	if c.Worktree != 0 && c.Worktree != c.Place.ID {
		e.placeAsBefore(c)
	}
	c.Serial = e.calls.Add(1)
	if c.Place.ID != 0 {
		c.Surveys = append(c.Surveys, state.Survey{Survey: e.atlas.Survey(c.Place)})
	}
}

// placeAsBefore finds the worktree that a running program began in. If that is
// gone, the program must not become the shell of whatever is at its path now.
func (e *engine) placeAsBefore(c *state.Call) {
	known, _ := query(e.loop, func(s *state.State) identity.Place { return s.PlaceOf(c.Worktree) })
	if known.ID == 0 {
		return
	}
	c.Place = identity.Place{}
	for _, p := range e.atlas.Survey(known).Worktrees {
		if p.ID == known.ID {
			c.Place = p
		}
	}
}

// decide has the loop decide a call, and fetches whatever facts it asks for.
func decide[T any](e *engine, c *state.Call, job func(s *state.State, done func(T, error))) (T, error) {
	const most = 10000
	for range most {
		result, err := submit(e.loop, job)
		need, ok := errors.AsType[*state.Need](err)
		if !ok {
			return result, err
		}
		if err := e.supply(c, need); err != nil {
			return result, err
		}
	}
	var none T
	return none, protocol.Errorf(protocol.Internal, "the request could not be decided")
}

func (e *engine) supply(c *state.Call, need *state.Need) error {
	switch {
	case need.Gate != nil:
		if c.Verdict = new(e.judge(need.Gate)); e.running.Err() != nil {
			return errHalted
		}
		return nil
	case need.Helper != nil:
		c.Checked = true
		return launch.Check(e.running, need.Helper)
	case need.Machine != "":
		c.Checked, c.Absent = true, e.link.CheckMachine(need.Machine)
		return nil
	case need.Message == 0:
		fresh := state.Survey{Survey: e.atlas.Survey(need.Survey...), Thorough: true}
		for i, old := range c.Surveys {
			if old.Group == fresh.Group {
				c.Surveys[i] = fresh
				return nil
			}
		}
		c.Surveys = append(c.Surveys, fresh)
		return nil
	}
	asOf := e.loop.stored.Load()
	entry, err := e.store.Message(need.Message)
	c.Recalled = append(c.Recalled, state.Recalled{Entry: entry, Wanted: need.Message, AsOf: asOf})
	return e.readError(err)
}

// readError gives an error from reading the store its code.
func (e *engine) readError(err error) error {
	switch {
	case err == nil:
		return nil
	case e.running.Err() != nil:
		return errHalted
	case e.failed.Err() != nil:
		return e.storageError()
	}
	return protocol.Errorf(protocol.Storage, "the store cannot be read: %v", err).Hintf("run: relayctl doctor")
}
