package codex

import (
	"cmp"
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/relay/relay/internal/hosts/setup"
)

// tomlFile is a TOML text that is edited line by line, because writing it anew would lose its comments.
type tomlFile struct {
	text, newline string
	entries       []entry
	edits         []edit
	added         []string
}

// An entry is the whole lines of a header or of a key with its value.
type entry struct {
	start, end int
	// table is the path of the header, or of the one above the key. key is empty for a header.
	table, key []string
	// value is set for a string.
	value string
}

type edit struct {
	entry
	lines string
}

func (e entry) isKey(name string) bool { return slices.Equal(e.key, []string{name}) }

// parseTOML finds the entries of a text, up to any mistake in it.
func parseTOML(text string) *tomlFile {
	f := &tomlFile{text: text, newline: setup.LineEnding(text)}
	var parser unstable.Parser
	var table []string
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		expression := parser.Expression()
		header, span := expression.Kind != unstable.KeyValue, expression.Raw
		var e entry
		for keys := expression.Key(); keys.Next(); {
			e.key = append(e.key, string(keys.Node().Data))
			if header {
				span = keys.Node().Raw
			}
		}
		if header {
			table, e.key = e.key, nil
		} else if value := expression.Value(); value.Kind == unstable.String {
			e.value = string(value.Data)
		}
		last := int(span.Offset + span.Length)
		e.table, e.start = table, strings.LastIndexByte(text[:span.Offset], '\n')+1
		e.end = min(len(text), last+strings.IndexByte(text[last:]+"\n", '\n')+1)
		f.entries = append(f.entries, e)
	}
	return f
}

// assignment returns the line that sets a key. JSON writes strings, and lists of them, as TOML does.
func assignment[T string | []string](key string, value T) string {
	text, _ := json.Marshal(value)
	return key + " = " + string(text)
}

func (f *tomlFile) join(lines []string) string { return strings.Join(lines, f.newline) + f.newline }

func (f *tomlFile) replace(e entry, lines ...string) {
	f.edits = append(f.edits, edit{e, f.join(lines)})
}

// drop takes entries out, and with a header the empty line above it.
func (f *tomlFile) drop(entries ...entry) {
	for _, e := range entries {
		if e.key == nil && strings.HasSuffix(f.text[:e.start], f.newline+f.newline) {
			e.start -= len(f.newline)
		}
		f.edits = append(f.edits, edit{entry: e})
	}
}

// add appends a paragraph to the file.
func (f *tomlFile) add(lines ...string) { f.added = append(f.added, f.join(lines)) }

// String returns the text with the edits made.
func (f *tomlFile) String() string {
	text := f.text
	slices.SortFunc(f.edits, func(a, b edit) int { return cmp.Compare(b.start, a.start) })
	for _, e := range f.edits {
		text = text[:e.start] + e.lines + text[e.end:]
	}
	for _, paragraph := range f.added {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += f.newline
		}
		if text != "" {
			text += f.newline
		}
		text += paragraph
	}
	return text
}
