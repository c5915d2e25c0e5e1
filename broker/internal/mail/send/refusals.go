package send

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

const (
	// refusalRun is the longest pause within which a refusal counts as a repeat.
	refusalRun = 10 * time.Minute
	// A sender has at most this many rows within a run, and fewer for addresses that meant no session.
	refusalRows, refusedAddresses = 200, 16
	// MaxKept bounds the stopped messages of one sender that wait for the person. The rest are only in the history.
	MaxKept = 20
)

// refusals puts refused sends into the history, with their text. A repeat of the
// same text only raises a count, so that a runaway cannot push history out.
type refusals struct {
	step   *step.Runner
	mail   *mail.Mail
	alerts *alert.Alerts
	// latest has each sender's rows of the current run.
	latest map[record.SessionID]map[refusalKey]record.Part
}

type refusalKey struct {
	cause refusalCause
	// content is a digest of the text, and of the address if that meant no session. It is zero for
	// the one row that counts the refusals for which there is no room.
	content [sha256.Size]byte
}

type refusalCause struct {
	to   record.SessionID
	code protocol.Code
	// chain keeps the last words of each stopped chain.
	chain envelope.ID
}

func newRefusals(d Deps) *refusals {
	r := &refusals{step: d.Step, mail: d.Mail, alerts: d.Alerts, latest: map[record.SessionID]map[refusalKey]record.Part{}}
	d.Guards.Refreshed.On(func(x *directory.Session) { delete(r.latest, x.ID) })
	d.Mail.Changed.On(func(c mail.Change) {
		if c.Was != nil && c.Was.State == envelope.Refused { // The person has decided on it, so a repeat is news.
			maps.DeleteFunc(r.latest[c.Was.From.ID], func(_ refusalKey, row record.Part) bool { return row.ID == c.Was.ID })
		}
	})
	return r
}

func worthKeeping(code protocol.Code) bool {
	return code.Class() == protocol.ClassRule ||
		slices.Contains([]protocol.Code{protocol.UnknownSession, protocol.Ambiguous, protocol.TooLarge, protocol.Timeout}, code)
}

// log stores the refusal of p, which would have been row. It returns the id that has p's text, or 0.
func (r *refusals) log(p *Send, row record.Part, code protocol.Code) envelope.ID {
	if !worthKeeping(code) {
		return 0
	}
	rows := r.latest[p.Session.ID]
	if rows == nil {
		rows = map[refusalKey]record.Part{}
		r.latest[p.Session.ID] = rows
	}
	maps.DeleteFunc(rows, r.over)
	key := keyOf(p, row, code, rows)
	if last, repeat := rows[key]; repeat {
		last.Repeats, last.EndedAt = last.Repeats+1, r.step.Nanos()
		rows[key] = last
		r.mail.Restate(last)
		if key.content == (refusalKey{}).content {
			return 0
		}
		return last.ID
	}
	if p.To == nil {
		row.To.Name = r.addressee(p)
	}
	row.Reason, row.ExpiresAt, row.Answers = code, 0, nil
	row.Kept = code.Stops() && len(r.mail.Kept(row.From.ID)) < MaxKept
	row.Conclude(envelope.Refused, row.SentAt)
	stored := r.mail.Add(row, p.Request.Text).First()
	r.alertOnce(p.Session, stored, key.cause, rows)
	rows[key] = *stored
	return stored.ID
}

// addressee returns whom a send that found no recipient was meant for, or "" if its sender may not know.
func (r *refusals) addressee(p *Send) string {
	if p.Request.To != "" {
		return p.Request.To
	}
	parent, err := r.mail.History().Visible(p.Session, p.Request.ReplyTo)
	if err != nil {
		return ""
	}
	return parent.First().From.Name
}

func keyOf(p *Send, row record.Part, code protocol.Code, rows map[refusalKey]record.Part) refusalKey {
	cause := refusalCause{to: row.To.ID, code: code}
	if code == protocol.HopLimit {
		cause.chain = row.Chain
	}
	room, content := refusalRows, p.Request.Text
	if code.Stops() { // It may be approved, and is then sent as it was meant.
		content = fmt.Sprint(row.Question, row.ReplyTo, " ") + content
	}
	if p.To == nil {
		room, content = refusedAddresses, p.Request.To+"\x00"+content
	}
	own := refusalKey{cause, sha256.Sum256([]byte(content))}
	if _, known := rows[own]; known || len(rows) < room {
		return own
	}
	return refusalKey{cause: cause}
}

// alertOnce tells the person of a stopped chain or a spent allowance, however often the text changes.
func (r *refusals) alertOnce(from *directory.Session, row *record.Part, cause refusalCause, earlier map[refusalKey]record.Part) {
	for key := range earlier {
		if key.cause == cause {
			return
		}
	}
	switch cause.code {
	case protocol.HopLimit, protocol.RoundLimit:
		r.alerts.Raise(alert.ChainStopped, from, row)
	case protocol.AllowanceSpent:
		r.alerts.Raise(alert.AllowanceSpent, from, row)
	default:
	}
}

func (r *refusals) over(_ refusalKey, last record.Part) bool {
	return r.step.Since(last.EndedAt) >= refusalRun
}

func (r *refusals) sweep() {
	maps.DeleteFunc(r.latest, func(_ record.SessionID, rows map[refusalKey]record.Part) bool {
		maps.DeleteFunc(rows, r.over)
		return len(rows) == 0
	})
}
