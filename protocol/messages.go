package protocol

import (
	"fmt"
	"strings"
	"time"

	"github.com/relay/relay/envelope"
)

// IfPending is what a send does when the pair's last message is still unread.
type IfPending string

// The choices. The zero value is Fail.
const (
	Fail    IfPending = "fail"
	Wait    IfPending = "wait"
	Append  IfPending = "append"
	Replace IfPending = "replace"
)

// Valid reports whether p is one of the choices.
func (p IfPending) Valid() bool {
	return p == "" || p == Fail || p == Wait || p == Append || p == Replace
}

// Until is what a sender stays for after its receipt.
type Until string

// The things to stay for.
const (
	UntilRead     Until = "read"
	UntilAnswered Until = "answered"
)

// MaxKeyBytes bounds a retry key.
const MaxKeyBytes = 128

// SendRequest sends a message, or with ReplyTo answers one.
type SendRequest struct {
	To        string      `json:"to,omitzero"`
	ReplyTo   envelope.ID `json:"reply_to,omitzero"`
	Text      string      `json:"text"`
	IfPending IfPending   `json:"if_pending,omitzero"`
	// Ask makes the message a question.
	Ask bool `json:"ask,omitzero"`
	// Quiet has the message wake nobody, and wait for its reader's next read. An answer wakes its asker all the same.
	Quiet bool `json:"quiet,omitzero"`
	// Until counts the sender as waiting from the moment of acceptance. An
	// OpAwait with the same Call collects the outcome.
	Until Until `json:"until,omitzero"`
	// Timeout bounds the wait for the pair's slot. Zero is no limit.
	Timeout  Millis `json:"timeout_ms,omitzero"`
	TTL      Millis `json:"ttl_ms,omitzero"`
	Key      string `json:"key,omitzero"`
	NewChain bool   `json:"new_chain,omitzero"`
	// Renew is as in a RecvRequest, for the lease on an answer.
	Renew bool `json:"renew,omitzero"`
	// Yield accepts the message without Until where waiting would be a deadlock.
	Yield bool `json:"yield,omitzero"`
	// Typed says that the person typed this. It is sent from user only if the broker finds the same.
	Typed bool `json:"typed,omitzero"`
}

// Outlook is what will happen to a message that was just accepted.
type Outlook string

// The outlooks.
const (
	OutlookReading  Outlook = "reading"
	OutlookWaking   Outlook = "waking"
	OutlookGated    Outlook = "gated"
	OutlookNextTurn Outlook = "next_turn"
	OutlookNobody   Outlook = "nobody_there"
	OutlookFar      Outlook = "far"
	OutlookHeld     Outlook = "held"
	OutlookInbox    Outlook = "inbox"
	OutlookQuiet    Outlook = "quiet"
)

// Receipt says that a message is on disk. On the socket it has no text.
type Receipt struct {
	envelope.Message
	ToState SessionState `json:"to_state"`
	Outlook Outlook      `json:"outlook"`
	// Note is the outlook in words.
	Note string `json:"note"`
	// Appended is set when the text joined an unread message.
	Appended bool `json:"appended,omitzero"`
	// Replaces is the unread message that this one took the place of.
	Replaces envelope.ID `json:"replaces,omitzero"`
	// Yielded is set if the sender is not counted as waiting, because of Yield.
	Yielded bool `json:"yielded,omitzero"`
	// UnreadFrom counts the recipient's messages that the sender has not read.
	UnreadFrom int `json:"unread_from,omitzero"`
}

// Summary returns the receipt in words.
func (r Receipt) Summary() string { return r.SummaryFor(envelope.Person) }

// SummaryFor is Summary for an audience. It is not yet escaped.
func (r Receipt) SummaryFor(a envelope.Audience) string {
	var details []string
	if hop := a.Hop(r.Message); hop != "" {
		details = append(details, hop)
	}
	switch {
	case r.Appended:
		details = append(details, "added to your unread message")
	case r.Replaces != 0:
		details = append(details, "in place of "+r.Replaces.String())
	}
	summary := fmt.Sprintf("%s to %s is %s", r.ID, r.To, r.State)
	if details != nil {
		summary += " (" + strings.Join(details, ", ") + ")"
	}
	return summary + ": " + r.Note
}

// AwaitRequest waits for what becomes of a message that the caller sent. The
// result is that message once read, without its text, or else the answer to it.
// An answer that is still queued is leased, and has to be acknowledged.
type AwaitRequest struct {
	ID      envelope.ID `json:"id"`
	Until   Until       `json:"until"`
	Timeout Millis      `json:"timeout_ms,omitzero"`
	// Appends is as in the receipt. It picks the part of a joined message that the caller sent.
	Appends int `json:"appends,omitzero"`
	// Renew is as in a RecvRequest.
	Renew bool `json:"renew,omitzero"`
}

// RecvRequest takes a lease on unread messages, oldest first.
type RecvRequest struct {
	// Ack is acknowledged first, which saves a steady reader a round trip.
	Ack  []Mark `json:"ack,omitzero"`
	Wait bool   `json:"wait,omitzero"`
	// Timeout bounds the wait. Zero is no limit.
	Timeout Millis `json:"timeout_ms,omitzero"`
	// SkipQuiet leaves quiet mail until there is other mail to take with it.
	SkipQuiet bool `json:"skip_quiet,omitzero"`
	// Peek takes no lease.
	Peek bool `json:"peek,omitzero"`
	// Renew undertakes to renew the leases with OpRenew. They then lapse after LeaseLife without that.
	Renew bool `json:"renew,omitzero"`
	// OneJob takes only the start of a joined message that has questions: one question, or the texts before the next.
	OneJob bool `json:"one_job,omitzero"`
	// Patient passes over a message until the pause after its last failed try is over.
	Patient bool `json:"patient,omitzero"`
	// After skips messages up to this one, to page through a peek.
	After envelope.ID `json:"after,omitzero"`
	// Limit bounds the number of messages.
	Limit int `json:"limit,omitzero"`
	// MaxBytes bounds the delivery, counting HeaderBytes for each message on
	// top of its text. The first message always comes whole.
	MaxBytes int `json:"max_bytes,omitzero"`
}

// HeaderBytes is the room that a delivery allows for each message's frame.
const HeaderBytes = 400

// Delivery is what a reader is handed.
type Delivery struct {
	Messages []envelope.Message `json:"messages"`
	// More counts the unread messages that were left behind.
	More int `json:"more,omitzero"`
	// Recent, in an agent's empty delivery, is what it was handed last, without the texts.
	Recent []envelope.Message `json:"recent,omitzero"`
}

// Mark names a message as its reader saw it. If text has joined the message
// since, acknowledging the mark does nothing, and the whole comes again.
type Mark struct {
	ID      envelope.ID `json:"id"`
	Appends int         `json:"appends,omitzero"`
}

// MarkOf returns the mark of m.
func MarkOf(m envelope.Message) Mark { return Mark{ID: m.ID, Appends: m.Appends} }

// AckRequest says that the reader wrote these messages out.
type AckRequest struct {
	Ack []Mark `json:"ack"`
}

// LeaseLife is how long a lease lasts without the renewal that its reader undertook.
const LeaseLife = 10 * time.Second

// RenewRequest says that the caller is still reading these messages.
type RenewRequest struct {
	Marks []Mark `json:"marks"`
}

// Renewal lists the messages that are no longer the caller's to read.
type Renewal struct {
	Lost []envelope.ID `json:"lost"`
}

// MaxTries is how many readers may fail before a message ends as failed.
const MaxTries = 5

// ReleaseRequest ends leases, and puts their messages on offer again.
type ReleaseRequest struct {
	IDs []envelope.ID `json:"ids"`
	// Failed counts a try against each message, and delays its next offer to a patient reader.
	Failed bool `json:"failed,omitzero"`
	// Final, with Failed, ends each message as failed at once.
	Final bool `json:"final,omitzero"`
}

// IDRequest names a message.
type IDRequest struct {
	ID envelope.ID `json:"id"`
}

// ApproveRequest lets a held or a stopped message through. With Bytes it does so only if
// the text still has the length that the owner saw.
type ApproveRequest struct {
	ID    envelope.ID `json:"id"`
	Bytes int         `json:"bytes,omitzero"`
}

// QueuesRequest lists pending messages, with the start of each text.
type QueuesRequest struct {
	// Name keeps only the mail for one session.
	Name  string      `json:"name,omitzero"`
	After envelope.ID `json:"after,omitzero"`
}

// LogRequest reads history. The filters combine.
type LogRequest struct {
	// Last asks for that many messages, the newest that match.
	Last int `json:"last"`
	// Before and After bound the ids, and exclude themselves.
	Before envelope.ID `json:"before,omitzero"`
	After  envelope.ID `json:"after,omitzero"`
	// Session keeps the messages from or to this address.
	Session string    `json:"session,omitzero"`
	Since   time.Time `json:"since,omitzero"`
	// Grep is a regular expression that the text must match.
	Grep string `json:"grep,omitzero"`
	// Preview keeps only the start of each text.
	Preview bool `json:"preview,omitzero"`
}

// TraceRequest reads the chain that a message is in, with the start of each text.
type TraceRequest struct {
	ID     envelope.ID `json:"id"`
	Before envelope.ID `json:"before,omitzero"`
}

// MessageList is a page of messages, oldest first. Unless Next is zero there
// are more: pass it as After to OpQueues, and as Before to OpLog and OpTrace.
type MessageList struct {
	Messages []envelope.Message `json:"messages"`
	Next     envelope.ID        `json:"next,omitzero"`
	// Linked says that OpMachines has more queues.
	Linked bool `json:"linked,omitzero"`
}

// WatchRequest waits until anything differs from the Change with this Version.
// The zero request is answered at once.
type WatchRequest struct {
	Version Version `json:"version,omitzero"`
}

// Version is a moment in the life of one run of the broker.
type Version struct {
	Run      int64  `json:"run"`
	Sessions uint64 `json:"sessions"`
	Messages uint64 `json:"messages"`
}

// Change says that sessions or messages changed.
type Change struct {
	Version Version `json:"version"`
	// Latest is the newest message's id.
	Latest envelope.ID `json:"latest,omitzero"`
	// Appended lists the messages that text has joined since the given version.
	Appended []envelope.ID `json:"appended,omitzero"`
}
