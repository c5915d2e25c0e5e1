// Package linking defines the operations for a broker that is linked to others through a hub.
package linking

import (
	"fmt"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// The operations for a broker that is linked to others through a hub.
const (
	OpLink     protocol.Op[Request, Link]                = "link"
	OpMachines protocol.Op[MachinesRequest, MachineList] = "machines"
)

// Hub says how to reach a NATS server or cluster. Its files are absolute paths.
type Hub struct {
	// URL may list several servers, with commas, and may hold a user and password, or a token.
	URL   string `json:"url,omitzero"`
	Creds string `json:"creds,omitzero"`
	NKey  string `json:"nkey,omitzero"`
	CA    string `json:"ca,omitzero"`
	Cert  string `json:"cert,omitzero"`
	Key   string `json:"key,omitzero"`
}

// Request joins the broker to a hub, or with Remove undoes that. The zero request only asks.
type Request struct {
	Hub     Hub    `json:"hub,omitzero"`
	Machine string `json:"machine,omitzero"`
	Remove  bool   `json:"remove,omitzero"`
	// Setup only makes the hub's streams, which takes rights that a machine need not have.
	Setup bool `json:"setup,omitzero"`
}

// Link is the state of a broker's link. Machine is empty if there is none.
type Link struct {
	Machine string `json:"machine"`
	// URL is without its password.
	URL       string `json:"url"`
	Connected bool   `json:"connected"`
	// Trouble says why it is not connected, or does not work.
	Trouble string `json:"trouble,omitzero"`
	// Unsent counts the messages and receipts that the hub does not have yet.
	Unsent int `json:"unsent"`
}

// MachinesRequest lists the other machines, in order of name.
type MachinesRequest struct {
	// After continues a list from its Next.
	After string `json:"after,omitzero"`
}

// MachineList is a page of machines. Next is empty on the last page.
type MachineList struct {
	Machines []Machine `json:"machines"`
	Next     string    `json:"next,omitzero"`
	// HubDown says that the list is the last that this broker has seen, if any.
	HubDown bool `json:"hub_down,omitzero"`
}

// Machine is what another broker last told the hub.
type Machine struct {
	Name   string    `json:"name"`
	SeenAt time.Time `json:"seen_at"`
	// Stale is set if that broker, or the hub, has not been heard from lately.
	Stale    bool               `json:"stale,omitzero"`
	Sessions []protocol.Session `json:"sessions"`
	// Queues is its sessions' unread mail, without the texts. Only the owner gets it.
	Queues []envelope.Message `json:"queues"`
}

// Summary returns the link's state in words.
func (l Link) Summary() string {
	text := "linked to " + l.URL + " as " + l.Machine
	if l.Machine == "" {
		text = "not linked"
	}
	if l.Trouble != "" {
		text += ", but: " + l.Trouble
	}
	if l.Unsent > 0 {
		text += fmt.Sprintf("; messages and receipts that wait for the hub: %d", l.Unsent)
	}
	return text
}
