package broker

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/listener"
	"github.com/relay/relay/broker/internal/wire"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

// Any body, to any operation, gets an answer from the catalogue and leaves the broker whole.
func FuzzRequest(f *testing.F) {
	dir := f.TempDir()
	os.Clearenv()
	f.Setenv("HOME", dir)
	e, err := startEngine(&broker{settings: DefaultSettings(), home: home.Home(dir), opened: home.Home(dir), listener: &listener.Listener{}})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = e.close() })
	// These would act on whatever path or host the fuzzer makes up, or end the broker.
	outward := []string{string(protocol.OpStop), string(protocol.OpSocket), string(linking.OpLink), string(protocol.OpSpawn)}
	names := slices.DeleteFunc(e.router.Operations(), func(name string) bool { return slices.Contains(outward, name) })
	for i := range names {
		for _, body := range []string{
			`{"caller":{"as":"a"}}`, `{"caller":{"as":"b"},"call":1,"to":"a","text":"x","ask":true,"until":"answered","key":"k"}`,
			`{"caller":{"as":"a"},"id":"m1"}`, `{"name":"a"}`, `{"caller":{"as":"a"},"wait":true,"ack":[{"id":"m1"}]}`, `{"last":3,"grep":"x"}`, "\xff",
		} {
			f.Add(uint8(i), body)
		}
	}
	f.Fuzz(func(t *testing.T, op uint8, body string) {
		p, answered := &wire.Peer{Router: e.router, Open: new(atomic.Int32), MaxOpen: 1}, make(chan []byte, 1)
		p.OnClose = func() { e.loop.Post(func(c *core.Core) { c.Callers.Disconnect(&p.Conn) }) }
		p.Request(protocol.Prefix+names[int(op)%len(names)], []byte(body), func(reply []byte) { answered <- reply })
		defer p.Close()
		defer time.AfterFunc(20*time.Millisecond, p.Close).Stop() // It ends a wait.
		select {
		case reply := <-answered:
			var response protocol.Response[jsontext.Value]
			err := json.Unmarshal(reply, &response)
			if err != nil || (response.Error == nil) == (response.Result == nil) || response.Error != nil && response.Error.Code.Class() == protocol.ClassFailure {
				t.Fatalf("the answer is %s", reply)
			}
		case <-time.After(time.Minute):
			t.Fatal("there is no answer")
		}
		if err := context.Cause(e.failed); err != nil {
			t.Fatal(err)
		}
	})
}
