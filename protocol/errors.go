package protocol

import (
	"errors"
	"fmt"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol/advice"
)

// Code is an entry in relay's one catalogue of errors. Codes are errors
// themselves, so errors.Is(err, protocol.InFlight) works.
type Code string

func (c Code) Error() string { return string(c) }

// Failures.
const (
	Storage  Code = "storage"
	Internal Code = "internal"
)

// Bad usage or input.
const (
	Usage          Code = "usage"
	BadName        Code = "bad_name"
	UnknownSession Code = "unknown_session"
	Ambiguous      Code = "ambiguous"
	UnknownMessage Code = "unknown_message"
	UnknownTask    Code = "unknown_task"
	NotText        Code = "not_text"
	Empty          Code = "empty"
	TooLarge       Code = "too_large"
)

// Refusals by a rule.
const (
	InFlight       Code = "in_flight"
	HopLimit       Code = "hop_limit"
	RoundLimit     Code = "round_limit"
	AllowanceSpent Code = "allowance_spent"
	SelfMessage    Code = "self_message"
	RateLimited    Code = "rate_limited"
	Deadlock       Code = "deadlock"
	Forbidden      Code = "forbidden"
	Unidentified   Code = "unidentified"
	Refused        Code = "refused"
	Limit          Code = "limit"
	Claimed        Code = "claimed"
	Blocked        Code = "blocked"
)

// Waits that ended without a result.
const (
	Timeout    Code = "timeout"
	Gone       Code = "gone"
	Expired    Code = "expired"
	Cancelled  Code = "cancelled"
	Replaced   Code = "replaced"
	Denied     Code = "denied"
	Failed     Code = "failed"
	NoTask     Code = "no_task"
	Unanswered Code = "unanswered"
	AtDialog   Code = "at_dialog"
)

// No broker to talk to.
const (
	Unreachable     Code = "unreachable"
	VersionMismatch Code = "version_mismatch"
)

// Class groups codes by what a caller can do about them. Its value is the exit
// status of relayctl.
type Class int

// The classes of error.
const (
	ClassFailure Class = iota + 1
	ClassInput
	ClassRule
	ClassWait
	ClassNoBroker
)

// Class returns the class of c. An unknown code is a failure.
func (c Code) Class() Class {
	switch c {
	case Usage, BadName, UnknownSession, Ambiguous, UnknownMessage, UnknownTask, NotText, Empty, TooLarge:
		return ClassInput
	case InFlight, HopLimit, RoundLimit, AllowanceSpent, SelfMessage, RateLimited, Deadlock, Forbidden, Unidentified, Refused, Limit, Claimed, Blocked:
		return ClassRule
	case Timeout, Gone, Expired, Cancelled, Replaced, Denied, Failed, NoTask, Unanswered, AtDialog:
		return ClassWait
	case Unreachable, VersionMismatch:
		return ClassNoBroker
	default:
		return ClassFailure
	}
}

// Stops reports whether c is one of the limits on unattended work. What they stop, the person can approve.
func (c Code) Stops() bool { return c == HopLimit || c == RoundLimit || c == AllowanceSpent }

// Error says what happened and, in Hint, what to do about it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
	// ID is the message concerned: for InFlight the pending one.
	ID envelope.ID `json:"id,omitzero"`
	// Logged is the entry in the history that has the text of a refused send, if one has.
	Logged envelope.ID `json:"logged,omitzero"`
	// Kept is set if that entry waits in the person's inbox.
	Kept bool `json:"kept,omitzero"`
	// Sent is set if the text was delivered after all, as an answer, and only its question or its wait was refused.
	Sent envelope.ID `json:"sent,omitzero"`
	// UnreadFrom is as in a Receipt.
	UnreadFrom int `json:"unread_from,omitzero"`
	// Advice is what Hint puts into words, where the broker's rules gave it. Session is the one that it is about.
	Advice  advice.Advice `json:"advice,omitzero"`
	Session string        `json:"session,omitzero"`
	// To is the recipient concerned, when a send has several.
	To string `json:"to,omitzero"`
	// Candidates are the near or matching addresses for UnknownSession and Ambiguous.
	Candidates []string `json:"candidates,omitzero"`
	// RetryAfter is how long a RateLimited sender has to wait.
	RetryAfter Millis `json:"retry_after_ms,omitzero"`
	// Unrecognized marks a request with an operation or field that this broker lacks.
	Unrecognized bool `json:"unrecognized,omitzero"`
}

// Errorf returns an error with the given code and no hint.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Hintf sets the hint and returns e.
func (e *Error) Hintf(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// About sets the message concerned and returns e.
func (e *Error) About(id envelope.ID) *Error {
	e.ID = id
	return e
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// AsError returns err as an *Error. One from outside the catalogue is Internal.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return Errorf(Internal, "%v", err)
}

// CleanText applies the text rules and a limit in bytes, and gives a refusal its code.
func CleanText(raw string, limit int) (string, error) {
	text, err := envelope.Clean(raw)
	switch {
	case errors.Is(err, envelope.ErrEmpty):
		return "", Errorf(Empty, "%v", err).Hintf("a message needs something besides white space")
	case err != nil:
		return "", Errorf(NotText, "%v", err).
			Hintf("relay carries text only: save it as UTF-8 (or UTF-16 with a byte order mark), or send the file's path")
	case len(text) > limit:
		return "", TextTooLarge(limit)
	}
	return text, nil
}

// OptionalText is CleanText for a text that may be left out.
func OptionalText(raw string, limit int) (string, error) {
	text, err := CleanText(raw, limit)
	if errors.Is(err, Empty) {
		return "", nil
	}
	return text, err
}

// TextTooLarge is the refusal of a text that passes limit.
func TextTooLarge(limit int) *Error {
	return Errorf(TooLarge, "the text is longer than the limit of %d bytes", limit).
		Hintf("write it to a file and send the path")
}

// Advise sets the advice and returns e.
func (e *Error) Advise(what advice.Advice) *Error {
	e.Advice = what
	return e
}

// AdviseFor is Advise for advice about a session.
func (e *Error) AdviseFor(what advice.Advice, session string) *Error {
	e.Session = session
	return e.Advise(what)
}
