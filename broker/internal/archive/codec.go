package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime/debug"

	"github.com/fxamacker/cbor/v2"

	"github.com/relay/relay/broker/internal/record"
)

// ErrDamaged marks stored bytes that are not what was written.
var ErrDamaged = errors.New("damaged")

var decoder = func() cbor.DecMode {
	// A path need not be UTF-8, and one batch can hold any number of events.
	mode, err := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 30}.DecMode()
	if err != nil {
		panic(err)
	}
	return mode
}()

// Seal encodes v behind a checksum of itself and its key.
func Seal[T any](key []byte, v *T) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 4))
	if err := cbor.MarshalToBuffer(v, buffer); err != nil {
		return nil, err
	}
	value := buffer.Bytes()
	binary.BigEndian.PutUint32(value, checksum(key, value[4:]))
	return value, nil
}

// Unseal checks and decodes what Seal returned for the same key.
func Unseal[T any](key, value []byte) (v T, err error) {
	if err := checkSeal(key, value); err != nil {
		return v, err
	}
	if err := decoder.Unmarshal(value[4:], &v); err != nil {
		return v, fmt.Errorf("%w: the row %x: %w", ErrDamaged, key, err)
	}
	return v, nil
}

func checkSeal(key, value []byte) error {
	if len(value) < 4 || binary.BigEndian.Uint32(value) != checksum(key, value[4:]) {
		return fmt.Errorf("%w: the row %x fails its checksum", ErrDamaged, key[:min(len(key), 16)])
	}
	return nil
}

func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, body)
}

// DecodeBatch decodes events that were encoded together.
func DecodeBatch(data []byte) ([]record.Event, error) {
	var events []record.Event
	if err := decoder.Unmarshal(data, &events); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return events, nil
}

// keyOf joins numbers so that keys sort as the numbers do.
func keyOf(parts ...uint64) []byte {
	key := make([]byte, 0, 8*len(parts))
	for _, p := range parts {
		key = binary.BigEndian.AppendUint64(key, p)
	}
	return key
}

func part(key []byte, i int) uint64 { return binary.BigEndian.Uint64(key[8*i:]) }

// guarded runs f, and turns the panic or memory fault with which bbolt meets a
// broken page into ErrDamaged.
func guarded(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, r)
		}
	}()
	return f()
}
