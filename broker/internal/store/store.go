// Package store keeps the broker's events on disk. A batch counts once the
// journal, a JetStream stream, has synced it. Checkpoints then fold batches
// into the archive, which serves restarts and history, and the journal is
// trimmed behind them.
package store

import (
	"errors"
	"math"
	"os"
	"sync"
	"time"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
)

const (
	// A checkpoint follows this much journal, or this long a pause. Together
	// they bound the replay after a crash.
	checkpointBytes   = 1 << 20
	checkpointBatches = 2000
	checkpointPause   = 2 * time.Second
	// backlogBytes is how far checkpoints may fall behind before writers wait.
	backlogBytes = 32 << 20
	// journalBytes is how much journal gathers before it is trimmed.
	journalBytes = 4 << 20
	ageCheck     = time.Hour
)

// Limits bound the history.
type Limits struct {
	Bytes int64
	Age   time.Duration
}

// Store is an open store. One goroutine appends, and any may read.
type Store struct {
	dir     Dir
	limits  Limits
	journal *journal
	archive *archive
	// fail reports that the store has to be closed and opened again.
	fail func(error)

	mu sync.Mutex
	// backlog is what the archive lacks, apart from what a checkpoint is writing.
	backlog, writing *backlog

	// checkpointing guards the archive's head and the fields below it.
	checkpointing sync.Mutex
	untrimmed     int
	broken        error

	nudge, closing, closed chan struct{}
}

// backlog is a run of batches that the journal has.
type backlog struct {
	events         []record.Event
	last           uint64
	bytes, batches int
	entries        map[envelope.ID]record.Entry
}

func (b *backlog) add(events []record.Event) {
	b.events = append(b.events, events...)
	b.index(events)
}

func (b *backlog) index(events []record.Event) {
	if b.entries == nil {
		b.entries = map[envelope.ID]record.Entry{}
	}
	for _, e := range events {
		if e.Message != nil {
			b.entries[e.Message.ID] = record.Entry{Message: e.Message, Text: b.entries[e.Message.ID].Text}
		} else if e.Text != nil {
			b.entries[e.Text.ID] = record.Entry{Message: b.entries[e.Text.ID].Message, Text: e.Text.Text}
		}
	}
}

// entry returns older, brought up to date with what b has of the message.
func (b *backlog) entry(id envelope.ID, older record.Entry) record.Entry {
	e, ok := b.entries[id]
	if !ok {
		return older
	}
	if e.Text == "" {
		e.Text = older.Text
	}
	return e
}

// Append stores a batch, and returns once it is on disk. After an error the
// batch may or may not be there, and the store has to be opened again.
func (s *Store) Append(events []record.Event) error {
	last, size, err := s.journal.append(events)
	if err != nil {
		return err
	}
	s.mu.Lock()
	b := s.backlog
	b.add(events)
	b.last, b.bytes, b.batches = last, b.bytes+size, b.batches+1
	behind, news := b.bytes > backlogBytes, b.batches == 1 || b.due()
	s.mu.Unlock()
	if behind {
		_ = s.Checkpoint() // The batch is safe either way, and a failure has been reported.
	} else if news {
		select {
		case s.nudge <- struct{}{}:
		default:
		}
	}
	return nil
}

func (b *backlog) due() bool { return b.bytes >= checkpointBytes || b.batches >= checkpointBatches }

func (s *Store) run() {
	defer close(s.closed)
	timer := time.NewTimer(checkpointPause)
	defer timer.Stop()
	for {
		select {
		case <-s.closing:
			return
		case <-s.nudge:
			s.mu.Lock()
			due := s.backlog.due()
			s.mu.Unlock()
			if !due {
				timer.Reset(checkpointPause)
				continue
			}
		case <-timer.C:
			timer.Reset(ageCheck)
		}
		_ = s.checkpoint(true) // A failure has been reported.
	}
}

// Checkpoint brings the archive up to date with the journal.
func (s *Store) Checkpoint() error { return s.checkpoint(false) }

func (s *Store) checkpoint(evenIfEmpty bool) error {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
	if s.broken != nil {
		return s.broken
	}
	s.mu.Lock()
	b := s.backlog
	s.writing, s.backlog = b, &backlog{}
	s.mu.Unlock()
	if len(b.events) == 0 && !evenIfEmpty {
		return nil
	}
	previous := s.archive.head.Position
	if s.broken = s.fold(b); s.broken != nil {
		s.fail(s.noted(s.broken))
		return s.broken
	}
	s.mu.Lock()
	s.writing = nil
	s.mu.Unlock()
	// The journal keeps one checkpoint more than it must: with its newest root
	// page unreadable, the archive falls back to the one before.
	if s.untrimmed += b.bytes; s.untrimmed >= journalBytes && previous > 1 {
		s.untrimmed = 0
		if s.broken = s.journal.trim(previous); s.broken != nil {
			s.fail(s.broken)
		}
	}
	return s.broken
}

func (s *Store) fold(b *backlog) error {
	if err := s.archive.walk(math.MaxInt64); err != nil {
		return err
	}
	for events, done := b.events, false; !done; events = nil {
		err := s.archive.update(func(w *write) (err error) {
			w.head.Position = max(w.head.Position, b.last)
			if err := w.apply(events); err != nil {
				return err
			}
			done, err = w.trim(s.limits.Bytes, time.Now().Add(-s.limits.Age).UnixNano())
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// noted returns err. If it is damage, the next opening salvages the archive.
func (s *Store) noted(err error) error {
	if errors.Is(err, ErrDamaged) {
		_ = os.WriteFile(s.dir.suspect(), []byte(err.Error()), 0o600) // Without it, the damage is found again.
		s.fail(err)
	}
	return err
}

// HistoryBytes returns what counts toward the history's limit.
func (s *Store) HistoryBytes() int64 {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
	return s.archive.head.HistoryBytes
}

// Close closes the store. If clean is set and nothing has failed, the archive
// is left with everything, and the journal may be dropped.
func (s *Store) Close(clean bool) (err error) {
	close(s.closing)
	<-s.closed
	if clean {
		// Two commits, so that both of the archive's root pages have every row.
		if err = s.Checkpoint(); err == nil {
			s.checkpointing.Lock()
			err = s.archive.update(func(w *write) error { w.head.Journal = false; return nil })
			s.checkpointing.Unlock()
		}
	}
	return errors.Join(err, s.journal.end.Close(), s.archive.db.Close())
}
