package identity

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// git can keep refs in a reftable: a stack of sorted binary tables that never change, and
// a list of them that is replaced. This file reads only HEAD, which is among a table's first records.

// maxTableStart bounds what is read of a table, and of the list.
const maxTableStart = 64 << 10

// headInReftable returns the ref that HEAD names in the reftable in dir, or "".
func (g *gitReader) headInReftable(dir string) string {
	// git may merge the tables between the reading of the list and of a table.
	for range 3 {
		if ref, complete := g.searchTables(dir); complete {
			return ref
		}
	}
	return ""
}

// searchTables looks for HEAD from the newest table to the oldest. It is not complete if a table is missing.
func (g *gitReader) searchTables(dir string) (ref string, complete bool) {
	list := filepath.Join(dir, "tables.list")
	g.stat(list)
	for _, name := range slices.Backward(strings.Fields(string(readStart(list)))) {
		table := readStart(filepath.Join(dir, filepath.Base(name)))
		if table == nil {
			return "", false
		}
		if ref, found := headInTable(table); found {
			return ref, true
		}
	}
	return "", true
}

// readStart returns the start of a regular file, or nil.
func readStart(path string) []byte {
	if !stampOf(path).regular {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, maxTableStart)) // A table that is cut short has no HEAD.
	return data
}

// headInTable reports whether a table has a record of HEAD, and returns the ref that it names. That is "" for a detached HEAD.
func headInTable(table []byte) (ref string, found bool) {
	header, hashSize := 24, 20
	if bytes.HasPrefix(table, []byte("REFT\x02")) {
		header = 28
		if bytes.HasPrefix(table[min(24, len(table)):], []byte("s256")) {
			hashSize = 32
		}
	} else if !bytes.HasPrefix(table, []byte("REFT\x01")) {
		return "", false
	}
	// A block of refs has the letter r, its length, records, and an index that ends in its own count. The first block includes the header.
	for ; len(table) >= header+4 && table[header] == 'r'; header = 0 {
		length := int(binary.BigEndian.Uint32(table[header:]) & 0xffffff)
		end := min(length, len(table))
		if length >= 2 && length <= len(table) {
			end -= 2 + 3*int(binary.BigEndian.Uint16(table[length-2:]))
		}
		if end < header+4 {
			break
		}
		if ref, found := headInRecords(table[header+4:end], hashSize); found {
			return ref, true
		}
		table = bytes.TrimLeft(table[min(length, len(table)):], "\x00")
	}
	return "", false
}

// headInRecords is headInTable for the records of one block.
func headInRecords(data []byte, hashSize int) (ref string, found bool) {
	const symbolic = 3 // A record of any lower type has that many hashes.
	r := recordReader{data: data}
	for name := ""; len(r.data) > 0 && name < "HEAD"; {
		shared, rest := r.number(), r.number() // A name begins as the one before it does.
		name = name[:min(shared, uint64(len(name)))] + r.text(rest>>3)
		r.number() // This says when it changed.
		target := ""
		if kind := rest & 7; kind == symbolic {
			target = r.text(r.number())
		} else {
			r.text(kind * uint64(hashSize))
		}
		if name == "HEAD" && !r.short {
			return target, true
		}
	}
	return "", false
}

// recordReader takes fields from the start of data. It sets short if the data ends first.
type recordReader struct {
	data  []byte
	short bool
}

func (r *recordReader) text(length uint64) string {
	if length > uint64(len(r.data)) {
		r.data, r.short = nil, true
		return ""
	}
	text := r.data[:length]
	r.data = r.data[length:]
	return string(text)
}

// number reads seven bits from each byte, up to one whose top bit is clear. Each byte before that adds one.
func (r *recordReader) number() (n uint64) {
	for b := r.text(1); b != ""; b = r.text(1) {
		n |= uint64(b[0] & 0x7f)
		if b[0] < 0x80 {
			break
		}
		n = (n + 1) << 7
	}
	return n
}
