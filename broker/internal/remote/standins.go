package remote

import (
	"cmp"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// maxStandIns bounds the sessions that stand for those of one other machine.
const maxStandIns = 1000

// standIns keeps the sessions that stand for addresses on other machines. The name of each is that address.
type standIns struct {
	deps      Deps
	byMachine index.Lists[string, *directory.Session]
	// sentAt is when each one's latest mail was sent, by its own machine's clock.
	sentAt map[*directory.Session]int64
}

func newStandIns(d Deps) *standIns {
	s := &standIns{deps: d, byMachine: index.Lists[string, *directory.Session]{}, sentAt: map[*directory.Session]int64{}}
	d.Step.Applied.On(func(e record.Event) {
		if e.Session != nil && e.Session.Machine != "" {
			s.byMachine.Set(e.Session.Machine, d.Directory.Get(e.Session.ID), true, directory.ByID)
		}
		if e.Forget == 0 {
			return
		}
		for machine, list := range s.byMachine {
			if x := index.First(list, func(x *directory.Session) bool { return x.ID == e.Forget }); x != nil {
				s.byMachine.Remove(machine, x)
				delete(s.sentAt, x)
			}
		}
	})
	return s
}

// get returns the stand-in with exactly this address, which it creates if need be.
func (s *standIns) get(c *call.Call, name, machine string, kind envelope.Kind) (*directory.Session, error) {
	dir := s.deps.Directory
	if x := dir.RemoteNamed(identity.Place{}, name+"@"+machine); x != nil {
		return x, nil
	}
	if len(s.byMachine[machine]) >= maxStandIns || dir.Len() >= s.deps.Settings.MaxSessions {
		s.makeRoom(machine)
	}
	if len(s.byMachine[machine]) >= maxStandIns {
		return nil, protocol.Errorf(protocol.Limit, "%d addresses on %s have unread mail or open questions", maxStandIns, machine).Advise(advice.ListQueues)
	}
	return dir.Create(&c.Look, record.Session{
		Name: name + "@" + machine, Machine: machine, Chosen: true, Kind: kind,
		Inbound: protocol.InboundAccept, Reach: protocol.ReachAll, Agent: record.Agent{State: protocol.Offline},
	})
}

// makeRoom forgets the machine's stand-in that has been unused for longest, among those that no live message involves.
func (s *standIns) makeRoom(machine string) {
	involved := s.deps.Mail.Involved()
	unused := index.Filter(s.byMachine[machine], func(x *directory.Session) bool { return !involved[x.ID] })
	if len(unused) > 0 {
		s.deps.Directory.Forget(slices.MinFunc(unused, func(a, b *directory.Session) int { return cmp.Compare(a.ActiveAt(), b.ActiveAt()) }))
	}
}

// askedBy reports whether x has an open question to any session of a machine.
func (s *standIns) askedBy(x *directory.Session, machine string) bool {
	return slices.ContainsFunc(s.byMachine[machine], func(to *directory.Session) bool {
		return s.deps.Mail.Asking(mail.Pair{From: x.ID, To: to.ID})
	})
}

// rateTime returns when a stand-in's mail counts against its rate. A backlog
// comes all at once, so that is when each was sent, and never goes backward.
func (s *standIns) rateTime(x *directory.Session, sentAt int64) time.Time {
	s.sentAt[x] = min(max(s.sentAt[x], sentAt), s.deps.Step.Nanos())
	return time.Unix(0, s.sentAt[x])
}
