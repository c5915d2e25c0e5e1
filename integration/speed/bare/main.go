// Command bare is the least that any NATS client does for an empty recv: it connects to a socket, and makes one request.
package main

import (
	"log"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

type dialer struct{ socket string }

func (d dialer) Dial(string, string) (net.Conn, error) { return net.Dial("unix", d.socket) }

func main() {
	name := "n" + strconv.Itoa(os.Getpid())
	options := nats.Options{Url: "nats://relay", CustomDialer: dialer{os.Args[1]}, SkipHostLookup: true, Name: name, InboxPrefix: "_INBOX." + name, Timeout: time.Minute}
	conn, err := options.Connect()
	if err == nil {
		_, err = conn.Request("relay.v1.recv", []byte(`{"caller":{"dir":`+strconv.Quote(os.Args[2])+`}}`), time.Minute)
	}
	if err != nil {
		log.Fatal(err)
	}
}
