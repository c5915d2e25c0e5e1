// Package store keeps the broker's events on disk. A batch counts once the
// journal, a JetStream stream, has synced it. Checkpoints then fold batches
// into the archive, which serves restarts and history, and the journal is
// trimmed behind them.
//
// A power cut loses no batch that counts, because writes keep this order:
//
//  1. The archive and the store's folder are synced before any batch is taken.
//  2. The journal's folders are synced before the archive says that it has a journal.
//     Only then does a batch go there. Until then it is committed to the archive itself.
//  3. The archive has a record before the journal drops it.
//  4. The archive says that it has no journal while the journal is being emptied,
//     since JetStream does that in several steps.
//  5. A clean stop leaves the file "stopped" after everything else is synced. The next
//     opening removes it, and syncs that, before it takes a batch.
//
// A clean stop leaves an empty journal, with steps 1 and 2 done. So the next
// opening syncs only the removal of "stopped".
package store

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/relay/relay/broker/internal/archive"
	"github.com/relay/relay/broker/internal/record"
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
	// watchEvery is how often an idle store looks at its files, and at the age of its history.
	watchEvery = 2 * time.Second
)

// Limits bound the history.
type Limits = archive.Limits

// ErrDamaged marks stored bytes that are not what was written.
var ErrDamaged = archive.ErrDamaged

// Store is an open store. One goroutine appends, and any may read.
type Store struct {
	files   *Files
	limits  Limits
	journal *journal
	archive *archive.Archive
	// archiveEnd has the archive's count of direct batches.
	archiveEnd mark
	// journaling is set, with checkpointing held, once batches go to the journal.
	journaling atomic.Bool
	// fail reports that the store has to be closed and opened again.
	fail func(error)

	// appending guards the journal. It is taken after checkpointing, and before mu.
	appending sync.Mutex
	// journalDown is why the journal, having been emptied, could not be put back in use.
	journalDown error

	mu sync.Mutex
	// backlog is what the archive lacks, apart from what a checkpoint is writing.
	backlog, writing *backlog

	// checkpointing guards the archive's head and the fields below it.
	checkpointing sync.Mutex
	untrimmed     int
	broken        error
	erasure       erasure
	// direct counts the batches that went straight to the archive since it was opened.
	direct int

	nudge, closing, closed chan struct{}
}

// Append stores a batch, and returns once it is on disk. After an error the
// batch may or may not be there, and the store has to be opened again.
func (s *Store) Append(events []record.Event) error {
	if !s.journaling.Load() {
		if stored, err := s.appendDirect(events); stored || err != nil {
			return err
		}
	}
	s.appending.Lock()
	last, size, err := s.journal.append(events)
	// The files are checked after the write, so that none can go between the check and the write.
	if err = cmp.Or(s.inPlace(err == nil), err); err != nil {
		s.appending.Unlock()
		return err
	}
	s.mu.Lock()
	b := s.backlog
	b.add(events, last, size)
	behind, news := b.bytes > backlogBytes, b.batches == 1 || b.due()
	s.mu.Unlock()
	s.appending.Unlock()
	if behind {
		_ = s.Checkpoint() // The batch is safe either way, and a failure has been reported.
	} else if news {
		s.wake()
	}
	return nil
}

// wake has run look for work: starting the journal, or else a checkpoint.
func (s *Store) wake() {
	select {
	case s.nudge <- struct{}{}:
	default:
	}
}

func (s *Store) run(upToDate bool) {
	defer close(s.closed)
	timer := time.NewTimer(checkpointPause)
	defer timer.Stop()
	if upToDate {
		timer.Stop()
	}
	// Each step reports its own failure.
	for tick := time.Tick(watchEvery); ; {
		select {
		case <-s.closing:
			return
		case <-s.nudge:
			s.mu.Lock()
			due := s.backlog.due()
			s.mu.Unlock()
			if !s.journaling.Load() {
				_ = s.startJournal()
			} else if due {
				_ = s.Checkpoint()
			} else {
				timer.Reset(checkpointPause)
			}
		case <-timer.C:
			_ = s.maintain(s.checkpoint)
		case <-tick:
			if s.watch() == nil {
				_ = s.maintain(s.sweep)
			}
		}
	}
}

// maintain runs a step that writes to the archive. If it fails, that is reported, and no step runs after it.
func (s *Store) maintain(step func() error) error {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
	if s.broken != nil {
		return s.broken
	}
	if err := step(); err != nil {
		s.broken = s.noted(cmp.Or(s.watch(), err))
		s.fail(s.broken)
	}
	return s.broken
}

// Checkpoint brings the archive up to date with the journal.
func (s *Store) Checkpoint() error {
	return s.maintain(func() error {
		if s.backlogSize() == 0 {
			return nil
		}
		return s.checkpoint()
	})
}

func (s *Store) backlogSize() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog.bytes
}

func (s *Store) checkpoint() error {
	previous := s.archive.Position()
	if err := s.fold(); err != nil || s.untrimmed < journalBytes || previous <= 1 {
		return err
	}
	// The journal keeps one checkpoint more than it must: with its newest root
	// page unreadable, the archive falls back to the one before.
	s.untrimmed = 0
	s.appending.Lock()
	defer s.appending.Unlock()
	if err := s.inPlace(false); err != nil {
		return err
	}
	return s.journal.trim(previous)
}

// fold moves the backlog into the archive, and trims the history.
func (s *Store) fold() error {
	s.mu.Lock()
	b := s.backlog
	s.writing, s.backlog = b, &backlog{}
	s.mu.Unlock()
	dropped := false
	err := b.eachPiece(func(events []record.Event, last uint64, _ bool) error {
		some, err := s.archive.Fold(events, last, s.limits)
		dropped = dropped || some
		return err
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.writing = nil
	s.mu.Unlock()
	s.untrimmed += b.bytes
	s.scheduleErasure(b.bytes, dropped)
	return nil
}

// noted returns err. If it is damage, the next opening salvages the archive.
func (s *Store) noted(err error) error {
	if !errors.Is(err, ErrDamaged) {
		return err
	}
	if replaced := s.watch(); replaced != nil {
		return replaced // The damage is not in the archive that the next opening will find.
	}
	_ = os.WriteFile(s.files.dir.suspect(), []byte(err.Error()), 0o600) // Without it, the damage is found again.
	s.fail(err)
	return err
}

// HistoryBytes returns what counts toward the history's limit.
func (s *Store) HistoryBytes() int64 {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
	return s.archive.HistoryBytes()
}

// Close closes the store. If clean is set and the archive has not failed, it is left
// with everything and without trimmed text, and the journal is left empty.
func (s *Store) Close(clean bool) (err error) {
	close(s.closing)
	<-s.closed
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
	// An archive that is only missing its journal can still take the backlog, unless it has failed to take an earlier one.
	sound := s.broken == nil || errors.Is(s.broken, ErrReplaced) && s.writing == nil
	if clean && sound && s.archive.Unchanged(s.files.dir.archive()) == nil {
		err = s.noted(s.finish())
	}
	s.broken = cmp.Or(s.broken, os.ErrClosed)
	return errors.Join(err, s.journal.close(), s.archiveEnd.close(), s.archive.Close())
}

func (s *Store) finish() error {
	if err := s.fold(); err != nil {
		return err
	}
	// A journal that cannot be kept, as when it was replaced or the disk is full, is removed instead.
	if s.leaveEmptyJournal() != nil {
		if err := s.archive.SetJournal(false); err != nil {
			return err
		}
		s.files.journalSpent = true
	}
	// Erasing commits too, so both of the archive's root pages have every row.
	s.erasure.written = 0
	if err := s.eraseArchive(); err != nil {
		return err
	}
	_ = os.WriteFile(s.files.dir.stopped(), nil, 0o600) // Without it, the next opening only takes longer.
	return nil
}

// leaveEmptyJournal spares the next broker the work of starting a journal.
func (s *Store) leaveEmptyJournal() error {
	if err := s.emptyJournal(); err != nil || s.journaling.Load() {
		return err
	}
	if err := s.makeJournal(s.archive.Position()); err != nil {
		return err
	}
	return s.useJournal()
}
