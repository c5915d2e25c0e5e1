package hosts

import (
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Conversation is one that a person has opened in a host that can list its conversations.
type Conversation struct {
	// Process runs the conversation, and Inbox is the socket on which that takes a doorbell.
	Process identity.Process
	Inbox   string
	ID, Dir string
	State   protocol.SessionState
	// Abandoned is set while the host keeps the conversation and no terminal shows it.
	Abandoned bool
}

// Open reports whether a person has the conversation open.
func (c Conversation) Open() bool { return !c.Abandoned && c.State != protocol.Offline }

// ConversationListener hears from a host's Follow, one call at a time.
type ConversationListener interface {
	// Listed is called once, first, with all the conversations of a process, oldest first.
	Listed(process identity.Process, all []Conversation)
	// Changed is called when a conversation opens, changes its state, or ends.
	Changed(Conversation)
}
