package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sort"

	bolt "go.etcd.io/bbolt"
)

// bbolt reads through a mapping of its file, and each page that it has touched then stays in the
// process's memory. That suits looking up a row. But a start reads all unread text, and would
// hold it twice. So whatever goes through much of the archive reads the file itself, into buffers
// that it uses again. A leaf is then also one read from the disk, and not one for each 4 KiB.

// A page is one of bbolt's, with those that it runs on into. A header is followed by an entry for
// each row, or in a branch for each page below it. A page that is broken makes its methods panic.
type page []byte

const (
	headerBytes, entryBytes = 16, 16
	branchPage, leafPage    = 1, 2
)

func (p page) id() int64       { return int64(binary.NativeEndian.Uint64(p)) }
func (p page) kind() uint16    { return binary.NativeEndian.Uint16(p[8:]) }
func (p page) count() int      { return int(binary.NativeEndian.Uint16(p[10:])) }
func (p page) overflow() int64 { return int64(binary.NativeEndian.Uint32(p[12:])) }

// entry returns the page from its i-th entry on, and that entry's four numbers.
func (p page) entry(i int) (rest []byte, numbers [4]int64) {
	rest = p[headerBytes+i*entryBytes:]
	for n := range numbers {
		numbers[n] = int64(binary.NativeEndian.Uint32(rest[4*n:]))
	}
	return rest, numbers
}

// child returns the lowest key and the id of a page below a branch.
func (p page) child(i int) (key []byte, id int64) {
	rest, numbers := p.entry(i)
	at, keyBytes := numbers[0], numbers[1]
	return rest[at : at+keyBytes], int64(binary.NativeEndian.Uint64(rest[8:]))
}

// row returns a row of a leaf. Like bbolt, it gives no value for one that is marked as a table.
func (p page) row(i int) (key, value []byte) {
	rest, numbers := p.entry(i)
	isTable, at, keyBytes, valueBytes := numbers[0]&1 != 0, numbers[1], numbers[2], numbers[3]
	if isTable {
		return rest[at : at+keyBytes], nil
	}
	return rest[at : at+keyBytes], rest[at+keyBytes : at+keyBytes+valueBytes]
}

// A tableReader reads one table from the file, as a transaction that only reads sees it.
type tableReader struct {
	file            *os.File
	table           *bolt.Bucket
	pageSize, pages int64
	// path has the page that was last read at each depth, so that rows near each other cost no further read.
	path [deepest]page
}

// deepest is more levels than a sound tree has.
const deepest = 32

func (a *Archive) reader(tx *bolt.Tx, table []byte) *tableReader {
	size := int64(tx.DB().Info().PageSize)
	return &tableReader{file: a.file, table: tx.Bucket(table), pageSize: size, pages: tx.Size() / size}
}

// each visits in order the rows whose keys begin with prefix. A key and its value last until visit returns.
func (r *tableReader) each(prefix []byte, visit func(key, value []byte) error) error {
	if root := int64(r.table.Root()); root != 0 {
		return r.eachBelow(root, 0, prefix, visit)
	}
	// A small table has no page of its own.
	c := r.table.Cursor()
	for key, value := c.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, value = c.Next() {
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (r *tableReader) eachBelow(id int64, depth int, prefix []byte, visit func(key, value []byte) error) error {
	p, err := r.read(id, depth)
	if err != nil {
		return fmt.Errorf("%w: the page %d: %w", ErrDamaged, id, err)
	}
	keyAt := func(i int) (key []byte) {
		if p.kind() == leafPage {
			key, _ = p.row(i)
		} else {
			key, _ = p.child(i)
		}
		return key
	}
	first := sort.Search(p.count(), func(i int) bool { return bytes.Compare(keyAt(i), prefix) >= 0 })
	if p.kind() == branchPage && first > 0 { // The page before may end with such rows.
		_, before := p.child(first - 1)
		err = r.eachBelow(before, depth+1, prefix, visit)
	}
	for i := first; err == nil && i < p.count() && bytes.HasPrefix(keyAt(i), prefix); i++ {
		if p.kind() == leafPage {
			err = visit(p.row(i))
		} else {
			_, below := p.child(i)
			err = r.eachBelow(below, depth+1, prefix, visit)
		}
	}
	return err
}

func (r *tableReader) read(id int64, depth int) (page, error) {
	p := r.path[depth]
	if len(p) > 0 && p.id() == id {
		return slices.Clip(p), nil
	}
	r.path[depth] = nil
	p = slices.Grow(p[:0], int(r.pageSize))[:r.pageSize]
	if _, err := r.file.ReadAt(p, id*r.pageSize); err != nil {
		return nil, err
	}
	if p.id() != id || p.kind() != branchPage && p.kind() != leafPage || id+p.overflow() >= r.pages {
		return nil, errBrokenHeader
	}
	p = slices.Grow(p, int(p.overflow()*r.pageSize))[:(1+p.overflow())*r.pageSize]
	if _, err := r.file.ReadAt(p[r.pageSize:], (id+1)*r.pageSize); err != nil {
		return nil, err
	}
	r.path[depth] = p
	return slices.Clip(p), nil
}

var errBrokenHeader = errors.New("its header is broken")
