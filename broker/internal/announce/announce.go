// Package announce gives each agent in a repository one quiet copy of an announcement, for as long as that lasts.
//
// An announcement is a message that stays queued until it expires or is cancelled. Its part
// has an Audience, which is all that this package stores. Each copy is a message of its own.
package announce

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/mail/send"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

const (
	defaultLife = 24 * time.Hour
	// maxStanding bounds the announcements of one repository, since each new agent has to read them all.
	maxStanding = 20
)

// Deps are what Announcements works with.
type Deps struct {
	Step      *step.Runner
	Directory *directory.Directory
	Guards    *guard.Guards
	Mail      *mail.Mail
	Readers   *deliver.Readers
	Views     *view.Views
	Alerts    *alert.Alerts
}

// Announcements holds those that stand. It implements send.Broadcaster.
type Announcements struct {
	deps Deps
	// standing is by group, oldest first.
	standing index.Lists[uint64, *mail.Message]
}

// New returns the announcements among the mail.
func New(d Deps) *Announcements {
	as := &Announcements{d, index.Lists[uint64, *mail.Message]{}}
	d.Step.Started.On(func(struct{}) {
		for m := range d.Mail.PendingAfter(0) {
			as.list(m, m.First(), true)
		}
	})
	d.Mail.Changed.On(as.changed)
	d.Mail.Rechecked.On(func(x *directory.Session) {
		if x.Live() {
			as.supply(x)
		}
	})
	d.Readers.Asking.On(as.supply)
	d.Directory.Regrouped.On(func(r directory.Regrouping) {
		for _, m := range slices.Clone(as.standing[r.From]) {
			as.edit(m, func(a *record.Audience) { a.Group = r.To })
		}
	})
	d.Views.MessageShown.On(describe)
	d.Views.Waiting.On(describeWait)
	return as
}

func (as *Announcements) list(m *mail.Message, p *record.Part, in bool) {
	if p != nil && p.Audience != nil {
		as.standing.Set(p.Audience.Group, m, in, func(a, b *mail.Message) int { return cmp.Compare(a.ID, b.ID) })
	}
}

// Check implements send.Broadcaster.
func (as *Announcements) Check(p *send.Send) error {
	switch standing := as.standing[p.Place.Group()]; {
	case p.Place.ID == 0:
		return protocol.Errorf(protocol.Usage, "an announcement is for a repository, and the caller is in none").Hintf("change to a folder that exists")
	case as.deps.Directory.Reach(p.Session) == protocol.ReachSelf:
		return as.deps.Directory.OutOfReach(p.Session)
	case len(standing) >= maxStanding:
		return protocol.Errorf(protocol.Limit, "this repository already has %d announcements", len(standing)).
			About(standing[0].ID).Hintf("one has to expire or be cancelled first; the oldest is %s", standing[0].ID)
	}
	return nil
}

// Publish implements send.Broadcaster.
func (as *Announcements) Publish(p *send.Send, row record.Part) *mail.Message {
	row.To, row.Audience = record.Party{Name: envelope.All}, &record.Audience{Group: p.Place.Group()}
	row.Quiet, row.Weight = true, 0
	row.ExpiresAt = as.deps.Step.Now().Add(cmp.Or(p.Request.TTL.Duration(), defaultLife)).UnixNano()
	m := as.deps.Mail.Add(row, p.Request.Text)
	as.give(m, index.Filter(as.deps.Directory.InGroup(row.Audience.Group), (*directory.Session).Live)...)
	return m
}

// supply gives x the announcements that it lacks.
func (as *Announcements) supply(x *directory.Session) {
	for _, m := range slices.Clone(as.standing[x.Place.Group()]) {
		as.give(m, x)
	}
}

// give makes a copy of an announcement for each of the sessions that is owed one.
func (as *Announcements) give(m *mail.Message, sessions ...*directory.Session) {
	var given []record.Copy
	for _, x := range sessions {
		had := copyOf(m, x.ID)
		if !as.hears(x, m) || had.ID != 0 && had.Starts == x.Agent.Starts || as.deps.Mail.CheckRoom(m.First().Bytes) != nil {
			continue
		}
		// A new agent knows nothing of what its session's last one has read, but inherits what is unread.
		if last := as.deps.Mail.Get(had.ID); last == nil || !last.Pending() {
			had.ID = as.addCopy(m, x)
		}
		given = append(given, record.Copy{To: x.Party(), Starts: x.Agent.Starts, ID: had.ID, Read: had.Read})
	}
	as.note(m, given...)
}

// hears reports whether x is among those that an announcement is for.
func (as *Announcements) hears(x *directory.Session, m *mail.Message) bool {
	dir := as.deps.Directory
	return x.IsAgent() && x.Listed() && !x.Agent.OneShot && x.ID != m.First().From.ID &&
		dir.Inbound(x) != protocol.InboundRefuse && dir.Reach(x) != protocol.ReachOff
}

func (as *Announcements) addCopy(m *mail.Message, x *directory.Session) envelope.ID {
	original := m.First()
	row := record.Part{
		From: original.From, FromKind: original.FromKind, FromFolder: original.FromFolder, Via: original.Via, To: x.Party(),
		State: envelope.Queued, Quiet: true, Hop: original.Hop, Cause: m.ID, Chain: original.Root(), Prompts: as.deps.Guards.Prompts(x),
		SentAt: as.deps.Step.Nanos(), ExpiresAt: original.ExpiresAt,
		Original: record.Original{ID: m.ID, SentAt: original.SentAt}, Handling: record.Handling{Direct: true},
	}
	if as.deps.Directory.Inbound(x) == protocol.InboundHold && original.FromKind != envelope.PersonKind {
		row.State = envelope.Held
	}
	added := as.deps.Mail.Add(row, m.Parts.Text())
	if added.Held() {
		as.deps.Alerts.Raise(alert.Held, x, added.First())
	}
	return added.ID
}

func copyOf(m *mail.Message, id record.SessionID) record.Copy {
	return index.First(m.First().Audience.Copies, func(c record.Copy) bool { return c.To.ID == id })
}

// note stores copies in an announcement's audience, in the place of their sessions' earlier ones.
func (as *Announcements) note(m *mail.Message, copies ...record.Copy) {
	if len(copies) == 0 {
		return
	}
	as.edit(m, func(a *record.Audience) {
		others := index.Filter(a.Copies, func(old record.Copy) bool {
			return !slices.ContainsFunc(copies, func(c record.Copy) bool { return c.To.ID == old.To.ID })
		})
		a.Copies = append(others, copies...)
	})
}

func (as *Announcements) edit(m *mail.Message, change func(*record.Audience)) {
	audience := *m.First().Audience
	change(&audience)
	as.deps.Mail.UpdatePart(m, m.First().Index, func(p *record.Part) { p.Audience = &audience })
}

func (as *Announcements) changed(c mail.Change) {
	as.list(c.Message, c.Was, false)
	as.list(c.Message, c.Now, c.Now.State.Pending())
	switch original := as.deps.Mail.Get(c.Now.Original.ID); {
	case c.Was == nil || !c.Was.State.Pending():
	case c.Now.Audience != nil && !c.Now.State.Pending():
		as.withdraw(c.Now)
	case original != nil && original.Pending() && c.Now.State.Read():
		read := copyOf(original, c.Now.To.ID)
		read.Read = true
		as.note(original, read)
	}
}

// withdraw ends the copies of an announcement that has ended, but for those that are being read.
func (as *Announcements) withdraw(announcement *record.Part) {
	for _, c := range announcement.Audience.Copies {
		if m := as.deps.Mail.Get(c.ID); m != nil && m.Pending() && !m.Leased() {
			as.deps.Mail.End(m, announcement.State)
		}
	}
}

func describe(s view.ShownMessage) {
	switch first := s.Parts.First(); {
	case first.Original.ID != 0:
		s.View.Announcement, s.View.SentAt = first.Original.ID, record.Time(first.Original.SentAt)
	case first.Audience != nil:
		s.View.Announcement, s.View.ReadBy = first.ID, readers(first)
	}
}

// readers returns the names, within their repository, of the sessions that have read an announcement.
func readers(announcement *record.Part) (names []string) {
	for _, c := range announcement.Audience.Copies {
		if c.Read {
			names = append(names, c.To.Name)
		}
	}
	slices.Sort(names)
	return names
}

func describeWait(m *mail.Message) string {
	if m.First().Audience == nil {
		return ""
	}
	return "announced; read by " + cmp.Or(strings.Join(readers(m.First()), ", "), "nobody yet")
}
