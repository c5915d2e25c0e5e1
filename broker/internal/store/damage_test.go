package store

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/archive"
	"github.com/relay/relay/broker/internal/bus"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

var everyBit = flag.Bool("every-bit", false, "flip every bit of the start of each page of the archive, and not a few")

// reopen opens a store as the broker would, again if it turns out to be damaged, and returns its rows.
func reopen(dir Dir) (rows map[string]bool, damage string, err error) {
	for range 3 {
		b, err := bus.Start(zerolog.Nop())
		if err != nil {
			return nil, "", err
		}
		files, err := Lock(string(dir), string(dir))
		if err != nil {
			return nil, "", err
		}
		o, err := Open(Options{Files: files, Limits: roomy, Fail: func(error) {}, StartStream: func(dir string) (s Stream, err error) {
			s.JetStream, s.Alive, err = b.JetStream(dir)
			return s, err
		}})
		if err == nil {
			damage += o.Damage
			err = errors.Join(o.Append([]record.Event{{Marks: &record.Marks{}}}), o.Verify())
			_ = o.Close(false)
		}
		b.Close()
		_ = files.Close()
		if errors.Is(err, ErrDamaged) {
			continue
		}
		rows = map[string]bool{}
		for _, e := range o.Events {
			if e.Marks == nil {
				row, _ := archive.Seal(nil, &e)
				rows[string(row)] = true
			}
		}
		return rows, damage, err
	}
	return nil, damage, errors.New("it stays damaged")
}

// A row's checksum does not cover the pages that lead to it: their headers, counts and flags.
func TestAFlippedBitInAPagesHeaderLosesNoRowInSilence(t *testing.T) {
	t.Parallel()
	sound := Dir(t.TempDir())
	rows := func(from uint64) (events []record.Event) {
		for n := from; n < from+6; n++ {
			id := record.SessionID(n)
			events = append(events, record.Event{Session: &record.Session{ID: id, Name: fmt.Sprintf("%0200d", n)}}, record.Event{Guard: &record.Guard{Session: id}},
				record.Event{Task: &record.Task{ID: protocol.TaskID(n), Title: fmt.Sprintf("%0200d", n)}},
				record.Event{Item: &record.Item{Serial: n, Machine: fmt.Sprintf("%0200d", n), Cancel: &record.Origin{}}})
			events = append(events, messageEvents(envelope.ID(n), envelope.Queued, time.Now(), fmt.Sprintf("%0200d", n))...)
		}
		return events
	}
	o, end := open(t, sound, roomy)
	must(t, o.Append(rows(1)))
	end(true)
	o, end = open(t, sound, roomy)
	must(t, o.Append(rows(7))) // Only the journal has these.
	end(false)
	const all = 12 * 6
	whole, err := os.ReadFile(sound.archive())
	must(t, err)

	flips := [][2]int{{10, 2}, {15, 6}, {16, 0}, {30, 4}} // The count of rows, the page's length, the first row's flags, and a root page's own fields.
	for i := 0; *everyBit && i < 32*8; i++ {
		flips = append(flips, [2]int{i / 8, i % 8})
	}
	for page := 0; page < len(whole); page += os.Getpagesize() {
		if string(whole[page:page+16]) == string(make([]byte, 16)) {
			continue
		}
		for _, flip := range flips {
			dir, harmed := Dir(t.TempDir()), append([]byte(nil), whole...)
			harmed[page+flip[0]] ^= 1 << flip[1]
			must(t, errors.Join(os.CopyFS(string(dir), os.DirFS(string(sound))), os.WriteFile(dir.archive(), harmed, 0o600)))
			if got, damage, err := reopen(dir); err != nil || len(got) != all && damage == "" {
				t.Errorf("with bit %d of byte %d of page %d flipped: %d of %d rows, no damage reported, %v", flip[1], flip[0], page/os.Getpagesize(), len(got), all, err)
			}
			must(t, os.RemoveAll(string(dir)))
		}
	}
}
