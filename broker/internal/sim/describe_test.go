package sim

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/relay/relay/protocol"
)

// An object is a request or a result, of any operation.
type object map[string]jsontext.Value

func decodeJSON[T any](data []byte) (v T) {
	check(json.Unmarshal(data, &v, json.MatchCaseInsensitiveNames(true)))
	return v
}

// text returns a field as a story prints it, or "" if it is absent or zero.
func (o object) text(key string) string {
	switch value := o[key]; value.Kind() {
	case '"':
		text := decodeJSON[string](value)
		if at, err := time.Parse(time.RFC3339Nano, text); err == nil {
			return "+" + at.Sub(beginning).String()
		}
		return text
	case '[':
		var items []string
		for _, item := range decodeJSON[[]jsontext.Value](value) {
			items = append(items, object{"": item}.text(""))
		}
		return strings.Join(items, ",")
	case '{':
		return "(" + decodeJSON[object](value).line(nil) + ")"
	case 't', '0':
		return strings.TrimPrefix(string(value), "0")
	}
	return ""
}

func (o object) list(key string) []object {
	if o[key] == nil {
		return nil
	}
	return decodeJSON[[]object](o[key])
}

// A layout is how one kind of object is printed. The first whose mark the object has applies.
type layout struct {
	mark string
	// lead has a {FIELD} for each value, and extras are printed only if they are set.
	lead, extras string
}

var layouts = []layout{
	{"outlook", "{id} to {to} is {state}, hop {hop}, {outlook}", "appended replaces via yielded"},
	{"sent_at", "{id} from {from} to {to}, {state}, hop {hop}: {text}", "question reply_to via spawn reason repeats waiting question_stopped approved_as"},
	{"need", "{need}: {session} {why}", "message"},
	{"kind", "{address}: {kind}, {state}", "unread held depth spent status waiting_on parent inbound reach"},
	{"title", "{id} from {from}, {state}, hop {hop}: {title}", "owner to hold blocked_by result note told told_later warning"},
}

var (
	// lists are the fields of a result that get a line for each item.
	lists = []string{"machines", "sessions", "queues", "messages", "tasks", "items"}
	// hidden are the fields that a story sees only if it asks, since their values are the broker's to choose.
	hidden = []string{"version", "serial", "recent", "linked", "seen_at"}
	// usual are the values that go without saying.
	usual = []string{"inbound=accept", "reach=all"}
)

// describe prints a result. If the story has named fields, it prints only those.
func describe(result object, fields []string) []string {
	var lines []string
	rest, empty := maps.Clone(result), "ok"
	for _, key := range lists {
		if result[key].Kind() != '[' {
			continue
		}
		var items []string
		for _, item := range result.list(key) {
			items = append(items, describe(item, fields)...)
		}
		lines, empty = append(lines, shorten(items)...), "no "+key
		delete(rest, key)
	}
	if line := rest.line(fields); line != "" {
		return append([]string{line}, lines...)
	}
	if len(lines) == 0 {
		return []string{empty}
	}
	return lines
}

func (o object) line(fields []string) string {
	if fields != nil {
		return o.pairs(fields, nil)
	}
	for _, l := range layouts {
		if o[l.mark] == nil {
			continue
		}
		lead := l.lead
		for key := range o {
			lead = strings.ReplaceAll(lead, "{"+key+"}", o.value(key))
		}
		return strings.TrimSpace(lead + " " + o.pairs(strings.Fields(l.extras), usual))
	}
	return o.pairs(slices.DeleteFunc(slices.Sorted(maps.Keys(o)), func(key string) bool { return slices.Contains(hidden, key) }), nil)
}

func (o object) pairs(keys, except []string) string {
	var words []string
	for _, key := range keys {
		switch pair := key + "=" + o.value(key); {
		case o.text(key) == "", slices.Contains(except, pair):
		case o[key].Kind() == 't':
			words = append(words, key)
		default:
			words = append(words, pair)
		}
	}
	return strings.Join(words, " ")
}

func (o object) value(key string) string {
	text := o.text(key)
	if key == "text" || key == "title" || o[key].Kind() == '"' && strings.ContainsAny(text, " \n") {
		return quote(text)
	}
	return text
}

func quote(text string) string {
	if len(text) > 120 && !strings.Contains(text[:120], " ") || len(text) > 400 {
		return fmt.Sprintf("%q... (%d bytes)", text[:8], len(text))
	}
	return strconv.Quote(text)
}

// describeError leaves out the hint, which each front end words for itself.
func describeError(e *protocol.Error) string {
	line := string(e.Code) + ": " + strings.ReplaceAll(e.Message, "\n", `\n`)
	if len(e.Candidates) > 0 {
		line += " candidates=" + strings.Join(e.Candidates, ",")
	}
	if e.RetryAfter > 0 {
		line += " retry_after=" + e.RetryAfter.Duration().String()
	}
	return line
}
