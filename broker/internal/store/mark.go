package store

import (
	"os"

	"github.com/relay/relay/broker/internal/archive"
)

// A mark is a small file that says how far another file had got at its last sync.
// JetStream cuts a damaged stream short without a word, and bbolt falls back to the
// commit before a damaged one, so only a mark tells that something is missing.
// It is not synced itself: it may lag after a power cut, but is never ahead.
type mark struct{ file *os.File }

func openMark(path string) (mark, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	return mark{file}, err
}

func (m mark) set(n uint64) error {
	data, err := archive.Seal(nil, &n)
	if err == nil {
		_, err = m.file.WriteAt(append([]byte{byte(len(data))}, data...), 0)
	}
	return err
}

// get returns 0 if the mark is unreadable.
func (m mark) get() uint64 {
	var data [256]byte
	_, _ = m.file.ReadAt(data[:], 0)
	n, _ := archive.Unseal[uint64](nil, data[1:1+int(data[0])])
	return n
}

func (m mark) close() error { return m.file.Close() }
