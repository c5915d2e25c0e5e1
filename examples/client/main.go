// Command client asks a session a question and prints the answer:
//
//	go run ./examples/client finder "func main"
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/protocol"
)

func main() {
	if err := ask(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func ask(args []string) error {
	if len(args) != 2 {
		return errors.New("usage: client TO QUESTION")
	}
	c, err := client.New(client.Options{})
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	answer, err := c.Ask(context.Background(), args[0], args[1], client.Timeout(time.Minute))
	if errors.Is(err, protocol.InFlight) {
		return fmt.Errorf("%s has not read the last question yet", args[0])
	} else if err != nil {
		return err
	}
	fmt.Printf("%s answers:\n%s", answer.From, c.Audience().Quote(answer.Text))
	return nil
}
