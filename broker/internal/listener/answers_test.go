package listener

import (
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestASocketAnswersOnlyIfItStaysOpen(t *testing.T) {
	dir, err := os.MkdirTemp("/tmp", "relay") // A socket's path has to be short.
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	for name, stays := range map[string]bool{"staying": true, "closing": false} {
		path := filepath.Join(dir, name)
		socket, err := net.Listen("unix", path)
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if conn, err := socket.Accept(); err == nil {
				if !stays {
					_ = socket.Close()
				}
				_ = conn.Close()
			}
		}()
		if got := Answers(path); got != stays {
			t.Errorf("for a %s socket, Answers is %v", name, got)
		}
		_ = socket.Close()
	}
}
