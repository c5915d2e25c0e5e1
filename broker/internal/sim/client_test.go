package sim

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"strconv"
	"strings"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// A client speaks the protocol of docs/protocol.md on one connection, which it opens when it needs it.
type client struct {
	actor   *actor
	name    string
	process identity.Process
	conn    *Connection
	// marks has the acknowledgement for each message, as it was last received.
	marks map[string]protocol.Mark
	// last is the latest result, whose fields a story can pass on as $FIELD.
	last object
}

type reply struct {
	Result object          `json:"result"`
	Error  *protocol.Error `json:"error"`
}

func (c *client) disconnect() {
	if conn := c.conn; conn != nil {
		c.conn = nil
		c.actor.machine.broker.Disconnect(conn)
	}
}

// request sends one operation. An answer that comes after the connection has closed reaches nobody.
func (c *client) request(op string, body object, done func(reply)) {
	b := c.actor.machine.broker
	if c.conn == nil {
		conn, ok := b.Connect(c.actor.peer(c.process))
		if !ok {
			done(reply{Error: protocol.Errorf(protocol.Unreachable, "there is no such socket")})
			return
		}
		c.conn = conn
	}
	conn, caller := c.conn, decodeJSON[object](must(json.Marshal(c.actor.caller)))
	sent := object{}
	for key, value := range body {
		if field, ok := strings.CutPrefix(key, "caller."); ok {
			caller[field] = value
		} else {
			sent[key] = value
		}
	}
	sent["caller"] = must(json.Marshal(caller))
	b.Request(conn, op, must(json.Marshal(sent)), func(answer []byte) {
		if r := decodeJSON[reply](answer); c.conn == conn {
			if onReply := c.actor.machine.world.onReply; onReply != nil {
				onReply(c, op, answer)
			}
			if op == "await" {
				delete(r.Result, "waiting") // It says only that this caller is reading it.
			}
			done(r)
		}
	})
}

// run makes a request of a line, or for a few verbs the series of requests that docs/protocol.md gives.
func (c *client) run(verb string, in input) {
	call, body, flags := c.begin(verb, in.fields), object{}, in.words[2:]
	op := verb
	switch verb {
	case "hook":
		op, body, flags = "agent", c.actor.report(flags[0]), flags[1:]
	case "read":
		op = "recv"
	case "ask":
		op, body = "send", object{"ask": toJSON("", "true"), "until": toJSON("", "answered")}
	case "ack":
		body, flags = c.acknowledgement(flags...), nil
	case "renew":
		body, flags = object{"marks": c.acknowledgement(flags...)["ack"]}, nil
	}
	for _, flag := range flags {
		body[flag] = toJSON("", "true")
	}
	for key, value := range in.values {
		if field, ok := strings.CutPrefix(value, "$"); ok {
			body[key] = c.last[field]
		} else if key == "ack" {
			maps.Copy(body, c.acknowledgement(decodeJSON[[]string](toJSON(key, value))...))
		} else {
			body[key] = toJSON(key, value)
		}
	}
	if body["until"] != nil && body["call"] == nil {
		body["call"] = jsontext.Value(strconv.Itoa(1000 + call.number))
	}
	c.request(op, body, func(r reply) {
		call.print(r)
		if r.Error != nil {
			return
		}
		c.last = r.Result
		switch {
		case op == "recv":
			if ids := c.received(r.Result.list("messages")...); verb == "read" && len(ids) > 0 {
				c.acknowledge(call, ids...)
			}
		case op == "await":
			c.received(r.Result)
		case op == "send" && body["until"] != nil && r.Result["yielded"] == nil:
			c.await(call, r.Result["id"], body)
		}
	})
	call.noteIfWaiting()
}

// await stays for the outcome of a send, and acknowledges an answer.
func (c *client) await(call *exchange, id jsontext.Value, send object) {
	body := maps.Clone(send)
	maps.DeleteFunc(body, func(key string, _ jsontext.Value) bool { return key != "until" && key != "call" && key != "timeout_ms" })
	body["id"], call.answered = id, false
	c.request("await", body, func(r reply) {
		call.print(r)
		if r.Error == nil && send.text("until") == string(protocol.UntilAnswered) {
			c.acknowledge(call, c.received(r.Result)...)
		}
	})
}

func (c *client) received(messages ...object) (ids []string) {
	for _, m := range messages {
		c.marks[m.text("id")] = decodeJSON[protocol.Mark](must(json.Marshal(m)))
		ids = append(ids, m.text("id"))
	}
	return ids
}

func (c *client) acknowledgement(ids ...string) object {
	var marks []protocol.Mark
	for _, id := range ids {
		mark := c.marks[id]
		check(mark.ID.UnmarshalText([]byte(id)))
		marks = append(marks, mark)
	}
	return object{"ack": must(json.Marshal(marks))}
}

func (c *client) acknowledge(call *exchange, ids ...string) {
	c.request("ack", c.acknowledgement(ids...), func(r reply) {
		if r.Error != nil {
			call.print(r)
		}
	})
}
