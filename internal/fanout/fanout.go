// Package fanout sends one text to several recipients at once.
package fanout

import (
	"cmp"
	"crypto/rand"

	"golang.org/x/sync/errgroup"

	"github.com/relay/relay/client"
	"github.com/relay/relay/protocol"
)

// maxOpen bounds the sends that are under way together.
const maxOpen = 256

// Result is what came of the send to one recipient. It has both a receipt and an
// error if the message was sent, and a wait for its reader then failed.
type Result struct {
	Receipt client.Receipt
	// Err names the recipient in its To field.
	Err *protocol.Error
}

// Send calls send for all recipients at once, so that a wait for one holds up no
// other, and returns the results in the order of the recipients.
//
// Every call gets the same key, a random one if key is empty. With that key, two
// spellings of one recipient make one message.
func Send(recipients []string, key string, send func(to, key string) (client.Receipt, error)) []Result {
	key = cmp.Or(key, rand.Text()[:16])
	results := make([]Result, len(recipients))
	var sends errgroup.Group
	sends.SetLimit(maxOpen)
	for i, to := range recipients {
		sends.Go(func() error {
			receipt, err := send(to, key)
			results[i].Receipt = receipt
			if err != nil {
				named := *protocol.AsError(err) // A copy, since sends can share one error value.
				named.To = to
				results[i].Err = &named
			}
			return nil
		})
	}
	_ = sends.Wait() // The errors are in the results.
	return results
}
