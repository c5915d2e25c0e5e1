package store

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
)

func unread(id envelope.ID) []record.Event {
	return messageEvents(id, envelope.Queued, time.Now(), "unread")
}

// mustHave opens a store, and checks that it has that many unread messages and no damage.
func mustHave(t *testing.T, dir Dir, count int) {
	t.Helper()
	o, end := openAsItIs(t, dir, roomy)
	defer end(false)
	if got := len(texts(o.Events)); got != count || o.Damage != "" {
		t.Fatalf("%d of %d messages are there, with the damage %q", got, count, o.Damage)
	}
}

func TestANewStoreTakesBatchesBeforeAndWhileItStartsItsJournal(t *testing.T) {
	t.Parallel()
	dir := Dir(t.TempDir())
	o, end := openAsItIs(t, dir, roomy)
	must(t, o.Append(unread(1)))
	mustHave(t, copyOf(t, dir), 1)
	id := envelope.ID(1)
	for late := time.Now().Add(patience); !o.journal.used; {
		if time.Now().After(late) {
			t.Fatal("no batch has gone to the journal")
		}
		id++
		must(t, o.Append(unread(id)))
	}
	end(false)
	mustHave(t, dir, int(id))
}

func TestADirectBatchThatIsLostWithARootPageIsReported(t *testing.T) {
	t.Parallel()
	dir := Dir(t.TempDir())
	o, end := openAsItIs(t, dir, roomy)
	must(t, errors.Join(o.Append(unread(1)), o.Append(unread(2))))
	end(false)
	data, err := os.ReadFile(dir.archive())
	must(t, err)
	const commitAt = 64 // In a root page, the number of its commit.
	newest := commitAt
	if other := os.Getpagesize() + commitAt; binary.NativeEndian.Uint64(data[other:]) > binary.NativeEndian.Uint64(data[newest:]) {
		newest = other
	}
	data[newest+7] ^= 1
	must(t, os.WriteFile(dir.archive(), data, 0o600))

	o, end = openAsItIs(t, dir, roomy)
	end(false)
	kept, _ := filepath.Glob(dir.damaged() + "/*/*")
	if len(texts(o.Events)) != 1 || !strings.Contains(o.Damage, "the last 1 writes") || len(kept) != 2 {
		t.Fatalf("%d messages are there, with the damage %q and the files %q", len(texts(o.Events)), o.Damage, kept)
	}
	mustHave(t, dir, 1) // It is reported once.
}

func TestTheJournalThatAStopLeavesIsUsedAgainUnlessItIsHarmed(t *testing.T) {
	t.Parallel()
	stopped := Dir(t.TempDir())
	o, end := open(t, stopped, roomy)
	must(t, o.Append(unread(1)))
	end(true)
	blocks, _ := filepath.Glob(filepath.Join(stopped.Journal(), blocksFolder, "*.blk"))
	block, err := filepath.Rel(string(stopped), blocks[0])
	must(t, err)
	flip := func(at int) func(Dir) error {
		return func(dir Dir) error {
			data, err := os.ReadFile(dir.join(block))
			data[at] ^= 0x10
			return errors.Join(err, os.WriteFile(dir.join(block), data, 0o600))
		}
	}
	for harm, change := range map[string]func(Dir) error{
		"none":     func(Dir) error { return nil },
		"removed":  func(dir Dir) error { return os.RemoveAll(dir.Journal()) },
		"emptied":  func(dir Dir) error { return os.Truncate(dir.join(block), 0) },
		"length":   flip(0),
		"sequence": flip(6),
		"time":     flip(14),
		"checksum": flip(25),
	} {
		t.Run(harm, func(t *testing.T) {
			dir := copyOf(t, stopped)
			must(t, change(dir))
			o, end := openAsItIs(t, dir, roomy)
			if kept := o.journaling.Load(); harm == "none" && !kept || o.Damage != "" {
				t.Errorf("the journal was kept: %t, with the damage %q", kept, o.Damage)
			} else if !kept {
				must(t, o.startJournal())
			}
			must(t, o.Append(unread(2)))
			end(false)
			mustHave(t, dir, 2)
		})
	}
}

func TestALongBacklogGoesToTheArchiveInPiecesOfWholeBatches(t *testing.T) {
	t.Parallel()
	var b backlog
	for id := envelope.ID(1); id <= 5; id++ {
		b.add(unread(id), uint64(id), pieceBytes/2)
	}
	var got []uint64
	must(t, b.eachPiece(func(events []record.Event, last uint64, more bool) error {
		if end := events[len(events)-1].Text; end == nil || uint64(end.ID) != last || more != (last < 5) {
			t.Errorf("the piece up to %d ends with %v, and has more: %t", last, end, more)
		}
		got = append(got, uint64(len(events)))
		return nil
	}))
	if !slices.Equal(got, []uint64{4, 4, 2}) {
		t.Errorf("the pieces have %v events", got)
	}
}
