package store

import "github.com/relay/relay/broker/internal/record"

// pieceBytes is the most that goes into one transaction of the archive, which holds two more
// copies of it. A single batch may be larger, and is never cut.
const pieceBytes = 2 << 20

// backlog is a run of batches that the journal has.
type backlog struct {
	events         []record.Event
	last           uint64
	bytes, batches int
	// cuts are the ends of batches at which the run is cut into pieces.
	cuts []cut
}

// A cut has a backlog's count of events, its last sequence and its bytes, as they were after some batch.
type cut struct {
	events int
	last   uint64
	bytes  int
}

// add takes a batch, with the sequence of its last record and its size.
func (b *backlog) add(events []record.Event, last uint64, size int) {
	var previous cut
	if len(b.cuts) > 0 {
		previous = b.cuts[len(b.cuts)-1]
	}
	if piece := b.bytes - previous.bytes; piece > 0 && piece+size > pieceBytes {
		b.cuts = append(b.cuts, cut{len(b.events), b.last, b.bytes})
	}
	b.events = append(b.events, events...)
	b.last, b.bytes, b.batches = last, b.bytes+size, b.batches+1
}

// due reports whether the backlog is long enough for a checkpoint.
func (b *backlog) due() bool { return b.bytes >= checkpointBytes || b.batches >= checkpointBatches }

// eachPiece gives store the events in pieces of whole batches, each with its last sequence. There is at least one.
func (b *backlog) eachPiece(store func(events []record.Event, last uint64, more bool) error) error {
	from := 0
	for _, c := range b.cuts {
		if err := store(b.events[from:c.events], c.last, true); err != nil {
			return err
		}
		from = c.events
	}
	return store(b.events[from:], b.last, false)
}
