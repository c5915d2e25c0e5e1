package store

import (
	"time"

	"github.com/relay/relay/broker/internal/disk"
)

const (
	// Erasing takes about a hundredth of a busy store's time, with a pause within these bounds.
	erasePauseFactor            = 100
	shortestPause, longestPause = 2 * time.Second, time.Minute
	// rewrittenRowsStay is the longest that old versions of rows wait to be erased when nothing is deleted.
	rewrittenRowsStay = time.Hour
	// worthCompacting is the least free space for which the archive is copied.
	worthCompacting = 128 << 10
)

// erasure schedules the removal from the files of rows that were deleted or rewritten.
// Its times are the wall clock's, which goes on while the machine sleeps.
type erasure struct {
	// due is zero while there is nothing to erase.
	due time.Time
	// notBefore ends the pause after the last erasure. It is on the monotonic clock.
	notBefore time.Time
	// written counts the bytes that were stored since the last erasure.
	written int64
}

// within asks for an erasure after d at the latest.
func (e *erasure) within(d time.Duration) {
	if at := time.Now().Add(d).Round(0); e.due.IsZero() || at.Before(e.due) {
		e.due = at
	}
}

func (e *erasure) ready() bool {
	now := time.Now()
	return !e.due.IsZero() && !now.Before(e.due) && !now.Before(e.notBefore)
}

// scheduleErasure notes that the archive has taken that many bytes, and whether it dropped rows.
func (s *Store) scheduleErasure(bytes int, dropped bool) {
	s.erasure.written += int64(bytes)
	if dropped {
		s.erasure.within(0)
	} else if bytes > 0 {
		s.erasure.within(min(s.limits.Age, rewrittenRowsStay))
	}
}

// sweep trims history that has become too old, and erases what is due.
func (s *Store) sweep() error {
	if !s.archive.Expired(s.limits) && !s.erasure.ready() {
		return nil
	}
	if err := s.checkpoint(); err != nil || !s.erasure.ready() {
		return err
	}
	began := time.Now()
	if err := s.emptyJournal(); err != nil {
		return err
	}
	err := s.eraseArchive()
	s.erasure.notBefore = time.Now().Add(min(max(erasePauseFactor*time.Since(began), shortestPause), longestPause))
	return err
}

// sweepAtStart trims and erases while the journal is still empty. If the store
// was left erased and nothing is trimmed, it writes nothing.
func (s *Store) sweepAtStart(erased bool) error {
	before := s.archive.HistoryBytes()
	if err := s.fold(); err != nil {
		return err
	}
	if !erased || s.archive.HistoryBytes() != before {
		return s.eraseArchive()
	}
	if spareBytes(s.archive.Space()) > 0 {
		s.erasure.within(0) // The last broker had no room for a smaller copy.
	}
	return nil
}

// spareBytes returns how far an archive's free space is over what is worth giving back.
func spareBytes(used, free int64) int64 { return free - max(used, worthCompacting) }

// emptyJournal removes every record from the journal's files. Sends wait for it,
// so the caller makes a checkpoint first. While the journal is being emptied the
// archive says that it has none, so after a crash whatever is left of it is thrown away.
func (s *Store) emptyJournal() error {
	s.appending.Lock()
	defer s.appending.Unlock()
	if err := s.inPlace(false); err != nil || !s.journal.used {
		return err
	}
	s.journalDown = s.restartJournal()
	return s.journalDown
}

func (s *Store) restartJournal() error {
	if err := s.fold(); err != nil {
		return err
	}
	if err := s.archive.SetJournal(false); err != nil {
		return err
	}
	if err := s.journal.empty(); err != nil {
		return err
	}
	s.untrimmed = 0
	// JetStream has put a new folder in the place of the one with the records, and has synced neither it nor the one above.
	if err := disk.SyncTree(s.files.journal.Path() + "/" + streamFolder); err != nil {
		return err
	}
	return s.useJournal()
}

// eraseArchive erases the archive's free pages, and gives them back to the disk
// if they are most of the file and the present traffic will not soon fill them again.
func (s *Store) eraseArchive() error {
	used, free := s.archive.Space()
	soonFilled := 4 * s.erasure.written
	s.erasure.due, s.erasure.written = time.Time{}, 0
	switch spare := spareBytes(used, free); {
	case spare > soonFilled:
		// A copy must hold up neither sends, through a full backlog, nor a stop.
		done, err := s.archive.Compact(func() bool { return s.backlogSize() > backlogBytes/2 || used > backlogBytes && s.isClosing() })
		if err != nil {
			return err
		}
		if !done {
			s.erasure.within(longestPause)
		}
	case spare > 0:
		s.erasure.within(0) // The traffic may have ended by the next time.
	}
	return s.archive.Erase()
}

func (s *Store) isClosing() bool {
	select {
	case <-s.closing:
		return true
	default:
		return false
	}
}
