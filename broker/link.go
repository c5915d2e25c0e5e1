package broker

import (
	"context"
	"errors"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/facts"
	"github.com/relay/relay/broker/internal/link"
	"github.com/relay/relay/broker/internal/loop"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/remote"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

// linkHandlers serve the operations about other machines.
type linkHandlers struct {
	facts *facts.Finder
	ops   *core.Ops
	link  *link.Link
}

func (h linkHandlers) change(c *call.Call, req linking.Request) (linking.Link, error) {
	_, err := facts.Decide(h.facts, h.ops.Authorize, c, core.Command{Name: "link", Power: req.Hub != linking.Hub{}})
	if err == nil && req != (linking.Request{}) {
		err = h.link.Change(req)
	}
	if errors.Is(err, context.Canceled) {
		err = loop.ErrHalted
	}
	if err != nil {
		return linking.Link{}, err
	}
	return h.link.Status()
}

func (h linkHandlers) machines(c *call.Call, req linking.MachinesRequest) (linking.MachineList, error) {
	scope, err := facts.Decide(h.facts, h.ops.RemoteScope, c, protocol.None{})
	if err != nil || !scope.Sessions {
		return linking.MachineList{}, err
	}
	return h.link.Machines(req.After, link.Viewer{Repo: scope.Repo, Queues: scope.Queues}), nil
}

// linkedCore is the core as a [link.Broker].
type linkedCore struct {
	loop  *loop.Loop
	facts *facts.Finder
	ops   *core.Ops
}

func (l linkedCore) SetMachine(name string) error {
	return l.loop.Do(func(c *core.Core) { c.Directory.SetMachine(name) })
}

func (l linkedCore) Receive(machine string, items []*record.Item) error {
	_, err := facts.Decide(l.facts, l.ops.Receive, l.facts.Call(""), remote.Packet{Machine: machine, Items: items})
	return err
}

func (l linkedCore) NextPacket(machine string, done []*record.Item) ([]*record.Item, error) {
	return loop.Query(l.loop, func(c *core.Core) []*record.Item {
		c.Machines.Outbox().Drop(machine, done...)
		return c.Machines.Outbox().Packet(machine)
	})
}

func (l linkedCore) Refuse(machine string, item *record.Item, reason protocol.Code) error {
	return l.loop.Do(func(c *core.Core) { c.Machines.Refuse(machine, item, reason) })
}

func (l linkedCore) Unsent() (machines []string, items int, err error) {
	err = l.loop.Do(func(c *core.Core) { machines, items = c.Machines.Outbox().Machines(), c.Machines.Outbox().Len() })
	return machines, items, err
}

func (l linkedCore) HasUnreadRemoteMail() (bool, error) {
	return loop.Query(l.loop, func(c *core.Core) bool { return c.Machines.HasUnread() })
}

func (l linkedCore) Published() (linking.Machine, error) {
	return loop.Query(l.loop, func(c *core.Core) linking.Machine { return c.Machines.Published() })
}

func (l linkedCore) Version() uint64 { return l.loop.Version() }

func (linkedCore) ValidAddress(address string) bool { return remote.ValidName(address) }
