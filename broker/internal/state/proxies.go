package state

import (
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// maxProxies bounds the sessions that stand for those of one other machine.
const maxProxies = 1000

// SetMachine says what this machine is called on its hub, or with "" that it is not linked.
func (s *State) SetMachine(name string) {
	s.machine = name
	s.changes.sessions++
}

// far reports whether x is a proxy: it stands for an address on another machine, so that the
// rules for a pair hold here too. Its name is that address, and nobody can call as it.
func (x *session) far() bool { return x.Machine != "" }

func machineOf(p record.Party) string {
	_, machine := protocol.SplitAddress(p.Name)
	return machine
}

// proxyNamed returns the proxy for an address, tried first in the repository of the place.
func (s *State) proxyNamed(from identity.Place, address string) *session {
	for _, name := range []string{from.RepoName() + "/" + address, address} {
		for _, x := range s.names[identity.Fold(name)] {
			if x.far() {
				return x
			}
		}
	}
	return nil
}

// proxy returns the proxy with exactly this address, which it creates if need be.
func (s *State) proxy(c *Call, name, machine string, kind envelope.Kind) (*session, error) {
	if x := s.proxyNamed(identity.Place{}, name+"@"+machine); x != nil {
		return x, nil
	}
	if len(s.proxies[machine]) >= maxProxies {
		return nil, protocol.Errorf(protocol.Limit, "%d addresses on %s are already in use", maxProxies, machine).Hintf("remove some with relayctl forget NAME@%s", machine)
	}
	return s.create(c, record.Session{
		Name: name + "@" + machine, Machine: machine, Chosen: true, Kind: kind,
		Inbound: protocol.InboundAccept, Reach: protocol.ReachAll, Agent: record.Agent{State: protocol.Offline},
	})
}

// recipient is resolve for a send, which may go to another machine. What an address means there is for that machine to say.
func (s *State) recipient(c *Call, from *session, address string) (*session, error) {
	x, err := s.resolve(c, from, address)
	name, machine := protocol.SplitAddress(address)
	e, refused := err.(*protocol.Error) //nolint:errorlint // resolve wraps nothing.
	switch {
	case machine == "", machine == s.machine, err == nil && !x.far(), err != nil && (!refused || e.Code != protocol.UnknownSession):
		return x, err
	case s.machine == "":
		return nil, errUnlinked(address)
	case s.reach(from) != protocol.ReachAll:
		return nil, errReach(from, s.reach(from))
	case s.machines[machine] == nil && !c.Checked:
		return nil, &Need{Machine: machine}
	case c.Absent != nil:
		return nil, c.Absent
	}
	// A message that is in flight under this very spelling keeps its pair.
	if spelled := s.proxyNamed(identity.Place{}, address); spelled != nil && s.pairs[pairKey{from.ID, spelled.ID}].slot() != nil {
		return spelled, nil
	} else if x != nil {
		return x, nil
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || envelope.Unprintable(r) }) {
		return nil, err
	}
	return s.proxy(c, name, machine, envelope.Shell)
}

func errUnlinked(address string) error {
	return protocol.Errorf(protocol.UnknownSession, "%s is on another machine, and this broker is not linked", address).Hintf("see relayctl link --help")
}

// ValidFarName reports whether another machine could have given a session this address: NAME, REPO/NAME or NAME~N.
func ValidFarName(address string) bool {
	repo, name, qualified := strings.Cut(address, "/")
	if !qualified {
		name = repo
	} else if repo == "" || identity.Derive(repo, "", 1) != repo {
		return false
	}
	name, number, _ := strings.Cut(name, "~")
	return identity.CheckName(name) == nil && len(number) <= 20 && strings.Trim(number, "0123456789") == ""
}

// FarMail reports whether any unread message is from or for another machine.
func (s *State) FarMail() bool {
	return slices.ContainsFunc(s.messages.Values(), func(m *message) bool { return m.State.Pending() && machineOf(m.From)+machineOf(m.To) != "" })
}

// MaxPublished bounds each list that other machines are shown.
const MaxPublished = 500

// Published returns what other machines are shown of this one: no text of a message, and no path.
func (s *State) Published() (m protocol.Machine) {
	live, rest := keep(s.sessions.Values(), func(x *session) bool { return x.state().Live() }), keep(s.sessions.Values(), func(x *session) bool { return !x.state().Live() })
	for _, x := range append(live, rest...) {
		if x.Gone || x.far() || len(m.Sessions) == MaxPublished {
			continue
		}
		v := s.sessionView(identity.Place{}, nil, x)
		m.Sessions = append(m.Sessions, protocol.Session{
			Name: v.Name, Address: v.Address, Kind: v.Kind, State: v.State, Repo: v.Repo, Worktree: x.Place.Folder(), Branch: v.Branch,
			Unread: v.Unread, Status: v.Status, Host: v.Host, Inbound: v.Inbound, Reach: v.Reach,
		})
		for _, mail := range x.inbox[:min(len(x.inbox), MaxPublished-len(m.Queues))] {
			v := s.inspected(identity.Place{}, mail.Message, "")
			m.Queues = append(m.Queues, envelope.Message{
				ID: v.ID, From: v.From, FromKind: v.FromKind, To: v.To, Hop: v.Hop, State: v.State, SentAt: v.SentAt, Bytes: v.Bytes, Waiting: v.Waiting,
			})
		}
	}
	return m
}

// FarScope is how a caller may see other machines.
type FarScope struct {
	// Sessions is set if it may list them, and Queues if it may also see their mail.
	Sessions, Queues bool
	// Repo is the name of its repository.
	Repo string
}

// FarScope identifies a caller that asks about other machines.
func (s *State) FarScope(c *Call, _ protocol.None) (FarScope, error) {
	x, err := s.inspector(c)
	owner := x == nil || !x.agent()
	return FarScope{Sessions: owner || s.reach(x) == protocol.ReachAll, Queues: owner, Repo: where(c, x).RepoName()}, err
}
