package broker

import (
	"context"
	"errors"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/broker/internal/link"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/protocol"
)

func newLink(e *engine) *link.Link {
	return link.New(e.running, link.Options{Broker: linkBroker{e}, File: link.File{Path: e.opened.Link(), Name: e.home.Link()}, Log: e.Log})
}

func (r request) setLink(req protocol.LinkRequest) (protocol.Link, error) {
	_, err := atOnce(func(s *state.State, c *state.Call, _ protocol.None) (protocol.None, error) {
		return protocol.None{}, s.Owner(c, "link", req.Hub != protocol.Hub{})
	})(r, protocol.None{})
	if err == nil && req != (protocol.LinkRequest{}) {
		err = r.link.Change(req)
	}
	if errors.Is(err, context.Canceled) {
		err = errHalted
	}
	if err != nil {
		return protocol.Link{}, err
	}
	return r.link.Status()
}

func (r request) machines(req protocol.MachinesRequest) (protocol.MachineList, error) {
	scope, err := atOnce((*state.State).FarScope)(r, protocol.None{})
	if err != nil || !scope.Sessions {
		return protocol.MachineList{}, err
	}
	return r.link.Machines(req.After, link.Viewer{Repo: scope.Repo, Queues: scope.Queues}), nil
}

// linkBroker implements link.Broker by running each call on the loop.
type linkBroker struct{ engine *engine }

// run has the loop decide something that no client asked for.
func (b linkBroker) run(job func(*state.State, *state.Call) error) error {
	c := &state.Call{Conn: &state.Conn{}, Serial: b.engine.calls.Add(1)}
	_, err := decide(b.engine, c, func(s *state.State, done func(protocol.None, error)) { done(protocol.None{}, job(s, c)) })
	return err
}

func (b linkBroker) SetMachine(name string) error {
	return b.run(func(s *state.State, _ *state.Call) error {
		s.SetMachine(name)
		return nil
	})
}

func (b linkBroker) Receive(machine string, items []*record.Item) error {
	return b.run(func(s *state.State, c *state.Call) error { return s.Receive(c, machine, items) })
}

func (b linkBroker) NextPacket(machine string, done []*record.Item) ([]*record.Item, error) {
	return query(b.engine.loop, func(s *state.State) []*record.Item { return s.Packet(machine, done) })
}

func (b linkBroker) Refuse(machine string, item *record.Item, reason protocol.Code) error {
	return b.run(func(s *state.State, c *state.Call) error { return s.Refuse(c, machine, item, reason) })
}

func (b linkBroker) Unsent() ([]string, int, error) {
	type unsent struct {
		machines []string
		items    int
	}
	u, err := query(b.engine.loop, func(s *state.State) (u unsent) {
		u.machines, u.items = s.Unsent()
		return u
	})
	return u.machines, u.items, err
}

func (b linkBroker) HasUnreadRemoteMail() (bool, error) {
	return query(b.engine.loop, (*state.State).FarMail)
}

func (b linkBroker) Published() (protocol.Machine, error) {
	return query(b.engine.loop, (*state.State).Published)
}

func (b linkBroker) Version() uint64 { return b.engine.loop.version.Load() }

func (linkBroker) ValidAddress(address string) bool { return state.ValidFarName(address) }
