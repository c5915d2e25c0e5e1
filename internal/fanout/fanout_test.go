package fanout

import (
	"sync"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/protocol"
)

func TestSendsRunTogetherAndEachErrorNamesItsRecipient(t *testing.T) {
	recipients, refusal := []string{"api", "web", "docs"}, protocol.Errorf(protocol.InFlight, "unread")
	var begun sync.WaitGroup
	begun.Add(len(recipients))
	results := Send(recipients, "", func(to, _ string) (client.Receipt, error) {
		begun.Done()
		begun.Wait()
		if to == "web" {
			return client.Receipt{Note: "sent"}, nil
		}
		return client.Receipt{}, refusal
	})
	if results[0].Err.To != "api" || results[2].Err.To != "docs" || results[1].Err != nil || results[1].Receipt.Note != "sent" {
		t.Fatalf("got %+v", results)
	}
}

func TestAllRecipientsShareOneKey(t *testing.T) {
	keys := func(given string) (first, second string) {
		results := Send([]string{"api", "shop/api"}, given, func(_, key string) (client.Receipt, error) { return client.Receipt{Note: key}, nil })
		return results[0].Receipt.Note, results[1].Receipt.Note
	}
	if first, second := keys("mine"); first != "mine" || second != "mine" {
		t.Errorf("the given key became %q and %q", first, second)
	}
	first, second := keys("")
	next, _ := keys("")
	if first != second || first == next {
		t.Errorf("one call drew %q and %q, and the next %q", first, second, next)
	}
}
