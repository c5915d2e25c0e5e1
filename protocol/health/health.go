// Package health defines the operation with which doctor asks how the broker is.
package health

import (
	"time"

	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

// OpProbe makes a round trip through the store.
const OpProbe protocol.Op[protocol.None, Probe] = "probe"

// Probe is the result of a round trip through the store.
type Probe struct {
	StoreBytes   int64 `json:"store_bytes"`
	HistoryBytes int64 `json:"history_bytes"`
	PendingBytes int64 `json:"pending_bytes"`
	Sessions     int   `json:"sessions"`
	// MaxSessions and MaxPendingBytes are the settings that bound the two above.
	MaxSessions     int   `json:"max_sessions,omitzero"`
	MaxPendingBytes int64 `json:"max_pending_bytes,omitzero"`
	// BadSettings says what is wrong with the settings file as it is now.
	BadSettings   string        `json:"bad_settings,omitzero"`
	Notifications Notifications `json:"notifications,omitzero"`
	// BadNotify is how the last notification failed, if it did.
	BadNotify string `json:"bad_notify,omitzero"`
	// MisplacedGates lists the repo paths of gates that do not exist.
	MisplacedGates []string `json:"misplaced_gates,omitzero"`
	// BadSockets says which containers have no socket, and why.
	BadSockets []string     `json:"bad_sockets,omitzero"`
	Link       linking.Link `json:"link,omitzero"`
	// Damaged lists the folders in which damaged store files are kept.
	Damaged []string `json:"damaged,omitzero"`
	// Replaced says which of the store's files were last removed or replaced under this broker, and when.
	Replaced string `json:"replaced,omitzero"`
	// Contacts has each host that has ever reached the broker from outside a container.
	Contacts []Contact `json:"contacts,omitzero"`
}

// Contact says when a host last ran one of relay's hooks, and when an MCP server that it ran last reported. Zero is never.
type Contact struct {
	Host protocol.Host `json:"host"`
	Hook time.Time     `json:"hook,omitzero"`
	MCP  time.Time     `json:"mcp,omitzero"`
	// Started is when the host's newest process first did either, if that was since the broker started. One-shot runs do not count.
	Started time.Time `json:"started,omitzero"`
}

// Notifications says how the person hears that they are needed. One field is set.
type Notifications struct {
	// Command is set if there is a notify_command.
	Command bool `json:"command,omitzero"`
	// Desktop names the program that shows notifications.
	Desktop string `json:"desktop,omitzero"`
	// WhyNone says why there are none.
	WhyNone string `json:"why_none,omitzero"`
}
