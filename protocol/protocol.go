// Package protocol defines what passes over relay's socket: the operations,
// their JSON bodies, and the catalogue of errors. docs/protocol.md describes it
// for other languages. Go programs normally use package client.
package protocol

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"

	"github.com/relay/relay/envelope"
)

const (
	// Prefix begins the NATS subject of every operation.
	Prefix = "relay.v1."
	// MaxPayload bounds a request or an answer, in bytes. The longest text fits
	// even if JSON escapes every byte of it.
	MaxPayload = 8 << 20
)

// Op is an operation that takes a Req and answers with a Res.
type Op[Req, Res any] string

// The operations.
const (
	OpInfo     Op[None, Info]                       = "info"
	OpJoin     Op[None, Session]                    = "join"
	OpSessions Op[SessionsRequest, SessionList]     = "sessions"
	OpStatus   Op[StatusRequest, Session]           = "status"
	OpSend     Op[SendRequest, Receipt]             = "send"
	OpAwait    Op[AwaitRequest, envelope.Message]   = "await"
	OpRecv     Op[RecvRequest, Delivery]            = "recv"
	OpAck      Op[AckRequest, None]                 = "ack"
	OpRelease  Op[ReleaseRequest, None]             = "release"
	OpRenew    Op[RenewRequest, Renewal]            = "renew"
	OpAbandon  Op[None, None]                       = "abandon"
	OpCancel   Op[IDRequest, envelope.Message]      = "cancel"
	OpShow     Op[IDRequest, envelope.Message]      = "show"
	OpQueues   Op[QueuesRequest, MessageList]       = "queues"
	OpLog      Op[LogRequest, MessageList]          = "log"
	OpTrace    Op[TraceRequest, MessageList]        = "trace"
	OpWatch    Op[WatchRequest, Change]             = "watch"
	OpRing     Op[NameRequest, RingResult]          = "ring"
	OpResume   Op[NameRequest, Session]             = "resume"
	OpPolicy   Op[PolicyRequest, Session]           = "policy"
	OpApprove  Op[ApproveRequest, envelope.Message] = "approve"
	OpDeny     Op[IDRequest, envelope.Message]      = "deny"
	OpForget   Op[NameRequest, Session]             = "forget"
	OpStop     Op[StopRequest, Info]                = "stop"
)

// None is the body of an operation that needs or returns nothing.
type None struct{}

// Caller says where a request is made. It holds no sender: the broker works
// that out from the connection, and uses these facts only to choose among the
// sessions that the connection may speak for.
type Caller struct {
	// Dir is the caller's working folder, as an absolute path.
	Dir string `json:"dir,omitzero"`
	// Worktree repeats the one in an earlier Response. It keeps a running program
	// in its session when Dir is moved or removed.
	Worktree uint64 `json:"worktree,omitzero,string"`
	// As names a shell's session. Under an agent it is only a label.
	As string `json:"as,omitzero"`
	// Session is the value of RELAY_SESSION.
	Session string `json:"session,omitzero"`
	// Conversation picks among the sessions of a process that hosts several.
	Conversation string `json:"conversation,omitzero"`
	// Subagent is set by a subagent of that conversation, which may not read its mail.
	Subagent bool `json:"subagent,omitzero"`
	// AgentOnly is set by a caller that must not be taken for a shell.
	AgentOnly bool `json:"agent_only,omitzero"`
	// Marker names an agent's variable that is set in the caller's environment.
	Marker string `json:"marker,omitzero"`
}

// Request is the body of a request. The fields of Args stand at its top level.
type Request[T any] struct {
	Caller Caller `json:"caller,omitzero"`
	// Call names this request on its connection, for OpAbandon and OpAwait.
	Call uint64 `json:"call,omitzero"`
	Args T      `json:",embed"`
}

// Response is the body of an answer. It has a result or an error.
type Response[T any] struct {
	Result *T     `json:"result,omitzero"`
	Error  *Error `json:"error,omitzero"`
	// Agent is set when the caller is an agent, so that a model may read the result.
	Agent bool `json:"agent,omitzero"`
	// Worktree identifies the caller's git worktree.
	Worktree uint64 `json:"worktree,omitzero,string"`
}

// Encode returns r as JSON. A path need not be UTF-8, and must not stop an answer.
func (r Response[T]) Encode() ([]byte, error) {
	return json.Marshal(&r, jsontext.AllowInvalidUTF8(true))
}

// Millis is a span of time in milliseconds.
type Millis int64

// MaxMillis is a hundred years, the longest span that a request may name.
const MaxMillis = Millis(100 * 365 * 24 * time.Hour / time.Millisecond)

// ToMillis rounds d up, so that a short span never becomes "no limit".
func ToMillis(d time.Duration) Millis {
	ms := Millis(d / time.Millisecond)
	if d%time.Millisecond > 0 {
		ms++
	}
	return min(ms, MaxMillis)
}

// Duration returns m, bounded by MaxMillis.
func (m Millis) Duration() time.Duration { return time.Duration(min(m, MaxMillis)) * time.Millisecond }

// Info describes the running broker.
type Info struct {
	Version         string    `json:"version"`
	PID             int       `json:"pid"`
	Home            string    `json:"home"`
	Socket          string    `json:"socket"`
	Executable      string    `json:"executable"`
	StartedAt       time.Time `json:"started_at"`
	MaxMessageBytes int       `json:"max_message_bytes"`
	// Boxed is set for a caller in a container, which is told no path.
	Boxed bool `json:"boxed,omitzero"`
	// Settings are those in force. Only the owner gets them.
	Settings []Setting `json:"settings,omitzero"`
	// Limits describes the resource limits and the priority that the broker inherited and that hold it back.
	Limits []string `json:"limits,omitzero"`
}

// Setting is one key of the broker's settings, with its value as text.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// StopRequest stops the broker. Unless Restart is set, waiting clients give up.
type StopRequest struct {
	Restart bool `json:"restart,omitzero"`
	// HandOver has them wait for a broker that something else starts, such as a service manager.
	HandOver bool `json:"hand_over,omitzero"`
}
