package broker

import (
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/protocol"
)

// lookAtReaders ends the leases of readers that have died since a restart
// without coming back. For any other, the end of its connection tells.
func (e *engine) lookAtReaders() {
	readers := e.loop.readers.Load()
	if readers == nil {
		return
	}
	for _, reader := range *readers {
		if !reader.Alive() {
			e.loop.post(func(s *state.State) { s.ReaderDied(reader) })
		}
	}
}

func (r request) recv(req protocol.RecvRequest) (protocol.Delivery, error) {
	if r.fromSubagent() {
		return protocol.Delivery{}, protocol.SubagentRefusal()
	}
	r.lookAtReaders()
	return inTime((*state.State).Recv)(r, req)
}
