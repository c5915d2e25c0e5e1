package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/relay/relay/broker"
	"github.com/relay/relay/client"
	"github.com/relay/relay/protocol"
)

// connect runs a broker in a throwaway home, and returns two clients of it. A
// real program needs only client.Connect(ctx, client.Options{}).
func connect(ctx context.Context) (api, web *client.Client, stop func()) {
	home, err := os.MkdirTemp("/tmp", "relay")
	check(err)
	ready, stopped := make(chan struct{}), make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer close(stopped)
		check(broker.Run(ctx, broker.Options{Home: home, Settings: broker.DefaultSettings(), Ready: func(string) { close(ready) }}))
	}()
	<-ready
	join := func(name string) *client.Client {
		c, err := client.Connect(ctx, client.Options{Home: home, As: name, NoStart: true})
		check(err)
		_, err = c.Join(ctx)
		check(err)
		return c
	}
	return join("api"), join("web"), func() {
		cancel()
		<-stopped
		check(os.RemoveAll(home))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	api, web, stop := connect(ctx)
	defer stop()

	receipt, err := api.Send(ctx, "web", "the schema migration finished")
	check(err)
	fmt.Println(receipt.ID, receipt.State)

	check(web.Read(ctx, client.RecvOptions{Wait: true}, func(m client.Message) error {
		fmt.Printf("%s says: %s\n", m.From, m.Text)
		return nil
	}))
	// Output:
	// m1 queued
	// api says: the schema migration finished
}

func ExampleClient_Send_refused() {
	ctx := context.Background()
	api, _, stop := connect(ctx)
	defer stop()

	_, err := api.Send(ctx, "web", "building")
	check(err)
	_, err = api.Send(ctx, "web", "testing")
	if refusal, ok := errors.AsType[*client.Error](err); ok && errors.Is(err, protocol.InFlight) {
		fmt.Println(refusal.ID, "is still unread")
		receipt, err := api.Post(ctx, "web", "testing")
		check(err)
		fmt.Println("added to", receipt.ID)
	}
	// Output:
	// m1 is still unread
	// added to m1
}

func ExampleClient_Ask() {
	ctx := context.Background()
	api, web, stop := connect(ctx)
	defer stop()

	answered := make(chan error)
	go func() {
		answered <- api.Read(ctx, client.RecvOptions{Wait: true}, func(m client.Message) error {
			_, err := api.Reply(ctx, m.ID, "8080")
			return err
		})
	}()
	answer, err := web.Ask(ctx, "api", "which port?", client.Timeout(time.Minute))
	check(errors.Join(err, <-answered))
	fmt.Println(answer.Text)
	// Output: 8080
}
