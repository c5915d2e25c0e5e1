package store

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
)

// A record is damage, or events that come through the archive's encoding unchanged, and only under their own key.
func FuzzJournalRecord(f *testing.F) {
	seed, _ := cbor.Marshal(append(messageEvents(1, envelope.Queued, time.Unix(1, 0), "text"), record.Event{Session: &record.Session{ID: 1, Name: "a"}}))
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		events, err := decodeBatch(data)
		if err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatalf("%v is not reported as damage", err)
		}
		new(backlog).add(events)
		for _, e := range events {
			sealed, err := seal(keyOf(1), &e)
			must(t, err)
			back, err := unseal[record.Event](keyOf(1), sealed)
			must(t, err)
			again, _ := seal(keyOf(1), &back)
			if _, err := unseal[record.Event](keyOf(2), sealed); err == nil || !reflect.DeepEqual(again, sealed) {
				t.Fatalf("%+v came back as %+v, and under another key gave %v", e, back, err)
			}
		}
	})
}
