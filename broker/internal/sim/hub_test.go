package sim

import (
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

// A hub keeps each packet until the story says what becomes of it.
type hub struct {
	down               bool
	waiting, delivered map[route][][]byte
}

type route struct{ from, to *machine }

func newHub() hub { return hub{waiting: map[route][][]byte{}, delivered: map[route][][]byte{}} }

// CheckMachine implements surroundings. While the hub is down, nobody can tell.
func (m *machine) CheckMachine(name string) error {
	for _, other := range m.world.machines {
		if other.name == name && other.linked || m.world.hub.down || !m.linked {
			return nil
		}
	}
	return protocol.Errorf(protocol.UnknownSession, "no machine %q is linked to the hub", name)
}

// OtherMachines implements surroundings.
func (m *machine) OtherMachines() (list []linking.Machine) {
	for _, other := range m.world.machines {
		if other != m && other.linked {
			published := other.broker.Published()
			published.Name = other.name
			list = append(list, published)
		}
	}
	return list
}

func (w *world) collectPackets(from *machine) {
	for _, to := range w.machines {
		for r := (route{from, to}); from.linked && !w.hub.down; {
			packet := from.broker.TakePacket(to.name)
			if packet == nil {
				break
			}
			w.hub.waiting[r] = append(w.hub.waiting[r], packet)
			w.out.packets = append(w.out.packets, "packet: "+from.name+" to "+to.name)
		}
	}
}

func (w *world) changeLink(verb string, args []string, in input) {
	switch verb {
	case "link":
		for _, name := range args {
			w.machine(name).linked = true
			w.machine(name).broker.Link(name)
		}
	case "unlink":
		w.machine(args[0]).linked = false
		w.machine(args[0]).broker.Link("")
	case "hub":
		w.hub.down = choose(args[0], map[string]bool{"down": true, "up": false})
	case "lose":
		delete(w.hub.waiting, w.route(in))
	case "redeliver":
		r := w.route(in)
		for _, packet := range w.hub.delivered[r] {
			r.to.broker.Receive(r.from.name, packet)
		}
	case "deliver":
		if len(in.values) > 0 {
			w.deliver(w.route(in))
			return
		}
		for len(w.hub.waiting) > 0 {
			for _, from := range w.machines {
				for _, to := range w.machines {
					w.deliver(route{from, to})
				}
			}
		}
		w.out.packets = nil // None of them is left.
	}
}

func (w *world) route(in input) route {
	return route{w.machine(in.text("from", firstMachine)), w.machine(in.text("to", firstMachine))}
}

func (w *world) deliver(r route) {
	packets := w.hub.waiting[r]
	delete(w.hub.waiting, r)
	for _, packet := range packets {
		w.hub.delivered[r] = append(w.hub.delivered[r], packet)
		r.to.broker.Receive(r.from.name, packet)
		w.settle()
	}
}
