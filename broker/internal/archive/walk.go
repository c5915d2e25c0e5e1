package archive

import (
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// smallBytes is the size up to which an archive's pages are walked as it opens. A larger one's
// are walked before its first checkpoint, so that a start takes no longer with more history.
const smallBytes = 16 << 20

// Small reports whether work on the whole archive is quick enough for a start or a stop to wait for.
func (a *Archive) Small() bool {
	used, free := a.Space()
	return used+free <= smallBytes
}

// walk checks, once, that the archive's pages tile its file. bbolt trusts the length in a page's
// header, and with a wrong one would spend all memory on freeing that page.
func (a *Archive) walk(mostBytes int64) error {
	if a.walked {
		return nil
	}
	return a.scan(func(tx *bolt.Tx) error {
		if tx.Size() > mostBytes {
			return nil
		}
		size := int64(tx.DB().Info().PageSize)
		free, err := freePages(a.file, size, tx.ID())
		if err != nil {
			return err
		}
		slices.Sort(free)
		id, end, header := int64(rootPages), tx.Size()/size, make(page, headerBytes)
		for ; id < end; id++ {
			if _, isFree := slices.BinarySearch(free, id); isFree {
				continue
			}
			if _, err := a.file.ReadAt(header, id*size); err != nil {
				return fmt.Errorf("%w: the page %d: %w", ErrDamaged, id, err)
			}
			id += header.overflow()
		}
		if a.walked = id == end; !a.walked {
			return fmt.Errorf("%w: a page runs past its end", ErrDamaged)
		}
		return nil
	})
}
