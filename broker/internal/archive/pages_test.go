package archive

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// filled returns an archive whose messages table has three levels, and some rows that run over several pages.
func filled(t testing.TB) *Archive {
	a, err := openFile(filepath.Join(t.TempDir(), "archive.db"), false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = a.Close() })
	err = a.update(func(w *write) (err error) {
		for n := range uint64(1500) {
			size := 700
			if n%100 == 0 {
				size = 20000
			}
			err = errors.Join(err, w.tx.Bucket(tableMessages).Put(keyOf(1+n/7*2, n%7), bytes.Repeat([]byte{byte(n)}, size)))
		}
		return errors.Join(err, w.tx.Bucket(tableTasks).Put(keyOf(1, 0), []byte("small")))
	})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestReadingTheFileGivesTheRowsThatBboltDoes(t *testing.T) {
	t.Parallel()
	a, prefixes := filled(t), [][]byte{nil}
	for id := range uint64(440) {
		prefixes = append(prefixes, keyOf(id))
	}
	err := a.scan(func(tx *bolt.Tx) error {
		for _, table := range [][]byte{tableMessages, tableTasks, tableAlerts} {
			reader, cursor := a.reader(tx, table), tx.Bucket(table).Cursor()
			for _, prefix := range prefixes {
				wantKey, wantValue := cursor.Seek(prefix)
				err := reader.each(prefix, func(key, value []byte) error {
					if !bytes.HasPrefix(key, prefix) || !bytes.Equal(key, wantKey) || !bytes.Equal(value, wantValue) {
						t.Fatalf("in %s under %x, the row %x came in place of %x", table, prefix, key, wantKey)
					}
					wantKey, wantValue = cursor.Next()
					return nil
				})
				if err != nil || wantKey != nil && bytes.HasPrefix(wantKey, prefix) {
					t.Fatalf("in %s under %x, reading ended before the row %x: %v", table, prefix, wantKey, err)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Whatever bytes a page has, reading ends, and its only error is damage.
func FuzzPages(f *testing.F) {
	f.Add([]byte{0, 0, 0, 0, 0, 0, 0, 0, leafPage, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 16, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 'k', 'v'})
	f.Add([]byte{0, 0, 0, 0, 0, 0, 0, 0, branchPage, 0, 2}) // It leads to itself.
	f.Add([]byte{0, 0, 0, 0, 0, 0, 0, 0, leafPage, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		const pageSize, pages = 256, 4
		path := filepath.Join(t.TempDir(), "pages")
		if err := errors.Join(os.WriteFile(path, data, 0o600), os.Truncate(path, pageSize*pages)); err != nil {
			t.Fatal(err)
		}
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = file.Close() }()
		r := &tableReader{file: file, pageSize: pageSize, pages: pages}
		err = guarded(func() error { return r.eachBelow(0, 0, nil, func(_, _ []byte) error { return nil }) })
		if err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}
