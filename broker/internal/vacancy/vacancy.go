// Package vacancy gives the mail that was sent to a worktree with no session to its first agent or reader.
//
// Until then the mail is with an Unclaimed session, which the directory makes. This package stores no rows of its own.
package vacancy

import (
	"cmp"
	"slices"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Watch has each Unclaimed session's mail handed over, as soon as there is somebody to take it.
func Watch(dir *directory.Directory, ml *mail.Mail, readers *deliver.Readers) {
	v := vacancies{dir, ml}
	readers.Asking.On(v.claim)
	ml.Rechecked.On(func(x *directory.Session) {
		if x.LiveAgent() {
			v.claim(x)
		}
	})
}

type vacancies struct {
	dir  *directory.Directory
	mail *mail.Mail
}

// claim gives x the mail that waits in its worktree, if it is meant for x.
func (v vacancies) claim(x *directory.Session) {
	mailbox := index.First(v.dir.InWorktree(x.Place.ID), func(other *directory.Session) bool { return other.Unclaimed })
	if mailbox == nil || !v.meantFor(x, mailbox) {
		return
	}
	// That includes those which a limit has stopped, and the person may yet approve.
	waiting := index.Filter(v.mail.Live(), func(m *mail.Message) bool { return m.Pair().To == mailbox.ID })
	if slices.ContainsFunc(waiting, func(m *mail.Message) bool { return m.Pair().From == x.ID }) {
		return // x has only come by, and must not get a message from itself.
	}
	row := x.Row() // The owner has set any policy of the mailbox's for whoever would come.
	if row.Inbound, row.Reach = cmp.Or(x.Inbound, mailbox.Inbound), cmp.Or(x.Reach, mailbox.Reach); row.Inbound != x.Inbound || row.Reach != x.Reach {
		v.dir.PolicyChanged.Raise(v.dir.Put(row))
	}
	for _, m := range waiting {
		v.mail.Pass(m, x)
	}
	v.dir.Forget(mailbox)
}

// meantFor reports whether a send to the mailbox's address would have gone to x, had x been there.
func (v vacancies) meantFor(x, mailbox *directory.Session) bool {
	addressed := x.IsAgent() || !x.Chosen || identity.Fold(x.Name) == identity.Fold(mailbox.Name)
	accepts := v.dir.Inbound(x) == protocol.InboundAccept || v.dir.Inbound(x) == v.dir.Inbound(mailbox)
	return addressed && accepts && x.Resident() && v.dir.Reach(x) != protocol.ReachOff
}
