package archive

import (
	"errors"
	"reflect"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
)

// A record is damage, or events that come through the archive's encoding unchanged, and only under their own key.
func FuzzJournalRecord(f *testing.F) {
	seed, _ := cbor.Marshal([]record.Event{
		{Part: &record.Part{ID: 1, State: envelope.Queued, Bytes: 4, SentAt: 1}}, {Text: &record.Text{ID: 1, Text: "text"}}, {Session: &record.Session{ID: 1, Name: "a"}},
	})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		events, err := DecodeBatch(data)
		if err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatalf("%v is not reported as damage", err)
		}
		for _, e := range events {
			sealed, err := Seal(keyOf(1), &e)
			must(t, err)
			back, err := Unseal[record.Event](keyOf(1), sealed)
			must(t, err)
			again, _ := Seal(keyOf(1), &back)
			if _, err := Unseal[record.Event](keyOf(2), sealed); err == nil || !reflect.DeepEqual(again, sealed) {
				t.Fatalf("%+v came back as %+v, and under another key gave %v", e, back, err)
			}
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
