package store

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/relay/relay/broker/internal/disk"
	"github.com/relay/relay/protocol"
)

// Format is the version of what this package writes.
const Format = 2

// Dir is the store's folder.
type Dir string

func (d Dir) join(name string) string { return filepath.Join(string(d), name) }

// Journal returns the folder that JetStream is to use.
func (d Dir) Journal() string { return d.join("journal") }

func (d Dir) format() string  { return d.join("FORMAT") }
func (d Dir) archive() string { return d.join("archive.db") }
func (d Dir) suspect() string { return d.join("suspect") }
func (d Dir) damaged() string { return d.join("damaged") }

// stopped is an empty file that a clean stop leaves: the archive has everything, and is erased.
func (d Dir) stopped() string { return d.join("stopped") }

// spare is a copy of the journal from before JetStream opened it, since
// JetStream cuts away whatever it finds broken.
func (d Dir) spare() string { return d.join("journal.spare") }

// CheckFormat refuses a store that a later release wrote. It changes nothing.
func (d Dir) CheckFormat() error {
	if format, err := d.readFormat(); err == nil && format > Format {
		return protocol.Errorf(protocol.Storage, "the store in %s has format %d, and this relay knows formats up to %d", d, format, Format).
			Hintf("upgrade relay; the store has not been touched")
	}
	return nil
}

func (d Dir) readFormat() (int, error) {
	text, err := os.ReadFile(d.format())
	if err != nil {
		return 0, err
	}
	number, ok := strings.CutPrefix(strings.TrimSpace(string(text)), "relay store format ")
	format, err := strconv.Atoi(number)
	if !ok || err != nil || format < 1 {
		return 0, fmt.Errorf("%w: the FORMAT file is unreadable", ErrDamaged)
	}
	return format, nil
}

func (d Dir) writeFormat() error {
	return Replace(d.format(), fmt.Appendf(nil, "relay store format %d\n", Format))
}

// Replace puts a private file in place, whole and on disk, or leaves the old one.
func Replace(path string, data []byte) error {
	if err := disk.Write(path+".new", data); err != nil {
		return err
	}
	return disk.Rename(path+".new", path)
}

// CheckRoom tries whether the store's folder takes a new file of some size.
func (d Dir) CheckRoom() error {
	path := d.join("probe")
	defer func() { _ = os.Remove(path) }()
	return cmp.Or(os.MkdirAll(string(d), 0o700), disk.Write(path, make([]byte, 2<<20)))
}

// Damaged returns the folders in which damaged files are kept.
func (d Dir) Damaged() []string {
	entries, _ := os.ReadDir(d.damaged()) // Most stores have no such folder.
	var paths []string
	for _, e := range entries {
		paths = append(paths, filepath.Join(d.damaged(), e.Name()))
	}
	return paths
}

// Size returns the bytes in the store's files.
func (d Dir) Size() (total int64) {
	_ = filepath.WalkDir(string(d), func(_ string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			if info, err := e.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil // Files come and go under a running broker.
	})
	return total
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
