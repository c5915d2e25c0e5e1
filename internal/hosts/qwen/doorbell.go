package qwen

import (
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
)

// sessionRecord is what Qwen Code publishes of a process, for other programs that would write to it.
type sessionRecord struct {
	Kind  string `json:"kind"`
	Inbox string `json:"ipcPath"`
	// Token admits an ordinary peer, to which the user's gate applies.
	Token string `json:"ipcToken"`
}

func readRecord(p identity.Process) (record sessionRecord, err error) {
	err = hosts.ReadSettings(folder.PathOf(p, "sessions", strconv.Itoa(p.PID)+".json"), &record)
	return record, err
}

// frame is one line of Qwen Code's protocol between sessions. It has no
// field for the sender's permission mode, since claiming one would skip the gate.
type frame struct {
	Version int     `json:"msgV"`
	Type    string  `json:"type"`
	Token   string  `json:"token,omitzero"`
	ID      string  `json:"msgId,omitzero"`
	From    string  `json:"fromName,omitzero"`
	Message message `json:"message,omitzero"`
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// sendDoorbell names no conversation: just after /clear the record may still have the old one, and the host would drop the ring.
// The host never answers.
func sendDoorbell(_ context.Context, conn net.Conn, agent hosts.Target, doorbell string) error {
	record, err := readRecord(agent.Process)
	if err != nil {
		return fmt.Errorf("its session record cannot be read: %w", err)
	}
	if record.Inbox != agent.Inbox {
		return errors.New("its session record names another inbox")
	}
	var lines []byte
	for _, f := range []frame{
		{Version: 1, Type: "auth", Token: record.Token},
		{Version: 1, Type: "user", ID: rand.Text(), From: "relay", Message: message{"user", doorbell}},
	} {
		line, err := json.Marshal(f)
		if err != nil {
			return err
		}
		lines = append(append(lines, line...), '\n')
	}
	_, err = conn.Write(lines)
	return err
}
