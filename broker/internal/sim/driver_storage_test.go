package sim

import (
	"maps"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/bus"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/store"
	"github.com/relay/relay/envelope"
)

// storage is what a broker needs of its store.
type storage interface {
	// Reopen returns the events that rebuild the core, after a clean stop or a crash.
	Reopen(clean bool) []record.Event
	Append([]record.Event) error
	Message(envelope.ID) (record.Message, error)
	History(store.Query) ([]record.Message, envelope.ID, error)
}

// memory keeps every batch, encoded, so that nothing but what the format holds survives.
type memory struct {
	journal [][]byte
	history map[envelope.ID]record.Message
}

func newMemory() *memory { return &memory{history: map[envelope.ID]record.Message{}} }

func (m *memory) Reopen(bool) (events []record.Event) {
	for _, batch := range m.journal {
		events = append(events, decode[[]record.Event](batch)...)
	}
	return events
}

func (m *memory) Append(events []record.Event) error {
	batch := encode(events)
	m.journal = append(m.journal, batch)
	for _, e := range decode[[]record.Event](batch) {
		switch {
		case e.Part != nil:
			m.history[e.Part.ID] = m.history[e.Part.ID].With(e)
		case e.Text != nil:
			m.history[e.Text.ID] = m.history[e.Text.ID].With(e)
		}
	}
	return nil
}

func (m *memory) Message(id envelope.ID) (record.Message, error) {
	return slices.Clone(m.history[id]), nil
}

func (m *memory) History(q store.Query) (page []record.Message, next envelope.ID, err error) {
	for _, id := range slices.Sorted(maps.Keys(m.history)) {
		message := m.history[id]
		first := message.First()
		involved := q.Session == 0 || first.From.ID == q.Session || first.To.ID == q.Session
		inChain := q.Chain == 0 || message.Any(func(p *record.Part) bool { return p.Root() == q.Chain })
		if id > q.After && involved && inChain && q.Allow(message) {
			page = append(page, slices.Clone(message))
		}
	}
	return page, 0, nil
}

// onDisk is the real store, with its journal and its archive.
type onDisk struct {
	*store.Store
	dir   string
	bus   *bus.Bus
	files *store.Files
}

func newOnDisk(t *testing.T) *onDisk {
	d := &onDisk{dir: filepath.Join(t.TempDir(), "store")}
	t.Cleanup(func() { d.close(true) })
	return d
}

func (d *onDisk) Reopen(clean bool) []record.Event {
	d.close(clean)
	d.bus, d.files = must(bus.Start(zerolog.Nop())), must(store.Lock(d.dir, d.dir))
	opened := must(store.Open(store.Options{
		// The store trims by the real clock, which is not the world's.
		Files: d.files, Limits: store.Limits{Bytes: math.MaxInt64, Age: math.MaxInt64}, Fail: check,
		StartStream: func(dir string) (s store.Stream, err error) {
			s.JetStream, s.Alive, err = d.bus.JetStream(dir)
			return s, err
		},
	}))
	if opened.Damage != "" {
		panic(opened.Damage)
	}
	d.Store = opened.Store
	return opened.Events
}

func (d *onDisk) close(clean bool) {
	if d.Store != nil {
		check(d.Close(clean))
		d.bus.Close()
		check(d.files.Close())
	}
}

func encode[T any](v T) []byte { return must(cbor.Marshal(v)) }

func decode[T any](data []byte) (v T) {
	check(cbor.Unmarshal(data, &v))
	return v
}
