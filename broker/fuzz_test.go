package broker

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/protocol"
)

// Any body, to any operation, gets an answer from the catalogue and leaves the broker whole.
func FuzzRequest(f *testing.F) {
	// These would act on whatever path or host the fuzzer makes up, or end the broker.
	outward := []string{string(protocol.OpStop), string(protocol.OpSocket), string(protocol.OpLink), string(protocol.OpSpawn)}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(operations)), func(name string) bool { return slices.Contains(outward, name) })
	for i := range names {
		for _, body := range []string{
			`{"caller":{"as":"a"}}`, `{"caller":{"as":"b"},"call":1,"to":"a","text":"x","ask":true,"until":"answered","key":"k"}`,
			`{"caller":{"as":"a"},"id":"m1"}`, `{"name":"a"}`, `{"caller":{"as":"a"},"wait":true,"ack":[{"id":"m1"}]}`, `{"last":3,"grep":"x"}`, "\xff",
		} {
			f.Add(uint8(i), body)
		}
	}
	dir := f.TempDir()
	os.Clearenv()
	f.Setenv("HOME", dir)
	b := &broker{Options: Options{Settings: DefaultSettings()}, home: home.Home(dir), door: &door{}}
	e, err := startEngine(b)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = e.close() })
	f.Fuzz(func(t *testing.T, op uint8, body string) {
		p, answered := &peer{engine: e, open: new(atomic.Int32), most: 1}, make(chan []byte, 1)
		e.crowd.enter(0, 1)
		p.Request(protocol.Prefix+names[int(op)%len(names)], []byte(body), func(reply []byte) { answered <- reply })
		defer p.Close()
		defer time.AfterFunc(20*time.Millisecond, func() { e.loop.post(func(s *state.State) { s.Disconnect(&p.conn) }) }).Stop() // It ends a wait.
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
