package store

import (
	"cmp"

	"github.com/relay/relay/broker/internal/disk"
	"github.com/relay/relay/broker/internal/record"
)

// Starting a journal takes about twenty syncs, and no answer should wait for
// them. So a small store that has none, such as a new one, commits each batch
// straight to the archive, at two syncs instead of one. It goes on doing that
// while the journal is being started in the background.

// directBatches is how many batches a store takes before it starts a journal.
// They are more than one command writes, so its syncs do not compete with the journal's.
const directBatches = 4

// appendDirect stores a batch in the archive, unless the journal has come into use meanwhile.
func (s *Store) appendDirect(events []record.Event) (stored bool, err error) {
	err = s.maintain(func() error {
		if s.journaling.Load() {
			return nil
		}
		dropped, err := s.archive.FoldDirect(events, s.limits)
		if err != nil {
			return err
		}
		stored = true
		size := 0
		for _, e := range events {
			size += e.Size()
		}
		s.scheduleErasure(size, dropped)
		if s.direct++; s.direct == directBatches {
			s.wake()
		}
		// The files are checked after the write, so that none can go between the check and the write.
		return cmp.Or(s.watch(), s.archiveEnd.set(s.archive.Direct()))
	})
	return stored, err
}

// startJournal makes a journal, and puts it in use. Batches wait only for that last step.
func (s *Store) startJournal() error {
	s.checkpointing.Lock()
	position := s.archive.Position() // Direct batches do not move it.
	s.checkpointing.Unlock()
	made := s.makeJournal(position)
	return s.maintain(func() error {
		if made != nil {
			return made
		}
		s.appending.Lock()
		defer s.appending.Unlock()
		return s.useJournal()
	})
}

// makeJournal makes an empty journal that goes on from position, unless the opening left one, and syncs its folders.
func (s *Store) makeJournal(position uint64) error {
	if s.journal.stream == nil {
		if err := s.journal.create(position + 1); err != nil {
			return err
		}
	}
	return cmp.Or(disk.SyncTree(s.files.journal.Path()+"/"), disk.SyncDir(string(s.files.dir)))
}

// useJournal has the archive count on an empty journal, whose folders must have been synced.
func (s *Store) useJournal() error {
	// Twice, for both root pages: falling back to one that knows of no journal would throw the journal away.
	for range 2 {
		if err := s.archive.SetJournal(true); err != nil {
			return err
		}
	}
	s.journaling.Store(true)
	return nil
}
