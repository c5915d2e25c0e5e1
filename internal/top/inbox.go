package top

import (
	"fmt"
	"slices"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol/attention"
)

// needs returns the inbox, oldest first. It adds the questions for the shell that
// top runs in: that is the person too, and is where an agent asks back after "relayctl send".
func (s snapshot) needs() []attention.Item {
	items := slices.Clone(s.inbox.Items)
	for _, m := range s.queues {
		if m.Question && m.State == envelope.Queued && s.isOwnShell(m.To) {
			items = append(items, attention.Item{Need: attention.NeedAnswer, Session: m.From, Why: "asks you, as " + m.To, Since: m.SentAt, Message: &m})
		}
	}
	slices.SortStableFunc(items, func(a, b attention.Item) int { return a.Since.Compare(b.Since) })
	return items
}

func (s snapshot) session(address string) client.Session {
	if at := slices.IndexFunc(s.sessions, func(x client.Session) bool { return x.Address == address }); at >= 0 {
		return s.sessions[at]
	}
	return client.Session{}
}

func (s snapshot) isOwnShell(address string) bool {
	x := s.session(address)
	return x.Self && x.Kind == envelope.Shell
}

// canAnswer reports whether m was sent to the person.
func (s snapshot) canAnswer(m client.Message) bool {
	return m.ID != 0 && m.FromKind != envelope.Relay && (m.To == envelope.User || s.isOwnShell(m.To))
}

func itemKey(item attention.Item) string {
	if item.Message != nil {
		return item.Message.ID.String()
	}
	if item.Task != nil {
		return item.Task.ID.String()
	}
	return string(item.Need) + " " + item.Session
}

func (s snapshot) inboxRows() (rows []row) {
	for _, item := range s.needs() {
		r := row{key: itemKey(item), need: item.Need, to: item.Session, style: urgent, quote: item.Needs}
		id := ""
		switch m := item.Message; {
		case m != nil:
			id, r.message, r.quote = m.ID.String()+" ", *m, m.Preview()
		case item.Task != nil:
			r.task, r.quote = *item.Task, taskQuote(*item.Task)
		default:
			r.session = s.session(item.Session)
		}
		if item.Need == attention.NeedReading {
			r.style = bold
		}
		r.text = fmt.Sprintf("%3s  %s%s %s", envelope.Age(time.Since(item.Since)), id, item.Session, item.Why)
		if item.Need == attention.NeedInput && item.Attach != "" {
			r.text += ": " + item.Attach
		}
		rows = append(rows, r)
	}
	return rows
}

// hasNews reports whether the inbox has a new item, or a further question in an old one.
// Other text that joins an unread message is no news, or a chatty script would keep the bell ringing.
func hasNews(before, now []attention.Item) bool {
	known := map[string]int{}
	for _, item := range before {
		known[itemKey(item)] = questions(item)
	}
	return slices.ContainsFunc(now, func(item attention.Item) bool {
		asked, old := known[itemKey(item)]
		return !old || questions(item) > asked
	})
}

func questions(item attention.Item) int {
	if item.Need != attention.NeedAnswer {
		return 0
	}
	return max(1, item.Message.Questions)
}
