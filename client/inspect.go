package client

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

// Show returns one message with its state and times.
func (c *Client) Show(ctx context.Context, id ID) (Message, error) {
	return Do(ctx, c, protocol.OpShow, protocol.IDRequest{ID: id})
}

// Queues lists the pending messages for an address, or with "" for everyone.
// Each has only the start of its text, and those of linked machines have none.
func (c *Client) Queues(ctx context.Context, name string) (all []Message, err error) {
	for req := (protocol.QueuesRequest{Name: name}); ; {
		page, err := Do(ctx, c, protocol.OpQueues, req)
		all, req.After = append(all, page.Messages...), page.Next
		if err == nil && page.Next != 0 {
			continue
		}
		// This broker knows a remote address only once it has been used.
		_, machine := protocol.SplitAddress(name)
		unknown := machine != "" && errors.Is(err, protocol.UnknownSession)
		if !page.Linked && !unknown {
			return all, err
		}
		failed := c.eachMachine(ctx, func(m linking.Machine) {
			for _, q := range m.Queues {
				if name == "" || strings.EqualFold(q.To, name) {
					all = append(all, q)
				}
			}
			if slices.ContainsFunc(m.Sessions, func(s Session) bool { return strings.EqualFold(s.Address, name) }) {
				err = nil
			}
		})
		return all, cmp.Or(failed, err)
	}
}

// Log returns the newest req.Last messages that match, oldest first.
func (c *Client) Log(ctx context.Context, req protocol.LogRequest) ([]Message, error) {
	return c.log(ctx, req, nil)
}

func (c *Client) log(ctx context.Context, req protocol.LogRequest, retryOn func(error) bool) ([]Message, error) {
	return backward(func(before ID, have int) (protocol.MessageList, error) {
		page := req
		page.Last -= have
		if before != 0 {
			page.Before = before
		}
		return exchange[protocol.LogRequest, protocol.MessageList]{op: protocol.OpLog, request: fixed(page), retryOn: retryOn}.run(ctx, c)
	})
}

// Trace returns the chain that a message is in, oldest first, each message with
// only the start of its text. Their Cause fields make it a tree.
func (c *Client) Trace(ctx context.Context, id ID) ([]Message, error) {
	return backward(func(before ID, _ int) (protocol.MessageList, error) {
		return Do(ctx, c, protocol.OpTrace, protocol.TraceRequest{ID: id, Before: before})
	})
}

// backward fetches pages from the newest to the oldest, and returns their messages oldest first.
func backward(fetch func(before ID, have int) (protocol.MessageList, error)) ([]Message, error) {
	var all []Message
	for before := ID(0); ; {
		page, err := fetch(before, len(all))
		slices.Reverse(page.Messages)
		all, before = append(all, page.Messages...), page.Next
		if err != nil || before == 0 {
			slices.Reverse(all)
			return all, err
		}
	}
}

// Watch blocks until a session or a message differs from the given version.
// Start with the zero version, which is answered at once.
func (c *Client) Watch(ctx context.Context, since protocol.Version) (protocol.Change, error) {
	return c.watch(ctx, since, nil)
}

func (c *Client) watch(ctx context.Context, since protocol.Version, retryOn func(error) bool) (protocol.Change, error) {
	return exchange[protocol.WatchRequest, protocol.Change]{
		op: protocol.OpWatch, waits: true, continues: since.Run != 0, retryOn: retryOn, request: fixed(protocol.WatchRequest{Version: since}),
	}.run(ctx, c)
}

// FollowLog passes the newest req.Last matching messages to handle, and then
// each new one. A message that text has joined comes again, whole.
func (c *Client) FollowLog(ctx context.Context, req protocol.LogRequest, handle func(Message) error) error {
	for seen := (protocol.Version{}); ; req.Last = math.MaxInt32 {
		change, err := c.watch(ctx, seen, outage)
		if err != nil {
			return err
		}
		var pages []protocol.LogRequest
		for _, id := range change.Appended {
			if page := req; id <= req.After {
				page.After, page.Before = id-1, id+1
				pages = append(pages, page)
			}
		}
		req.Before = change.Latest + 1
		if req.After < change.Latest || seen.Run == 0 {
			pages = append(pages, req)
		}
		for _, page := range pages {
			messages, err := c.log(ctx, page, outage)
			for i := 0; err == nil && i < len(messages); i++ {
				err = handle(messages[i])
			}
			if err != nil {
				return err
			}
		}
		seen, req.After = change.Version, change.Latest
	}
}

// SortSessions puts a list in order for people: by address, the caller's
// repository first, and each helper after its parent.
func SortSessions(sessions []Session) {
	parents := map[string]string{}
	for _, s := range sessions {
		parents[s.Address] = s.Parent
	}
	lines := map[string][]string{}
	for _, s := range sessions {
		line := []string{s.Address}
		for len(line) <= len(sessions) && parents[line[0]] != "" {
			line = slices.Insert(line, 0, parents[line[0]])
		}
		lines[s.Address] = line
	}
	slices.SortStableFunc(sessions, func(x, y Session) int {
		a, b := lines[x.Address], lines[y.Address]
		return cmp.Or(strings.Compare(x.Machine, y.Machine), strings.Count(a[0], "/")-strings.Count(b[0], "/"), slices.Compare(a, b))
	})
}
