package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// created is set if the store is new, and stopped if the last broker closed it clean.
	created, stopped bool
	// kept is the folder for this opening's damaged files.
	kept string
}

// Open opens the store, or creates it. It serves whatever is readable of a
// damaged one, and keeps the damaged files.
func Open(options Options) (Opened, error) {
	o := &opening{Options: options, Dir: options.Files.dir}
	o.kept = filepath.Join(o.Dir.damaged(), time.Now().UTC().Format("20060102T150405.000Z"))
	o.Store = &Store{
		files: o.Files, limits: o.Limits, journal: &journal{}, backlog: &backlog{},
		fail:  func(error) {}, // Until the store is open, a failure is returned instead.
		nudge: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	if err := o.Dir.CheckFormat(); err != nil {
		return Opened{}, err
	}
	if err := o.openFolder(); err != nil {
		return Opened{}, err
	}
	if err := o.openArchive(); err != nil {
		return Opened{}, err
	}
	small := o.archive.Small()
	if err := o.prepare(small); err != nil {
		_, _ = o.journal.close(), o.archiveEnd.close()
		if errors.Is(err, ErrDamaged) {
			_ = os.WriteFile(o.Dir.suspect(), []byte(err.Error()), 0o600) // Without it, the damage is found again.
		}
		return Opened{}, errors.Join(err, o.archive.Close())
	}
	o.fail = o.Fail
	go o.run(small)
	return o.Opened, nil
}

// prepare makes a store whose archive is open ready for batches.
func (o *opening) prepare(small bool) (err error) {
	if o.journal.end, err = openMark(o.Dir.join("journal.end")); err != nil {
		return err
	}
	if o.archiveEnd, err = openMark(o.Dir.join("archive.end")); err != nil {
		return err
	}
	if err := o.openJournal(); err != nil {
		return err
	}
	if err := o.upgrade(); err != nil {
		return err
	}
	if small {
		return o.sweepAtStart(o.created || o.stopped && !o.older)
	}
	// A large archive is trimmed and erased in the background, so that it starts as quickly.
	o.erasure.within(0)
	// It takes no direct batch, since the first would wait for the check of all its pages.
	if o.journaling.Load() {
		return nil
	}
	return o.startJournal()
}

// openFolder leaves the store's folder synced, with today's FORMAT and without the file of a clean stop.
// The sync also covers a file that the last broker had just renamed when it was killed.
func (o *opening) openFolder() error {
	err := os.Remove(o.Dir.stopped())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	o.stopped = err == nil
	format, err := o.Dir.readFormat()
	switch {
	case format == Format:
		return disk.SyncDir(string(o.Dir))
	case errors.Is(err, fs.ErrNotExist):
		// FORMAT comes last, because a store that has it and no archive is damaged.
		err, o.created = nil, !exists(o.Dir.archive())
		if o.created {
			err = archive.Create(o.Dir.archive())
		}
		err = errors.Join(err, disk.SyncDir(string(o.Dir)+"/.."))
	case errors.Is(err, ErrDamaged):
		o.findings = append(o.findings, "the FORMAT file is unreadable")
		err = o.keep(o.Dir.format())
	}
	if err != nil {
		return err
	}
	// From here on, an earlier release refuses the store, whatever becomes of the upgrade.
	o.older = true
	return o.Dir.writeFormat()
}

func (o *opening) openArchive() (err error) {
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

// keepCopy is keep for a file that stays in use. It fails if that file is kept already.
func (o *opening) keepCopy(path string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	if err := os.MkdirAll(o.kept, 0o700); err != nil {
		return err
	}
	to, err := os.OpenFile(filepath.Join(o.kept, filepath.Base(path)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = to.ReadFrom(from)
	return errors.Join(err, to.Close())
}

// openJournal goes on with the journal that a clean stop left. Any other is folded into
// the archive and emptied, and the store is then without a journal until startJournal.
func (o *opening) openJournal() error {
	expected := o.archive.HasJournal()
	if err := o.startStream(expected); err != nil {
		return err
	}
	b := &backlog{last: o.archive.Position()}
	var lost []string
	if expected {
		last, damage, err := o.journal.replay(b.last, b.add)
		if err != nil {
			return err
		}
		b.last, lost = last, damage
	}
	// After a clean stop the journal had nothing to lose, and both root pages had every row.
	if !o.stopped {
		o.findings = append(o.findings, lost...)
	}
	if marked, found := o.archiveEnd.get(), o.archive.Direct(); marked > found && !o.stopped && !o.created {
		o.findings = append(o.findings, fmt.Sprintf("the last %d writes to the archive are missing or broken", marked-found))
		_ = o.keepCopy(o.Dir.archive()) // It is better to start than to have the copy.
	}
	if len(o.findings) > 0 {
		b.add([]record.Event{{Marks: marksAfterDamage(time.Now())}}, b.last, 0)
		if err := o.report(len(lost) > 0); err != nil {
			return err
		}
	}
	o.Events = append(o.Events, b.events...)

	if o.stopped && len(b.events)+len(lost) == 0 && o.journal.endsEmptyAt(o.archive.Position()) && o.journal.block.untouched() {
		o.journaling.Store(true)
	} else if err := o.retireJournal(b, expected, len(lost) > 0); err != nil {
		return err
	}
	if o.archiveEnd.get() != o.archive.Direct() {
		if err := o.archiveEnd.set(o.archive.Direct()); err != nil {
			return err
		}
	}
	return cmp.Or(os.RemoveAll(o.Dir.spare()), os.RemoveAll(o.Dir.spare()+".new"))
}

// startStream starts JetStream on the journal that the archive expects, or else on an empty folder.
func (o *opening) startStream(expected bool) error {
	switch {
	case !expected:
		if err := os.RemoveAll(o.Dir.Journal()); err != nil {
			return err
		}
	case o.stopped:
		// Without its index JetStream checks the last file, so no record is put behind a broken one.
		_ = os.Remove(filepath.Join(o.Dir.Journal(), blocksIndex))
	case !exists(o.Dir.spare()) && exists(o.Dir.Journal()):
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
	_ = o.journal.block.find() // If there is no such file, none counts as untouched.
	stream, err := o.StartStream(o.Files.journal.Path())
	o.journal.js, o.journal.ctx = stream.JetStream, stream.Alive
	return err
}

// retireJournal moves b into the archive, and then empties the journal if there is one.
func (o *opening) retireJournal(b *backlog, expected, broken bool) error {
	if expected || len(b.events) > 0 {
		if err := b.eachPiece(o.archive.Recover); err != nil {
			return err
		}
	}
	switch {
	case broken:
		return o.journal.create(o.archive.Position() + 1)
	case expected:
		return o.journal.empty()
	}
	return nil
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
