package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/bus"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var roomy = Limits{Bytes: 1 << 30, Age: time.Hour}

// open is openAsItIs for a store whose batches all go to its journal.
func open(t *testing.T, dir Dir, limits Limits) (o Opened, end func(clean bool)) {
	t.Helper()
	o, end = openAsItIs(t, dir, limits)
	if !o.journaling.Load() {
		must(t, o.startJournal())
	}
	return o, end
}

// openAsItIs opens a store on a real JetStream. Its end is clean, or as after a kill.
func openAsItIs(t *testing.T, dir Dir, limits Limits) (o Opened, end func(clean bool)) {
	t.Helper()
	b, err := bus.Start(zerolog.Nop())
	must(t, err)
	files, err := Lock(string(dir), string(dir))
	must(t, err)
	o, err = Open(Options{Files: files, Limits: limits, Fail: func(err error) { t.Error(err) }, StartStream: func(dir string) (s Stream, err error) {
		s.JetStream, s.Alive, err = b.JetStream(dir)
		return s, err
	}})
	must(t, err)
	return o, func(clean bool) {
		must(t, o.Close(clean))
		b.Close()
		must(t, files.Close())
	}
}

func messageEvents(id envelope.ID, state envelope.State, sent time.Time, text string) []record.Event {
	return []record.Event{
		{Part: &record.Part{ID: id, From: record.Party{ID: 1}, To: record.Party{ID: 2}, State: state, Bytes: len(text), SentAt: sent.UnixNano()}},
		{Text: &record.Text{ID: id, Text: text}},
	}
}

func texts(events []record.Event) map[envelope.ID]string {
	found := map[envelope.ID]string{}
	for _, e := range events {
		if e.Text != nil {
			found[e.Text.ID] = e.Text.Text
		}
	}
	return found
}

func TestABatchOfSeveralRecordsCountsOnlyWhenWhole(t *testing.T) {
	t.Parallel()
	dir, long := Dir(t.TempDir()), strings.Repeat("x", recordBytes+recordBytes/2)
	o, end := open(t, dir, roomy)
	must(t, o.Append(messageEvents(1, envelope.Queued, time.Now(), long)))
	_, err := o.journal.js.Publish(t.Context(), subject, []byte{flagFirst, 0x82, 0xa1})
	must(t, err)
	end(false)

	o, end = open(t, dir, roomy)
	must(t, o.Append(messageEvents(2, envelope.Queued, time.Now(), "after the unfinished batch")))
	end(false)

	o, end = open(t, dir, roomy)
	defer end(true)
	if got := texts(o.Events); len(got) != 2 || got[1] != long || o.Damage != "" {
		t.Fatalf("got %d messages, the first of %d bytes, and the damage %q", len(got), len(got[1]), o.Damage)
	}
}

func TestTrimmingDropsTheOldestHistoryAndNeverUnreadMail(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("x", 600) // With its row, it counts as 1000 bytes.
	for name, c := range map[string]struct {
		limits Limits
		oldest envelope.ID
	}{"by size": {Limits{Bytes: 10_000, Age: 1000 * time.Hour}, 91}, "by age": {Limits{Bytes: 1 << 30, Age: 30*time.Hour + time.Minute}, 70}} {
		t.Run(name, func(t *testing.T) {
			dir := Dir(t.TempDir())
			o, end := open(t, dir, c.limits)
			for id := envelope.ID(1); id <= 100; id++ {
				state := envelope.Delivered
				if id == 1 {
					state = envelope.Queued
				}
				must(t, o.Append(messageEvents(id, state, time.Now().Add(-time.Duration(100-id)*time.Hour), text)))
			}
			must(t, o.Checkpoint())
			for _, q := range []Query{{}, {Session: 2}} {
				page, _, err := o.History(q)
				must(t, err)
				if len(page) != int(102-c.oldest) || page[0].First().ID != 1 || page[1].First().ID != c.oldest {
					t.Fatalf("history has %d messages, from %s and %s", len(page), page[0].First().ID, page[1].First().ID)
				}
			}
			end(true)
			o, end = open(t, dir, c.limits)
			defer end(true)
			if got := texts(o.Events); len(got) != 1 || got[1] != text || o.Events[0].Marks.Message != 100 {
				t.Fatalf("a restart has %d live messages, and the marks %+v", len(got), o.Events[0].Marks)
			}
		})
	}
}

func TestTheJournalIsTrimmedBehindCheckpoints(t *testing.T) {
	t.Parallel()
	dir, text := Dir(t.TempDir()), strings.Repeat("x", 256<<10)
	o, end := open(t, dir, roomy)
	const count = 80
	for id := envelope.ID(1); id <= count; id++ {
		must(t, o.Append(messageEvents(id, envelope.Queued, time.Now(), text)))
		must(t, o.Checkpoint())
	}
	info, err := o.journal.stream.Info(t.Context())
	must(t, err)
	if info.State.Bytes > 2*journalBytes {
		t.Errorf("the journal holds %d bytes", info.State.Bytes)
	}
	end(false)
	o, end = open(t, dir, roomy)
	defer end(true)
	if got := len(texts(o.Events)); got != count || o.Damage != "" {
		t.Fatalf("got %d messages, and the damage %q", got, o.Damage)
	}
}

func TestAStoreOfALaterFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	dir := Dir(t.TempDir())
	must(t, os.WriteFile(dir.format(), []byte("relay store format 999\n"), 0o600))
	files, err := Lock(string(dir), string(dir))
	must(t, err)
	defer func() { must(t, files.Close()) }()
	_, err = Open(Options{Files: files})
	if _, missing := os.Stat(dir.archive()); err == nil || !strings.Contains(err.Error(), "format 999") || !errors.Is(missing, fs.ErrNotExist) {
		t.Fatalf("opening gave %v, and the archive %v", err, missing)
	}
}

func TestStoresOfEveryReleasedFormatKeepTheirTasks(t *testing.T) {
	t.Parallel()
	fixtures, _ := filepath.Glob("../../../integration/testdata/stores/*")
	var got string
	for _, fixture := range fixtures {
		dir := Dir(t.TempDir())
		must(t, os.CopyFS(string(dir), os.DirFS(fixture)))
		o, end := open(t, dir, roomy)
		for _, e := range o.Events {
			if e.Task != nil {
				got += fmt.Sprintln(e.Task.ID, e.Task.Title, e.Task.From.Name, e.Task.State, e.Task.After)
			}
		}
		end(true)
	}
	if got != strings.Repeat("t1 first ann pending []\nt2 second ann pending [t1]\n", max(1, len(fixtures))) {
		t.Fatalf("the tasks are:\n%s", got)
	}
}

func TestTrimmingKeepsAllOfAMessageThatHasAnOpenQuestion(t *testing.T) {
	t.Parallel()
	o, end := open(t, Dir(t.TempDir()), Limits{Bytes: 1, Age: time.Hour})
	defer end(true)
	events := messageEvents(1, envelope.Delivered, time.Now(), "news")
	question := *events[0].Part
	question.Index, question.Question, question.Open = 1, true, true
	answered := question
	answered.Open, answered.Answer = false, 2
	for _, step := range []struct {
		events []record.Event
		want   string
	}{
		{append(events, record.Event{Part: &question}, record.Event{Text: &record.Text{ID: 1, Index: 1, Text: "why?"}}), "news\nwhy?"},
		{[]record.Event{{Part: &answered}}, ""},
	} {
		must(t, o.Append(step.events))
		must(t, o.Checkpoint())
		m, err := o.Message(1)
		must(t, err)
		if m.Text() != step.want {
			t.Fatalf("the history has %q, and not %q", m.Text(), step.want)
		}
	}
}
