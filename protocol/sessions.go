package protocol

import (
	"fmt"
	"strings"
	"time"

	"github.com/relay/relay/envelope"
)

// SessionState says whether anyone is behind a session, and what they are doing.
type SessionState string

// The first four states are an agent's, the last two a shell's.
const (
	Idle       SessionState = "idle"
	Busy       SessionState = "busy"
	NeedsInput SessionState = "needs_input"
	Offline    SessionState = "offline"
	Listening  SessionState = "listening"
	Away       SessionState = "away"
)

// Live reports whether someone is there.
func (s SessionState) Live() bool { return s != Offline && s != Away }

// Clash is another worktree, by its folder's name, and the first few of the Count paths on which one would conflict with it.
type Clash struct {
	With  string   `json:"with"`
	Paths []string `json:"paths"`
	Count int      `json:"count"`
}

func (c Clash) String() string {
	text := fmt.Sprintf("conflicts with %s in %s", c.With, strings.Join(c.Paths, ", "))
	if more := c.Count - len(c.Paths); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// Session is a named mailbox as one caller sees it.
type Session struct {
	Name     string        `json:"name"`
	Kind     envelope.Kind `json:"kind"`
	State    SessionState  `json:"state"`
	Repo     string        `json:"repo"`
	Worktree string        `json:"worktree"`
	Branch   string        `json:"branch"`
	Unread   int           `json:"unread"`
	Status   string        `json:"status"`
	// Address reaches this session from where the caller stands.
	Address string `json:"address"`
	// Self marks the caller's own session.
	Self bool `json:"self,omitzero"`
	Host Host `json:"host,omitzero"`
	// Hooks is set when the agent's hooks have reported.
	Hooks bool `json:"hooks,omitzero"`
	// OneShot is set for a run that no person attends. It is never rung.
	OneShot bool `json:"one_shot,omitzero"`
	// Gated is set when the agent's host holds relay's doorbell for approval.
	Gated bool `json:"gated,omitzero"`
	Held  int  `json:"held,omitzero"`
	Depth int  `json:"depth"`
	// Spent is how much of its allowance an agent has used.
	Spent int `json:"spent,omitzero"`
	// Parent started this session as a helper, and Attach is the shell command that shows its terminal.
	Parent string `json:"parent,omitzero"`
	Attach string `json:"attach,omitzero"`
	// Socket is the path of a container's socket. Only the owner is told.
	Socket string `json:"socket,omitzero"`
	// Machine is set for a session on another machine, and Stale if that machine has not been heard from since ActiveAt.
	Machine string `json:"machine,omitzero"`
	Stale   bool   `json:"stale,omitzero"`
	// WaitingOn lists the sessions that this one is blocked on.
	WaitingOn []string  `json:"waiting_on,omitzero"`
	Inbound   Inbound   `json:"inbound"`
	Reach     Reach     `json:"reach"`
	ActiveAt  time.Time `json:"active_at,omitzero"`
	// Conflicts are those that its worktree had with others when the broker last looked.
	Conflicts []Clash `json:"conflicts,omitzero"`
	// Since is when an agent entered its State.
	Since time.Time `json:"since,omitzero"`

	// Only the owner is told the rest, and only in the list of sessions.

	// Needs is what an agent that needs input waits for, and LastWords the start of an idle agent's last reply.
	// The broker stores neither, so both are empty after a restart.
	Needs     string `json:"needs,omitzero"`
	LastWords string `json:"last_words,omitzero"`
	// PID is a process in a running agent's terminal, if relay knows of one.
	PID int `json:"pid,omitzero"`
}

// SessionsRequest lists sessions.
type SessionsRequest struct {
	// Peers keeps only the other live sessions of the caller's repository.
	Peers bool `json:"peers,omitzero"`
	// After continues a list from its Next.
	After uint64 `json:"after,omitzero"`
	// Nearest asks for one page of at most that many: the caller, then live sessions before others, and its repository's before the rest.
	Nearest int `json:"nearest,omitzero"`
}

// SessionList is a page of sessions. Next is zero on the last page.
type SessionList struct {
	Sessions []Session `json:"sessions"`
	Next     uint64    `json:"next,omitzero"`
	// More counts those that Nearest has left out.
	More int `json:"more,omitzero"`
	// Linked says that the operation machines has more.
	Linked bool `json:"linked,omitzero"`
}

// StatusRequest sets the caller's status line. Empty text clears it.
type StatusRequest struct {
	Text string `json:"text"`
}

// MaxStatusBytes bounds a status line.
const MaxStatusBytes = 512

// NameRequest names a session by its address.
type NameRequest struct {
	Name string `json:"name"`
}

// Inbound is what happens to mail for a session.
type Inbound string

// Held mail waits, unseen, for the owner's approval.
const (
	InboundAccept Inbound = "accept"
	InboundHold   Inbound = "hold"
	InboundRefuse Inbound = "refuse"
)

// Valid reports whether i is one of the three choices.
func (i Inbound) Valid() bool { return i == InboundAccept || i == InboundHold || i == InboundRefuse }

// Reach is whom a session may list and message.
type Reach string

// ReachSelf leaves a session its own status and inbox, and ReachOff nothing.
const (
	ReachOff  Reach = "off"
	ReachSelf Reach = "self"
	ReachRepo Reach = "repo"
	ReachAll  Reach = "all"
)

// Valid reports whether r is one of the four choices.
func (r Reach) Valid() bool {
	return r == ReachOff || r == ReachSelf || r == ReachRepo || r == ReachAll
}

// PolicyDefault, as an Inbound or a Reach, returns to the broker's setting.
const PolicyDefault = "default"

// PolicyRequest sets the policy of a session, or with no name the caller's.
// An empty field stays as it is.
type PolicyRequest struct {
	Name    string  `json:"name,omitzero"`
	Inbound Inbound `json:"inbound,omitzero"`
	Reach   Reach   `json:"reach,omitzero"`
}

// Activity returns the status line, after relay's own notes on the session. It is not yet escaped.
func (s Session) Activity() string {
	var notes []string
	if s.Stale {
		notes = append(notes, "stale, as of "+envelope.Ago(time.Since(s.ActiveAt)))
	}
	if s.Parent != "" {
		notes = append(notes, "helper of "+s.Parent)
	}
	if len(s.WaitingOn) > 0 {
		notes = append(notes, "waiting on "+strings.Join(s.WaitingOn, ", "))
	}
	for _, clash := range s.Conflicts {
		notes = append(notes, clash.String())
	}
	if len(notes) == 0 {
		return s.Status
	}
	return strings.TrimSpace("(" + strings.Join(notes, "; ") + ") " + s.Status)
}

// Detail returns Activity, with what the agent needs or last said. It is not yet escaped.
func (s Session) Detail() string {
	var parts []string
	if s.Needs != "" {
		parts = append(parts, "needs "+s.Needs)
	}
	if activity := s.Activity(); activity != "" {
		parts = append(parts, activity)
	}
	if s.LastWords != "" {
		parts = append(parts, "said: "+s.LastWords)
	}
	return strings.Join(parts, "; ")
}

// Gone reports whether nobody is behind the session and no mail waits for it, so that a list can leave it out.
// A script that waits for an answer is not gone.
func (s Session) Gone() bool { return !s.State.Live() && s.Unread+s.Held == 0 && len(s.WaitingOn) == 0 }
