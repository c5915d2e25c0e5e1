package sim

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/envelope"
)

// An input is one line of a story: WORD... KEY=VALUE... | FIELD...
type input struct {
	words []string
	// values are as they were written, so a quoted one has its quotes.
	values map[string]string
	// fields are those of the reply to print, in place of the usual ones.
	fields []string
}

var (
	token  = regexp.MustCompile(`(?:[^\s"]|"(?:[^"\\]|\\.)*")+`)
	number = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)
	run    = regexp.MustCompile(`^(\w+)\*(\d{1,6})$`)
	// repeated is an item that a list has several times, and listPiece a quoted text or one character.
	repeated  = regexp.MustCompile(`^(\w+|\{.*\})\*(\d{1,6})$`)
	listPiece = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|.`)
)

func parse(line string) (input, error) {
	in := input{values: map[string]string{}}
	if rest := token.ReplaceAllString(line, ""); strings.TrimSpace(rest) != "" {
		return in, fmt.Errorf("a quote is not closed in %q", line)
	}
	tokens := token.FindAllString(line, -1)
	for i, t := range tokens {
		if t == "|" {
			in.fields = tokens[i+1:]
			break
		}
		if key, value, ok := strings.Cut(t, "="); ok {
			in.values[key] = value
		} else {
			in.words = append(in.words, t)
		}
	}
	if len(in.words) == 0 {
		return in, fmt.Errorf("%q begins with no word", line)
	}
	return in, nil
}

// text returns a value as plain text, or otherwise if the line does not have the key.
func (in input) text(key, otherwise string) string {
	if value, ok := in.values[key]; ok {
		return plain(value)
	}
	return otherwise
}

func plain(value string) string {
	if m := run.FindStringSubmatch(value); m != nil {
		return strings.Repeat(m[1], must(strconv.Atoi(m[2])))
	}
	if strings.HasPrefix(value, `"`) {
		return must(strconv.Unquote(value))
	}
	return value
}

// toJSON gives a value the type that its spelling shows.
func toJSON(key, value string) jsontext.Value {
	switch {
	case value == "true", value == "false", number.MatchString(value):
		return jsontext.Value(value)
	case strings.HasSuffix(key, "_ms"):
		return must(json.Marshal(span(value).Milliseconds()))
	case strings.HasPrefix(value, "["):
		var list []jsontext.Value
		for _, item := range items(value) {
			times := 1
			if m := repeated.FindStringSubmatch(item); m != nil {
				item, times = m[1], must(strconv.Atoi(m[2]))
			}
			list = append(list, slices.Repeat([]jsontext.Value{toJSON("", item)}, times)...)
		}
		return must(json.Marshal(list))
	case strings.HasPrefix(value, "{"):
		fields := object{}
		for _, item := range items(value) {
			key, value, ok := strings.Cut(item, "=")
			if !ok {
				value = "true"
			}
			fields[key] = toJSON(key, value)
		}
		return must(json.Marshal(fields))
	}
	return must(json.Marshal(plain(value)))
}

// items returns what stands between the commas of a [list] or an {object}. An item may be either itself.
func items(value string) (found []string) {
	depth, item := 0, ""
	for _, piece := range listPiece.FindAllString(value, -1) {
		if piece == "]" || piece == "}" {
			depth--
		}
		if depth > 1 || depth == 1 && piece != "," {
			item += piece
		} else if item != "" {
			found, item = append(found, item), ""
		}
		if piece == "[" || piece == "{" {
			depth++
		}
	}
	return found
}

// span reads a length of time such as 30d or 9m59s.
func span(text string) time.Duration {
	d, ok := envelope.ParseSpan(text)
	if !ok {
		panic(text + " is no length of time")
	}
	return d
}

func FuzzParse(f *testing.F) {
	f.Add(`api send to=web text="a \"b\" | c" ask | id hop`)
	f.Add(`a="`)
	f.Add(`api task_plan tasks=[{title="a, ]",after=[b,c],hold},{name=b}*2]`)
	f.Fuzz(func(t *testing.T, line string) {
		in, err := parse(line)
		if err != nil {
			return
		}
		for key, value := range in.values {
			if !strings.Contains(line, key+"="+value) {
				t.Errorf("%q does not have %s=%s", line, key, value)
			}
			for _, item := range items(value) {
				if item == "" || !strings.Contains(value, item) {
					t.Errorf("%q does not have the item %q", value, item)
				}
			}
		}
		if first := cmp.Or(in.words...); first == "" || !strings.Contains(line, first) {
			t.Errorf("%q does not have the word %q", line, first)
		}
	})
}
