package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/relay/relay/broker/internal/archive"
	"github.com/relay/relay/broker/internal/disk"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// Stream is JetStream, running on a journal's folder.
type Stream struct {
	JetStream jetstream.JetStream
	// Alive ends, with a cause, when JetStream reports that it cannot write.
	Alive context.Context
}

// Options say how to open a store.
type Options struct {
	Files  *Files
	Limits Limits
	// StartStream starts JetStream on the folder.
	StartStream func(dir string) (Stream, error)
	// Fail is called when a store that was open has to be opened again.
	Fail func(error)
}

// Opened is a store, with what was in it.
type Opened struct {
	*Store
	// Events rebuild the state.
	Events []record.Event
	// Damage describes what could not be read, and where the files are kept.
	Damage string
}

// opening is the work of Open.
type opening struct {
	Options
	Opened
	Dir      Dir
	findings []string
	// older is set if the store was of an earlier format, which erased nothing.
	older bool
	// kept is the folder for this opening's damaged files.
	kept string
}

// Open opens the store, or creates it. It serves whatever is readable of a
// damaged one, and keeps the damaged files.
func Open(options Options) (Opened, error) {
	o := &opening{Options: options, Dir: options.Files.dir}
	o.kept = filepath.Join(o.Dir.damaged(), time.Now().UTC().Format("20060102T150405.000Z"))
	o.Store = &Store{
		files: o.Files, limits: o.Limits, fail: o.Fail, backlog: &backlog{},
		nudge: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	if err := o.Dir.CheckFormat(); err != nil {
		return Opened{}, err
	}
	if err := o.openArchive(); err != nil {
		return Opened{}, err
	}
	small, erased := o.archive.Small(), !o.archive.HasJournal() && !o.older // A clean stop erases.
	end, err := os.OpenFile(o.Dir.join("journal.end"), os.O_RDWR|os.O_CREATE, 0o600)
	if o.journal = (&journal{end: end}); err == nil {
		err = o.openJournal()
	}
	if err == nil {
		err = o.upgrade()
	}
	// A large archive is trimmed and erased in the background, so that it starts as quickly.
	o.erasure.within(0)
	if err == nil && small {
		err = o.sweepAtStart(erased)
	}
	if err != nil {
		_ = o.journal.close()
		if errors.Is(err, ErrDamaged) {
			_ = os.WriteFile(o.Dir.suspect(), []byte(err.Error()), 0o600) // Without it, the damage is found again.
		}
		return Opened{}, errors.Join(err, o.archive.Close())
	}
	go o.run(small)
	return o.Opened, nil
}

func (o *opening) openArchive() (err error) {
	format, err := o.Dir.readFormat()
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && !exists(o.Dir.archive()):
		err = archive.Create(o.Dir.archive())
		err = errors.Join(err, disk.SyncDir(string(o.Dir)+"/.."))
	case errors.Is(err, ErrDamaged):
		o.findings = append(o.findings, "the FORMAT file is unreadable")
		err = o.keep(o.Dir.format())
	case missing:
		err = nil
	}
	// From here on, an earlier release refuses the store, whatever becomes of the upgrade.
	if o.older = format != Format; err == nil && o.older {
		err = o.Dir.writeFormat()
	}
	if err != nil {
		return err
	}
	if why, unsuspected := os.ReadFile(o.Dir.suspect()); unsuspected == nil {
		o.findings = append(o.findings, "the archive is "+string(why))
	} else if err = o.load(); errors.Is(err, ErrDamaged) {
		o.findings = append(o.findings, "the archive is "+err.Error())
	} else {
		return err
	}
	if err := o.keep(o.Dir.archive()); err != nil {
		return err
	}
	if err := archive.Salvage(o.Dir.archive(), exists(o.Dir.Journal())); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(o.Dir.suspect()), o.load())
}

func (o *opening) load() (err error) {
	if o.archive, err = archive.Open(o.Dir.archive()); err != nil {
		return err
	}
	if err := o.loadEvents(); err != nil {
		return errors.Join(err, o.archive.Close())
	}
	return nil
}

func (o *opening) loadEvents() error {
	o.Events = nil
	return o.archive.Load(func(e record.Event) { o.Events = append(o.Events, e) })
}

// upgrade rewrites what is left of format 1 among the live rows, now that the archive has all of
// the journal. That is one transaction, so after a kill it has happened whole, or happens at the next start.
func (o *opening) upgrade() error {
	if !slices.ContainsFunc(o.Events, record.Event.Outdated) {
		return nil
	}
	if err := o.loadEvents(); err != nil { // The journal's events may have had a row several times.
		return err
	}
	if err := o.archive.Rewrite(record.Upgrade(o.Events)); err != nil {
		return err
	}
	return o.loadEvents()
}

// keep links a damaged file into the folder for them.
func (o *opening) keep(path string) error {
	if err := os.MkdirAll(o.kept, 0o700); err != nil || !exists(path) {
		return err
	}
	return os.Link(path, filepath.Join(o.kept, filepath.Base(path)))
}

func (o *opening) openJournal() error {
	crashed := o.archive.HasJournal()
	if !crashed {
		if err := os.RemoveAll(o.Dir.Journal()); err != nil {
			return err
		}
	} else if !exists(o.Dir.spare()) && exists(o.Dir.Journal()) {
		draft := o.Dir.spare() + ".new"
		// On a nearly full disk it is better to start than to have the copy.
		if errors.Join(os.RemoveAll(draft), os.CopyFS(draft, os.DirFS(o.Dir.Journal()))) == nil {
			_ = os.Rename(draft, o.Dir.spare())
		}
		_ = os.RemoveAll(draft)
	}
	if err := o.Files.openJournal(); err != nil {
		return err
	}
	o.journal.block.folder = o.Files.journal
	stream, err := o.StartStream(o.Files.journal.Path())
	if err != nil {
		return err
	}
	o.journal.js, o.journal.ctx = stream.JetStream, stream.Alive
	b := &backlog{last: o.archive.Position()}
	var lost []string
	if crashed {
		if b.last, lost, err = o.journal.replay(b.last, b.add); err != nil {
			return err
		}
		o.findings = append(o.findings, lost...)
	}
	if len(o.findings) > 0 {
		b.add([]record.Event{{Marks: marksAfterDamage(time.Now())}})
		if err := o.report(len(lost) > 0); err != nil {
			return err
		}
	}
	o.Events = append(o.Events, b.events...)
	if crashed || len(b.events) > 0 {
		// With everything in the archive, the journal is free to start afresh.
		if err := o.archive.Recover(b.events, b.last); err != nil {
			return err
		}
	}
	if crashed && len(lost) == 0 {
		err = o.journal.trim(0)
	} else {
		err = o.journal.create(o.archive.Position() + 1)
	}
	if err != nil {
		return err
	}
	if err := o.useJournal(); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(o.Dir.spare()), os.RemoveAll(o.Dir.spare()+".new"))
}

// useJournal makes an empty journal last, and has the archive count on it.
func (s *Store) useJournal() error {
	if err := errors.Join(disk.SyncTree(s.files.journal.Path()+"/"), disk.SyncDir(string(s.files.dir))); err != nil {
		return err
	}
	// Twice, for both root pages: falling back to one that knows of no journal would throw the journal away.
	if err := s.archive.SetJournal(true); err != nil {
		return err
	}
	return s.archive.SetJournal(true)
}

func (o *opening) report(journalToo bool) error {
	if err := os.MkdirAll(o.kept, 0o700); err != nil {
		return err
	}
	if journalToo && exists(o.Dir.spare()) {
		if err := os.Rename(o.Dir.spare(), filepath.Join(o.kept, "journal")); err != nil {
			return err
		}
	}
	o.Damage = "the store was damaged (" + strings.Join(o.findings, "; ") + "); what is readable is served, and the damaged files are in " + o.Files.Explain(o.kept)
	return disk.Write(filepath.Join(o.kept, "REPORT"), []byte(strings.Join(o.findings, "\n")+"\n"))
}

// marksAfterDamage returns ids above any that may have been given out and
// lost: no broker has made 128 of them a millisecond since the epoch.
func marksAfterDamage(now time.Time) *record.Marks {
	epoch := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	floor := uint64(max(now.Sub(epoch).Milliseconds(), 0)) * 128
	return &record.Marks{Session: record.SessionID(floor), Message: envelope.ID(floor), Task: protocol.TaskID(floor)}
}
