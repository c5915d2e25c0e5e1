package setup

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// document is a JSON file whose comments, order and spacing survive an edit.
type document struct {
	// newline and indent are how the file ends a line and indents a level. Both
	// are empty in a file that is all on one line.
	newline, indent string
	// original is the file as it was before relay first changed it, or nil.
	original hujson.ValueTrimmed
	err      error
}

// Node is a place in a document. It need not exist until something is written
// below it, and is removed when the last thing below it is removed, unless the user had it empty.
type Node struct {
	doc    *document
	depth  int
	parent *Node
	// name is its name in its parent, and empty returns what it starts as. Both are unset for an item.
	name  string
	empty func() hujson.ValueTrimmed
	value hujson.ValueTrimmed
}

// EditJSON plans a change to a JSON file. what describes the change to the user.
func (p *Plan) EditJSON(path, what string, change func(root Node)) {
	p.Edit(path, what, func(text string) (string, error) {
		source := text
		if strings.TrimSpace(text) == "" {
			source = "{}\n"
		}
		tree, err := hujson.Parse([]byte(source))
		if err != nil {
			return "", fmt.Errorf("it is not valid JSON (%s)", strings.TrimPrefix(err.Error(), "hujson: "))
		}
		top, ok := tree.Value.(*hujson.Object)
		if !ok {
			return "", errors.New("it is not a JSON object")
		}
		doc := &document{newline: LineEnding(source), indent: "  ", original: p.originalJSON(path)}
		if len(top.Members) > 0 {
			before := top.Members[0].Name.BeforeExtra
			if at := bytes.LastIndexByte(before, '\n'); at >= 0 {
				doc.indent = string(before[at+1 : len(before)-len(bytes.TrimLeft(before[at+1:], " \t"))])
			} else {
				doc.newline, doc.indent = "", ""
			}
		}
		change(Node{doc: doc, value: top})
		if tree.String() == source {
			return text, doc.err
		}
		return tree.String(), doc.err
	})
}

// originalJSON returns what a file's backup has, or nil.
func (p *Plan) originalJSON(path string) hujson.ValueTrimmed {
	backup, _ := p.backupOf(path)
	raw, _ := os.ReadFile(backup) // Without one, there is nothing to parse.
	tree, err := hujson.Parse(bytes.TrimPrefix(raw, []byte(byteOrderMark)))
	if err != nil {
		return nil
	}
	return tree.Value
}

// LineEnding returns how a text ends its lines.
func LineEnding(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func (n Node) fail(err error) { n.doc.err = cmp.Or(n.doc.err, err) }

// get returns the node's value as it is now, or nil.
func (n Node) get() hujson.ValueTrimmed {
	if n.value != nil {
		return n.value
	}
	if slot := n.parent.slot(n.name); slot != nil {
		return slot.Value
	}
	return nil
}

// slot returns the value of a member. Of two with one name, the last counts, as it does for the hosts.
func (n Node) slot(name string) *hujson.Value {
	if object, ok := n.get().(*hujson.Object); ok {
		for i := range slices.Backward(object.Members) {
			if object.Members[i].Name.Value.(hujson.Literal).String() == name {
				return &object.Members[i].Value
			}
		}
	}
	return nil
}

func (n Node) exists() bool { return n.get() != nil }

// is reports whether another node is the same object in the file as this one.
func (n Node) is(other Node) bool {
	object, ok := n.get().(*hujson.Object)
	return ok && other.get() == hujson.ValueTrimmed(object)
}

func (n Node) isEmptyObject() bool {
	object, ok := n.get().(*hujson.Object)
	return ok && len(object.Members) == 0
}

// Member returns a member of an object, for reading.
func (n Node) Member(name string) Node {
	return Node{doc: n.doc, depth: n.depth + 1, parent: &n, name: name}
}

// Object returns a member that becomes an object when something is written into it.
func (n Node) Object(name string) Node {
	m := n.Member(name)
	m.empty = func() hujson.ValueTrimmed { return &hujson.Object{} }
	return m
}

// Array returns a member that becomes an array when something is pushed onto it.
func (n Node) Array(name string) Node {
	m := n.Member(name)
	m.empty = func() hujson.ValueTrimmed { return &hujson.Array{} }
	return m
}

// Text returns the value if it is a string, or else "".
func (n Node) Text() string {
	if literal, ok := n.get().(hujson.Literal); ok && literal.Kind() == '"' {
		return literal.String()
	}
	return ""
}

// Items returns the items of an array.
func (n Node) Items() (items []Node) {
	if array, ok := n.get().(*hujson.Array); ok {
		for _, e := range array.Elements {
			items = append(items, Node{doc: n.doc, depth: n.depth + 1, value: e.Value})
		}
	}
	return items
}

func (n Node) texts() (texts []string) {
	for _, item := range n.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// ensure returns the node's object or array, which it creates if need be.
func (n Node) ensure() hujson.ValueTrimmed {
	v := n.get()
	switch {
	case n.empty == nil:
	case v == nil || v.Kind() == 'n':
		v = n.empty()
		n.parent.put(n.name, v)
	case v.Kind() != n.empty().Kind():
		n.fail(fmt.Errorf("its %q is not of the kind that the agent expects", n.name))
		return n.empty()
	}
	return v
}

func (n Node) put(name string, v hujson.ValueTrimmed) {
	object := n.ensure().(*hujson.Object)
	if slot := n.slot(name); slot != nil {
		slot.Value = v
		return
	}
	m := hujson.ObjectMember{Name: hujson.Value{Value: hujson.String(name), BeforeExtra: n.startEntry(len(object.Members), &object.AfterExtra)}, Value: hujson.Value{Value: v}}
	if n.doc.newline != "" {
		m.Value.BeforeExtra = hujson.Extra(" ")
	}
	object.Members = append(object.Members, m)
}

// Set sets a member to a string.
func (n Node) Set(name, text string) {
	if n.Member(name).Text() != text {
		n.put(name, hujson.String(text))
	}
}

// setOnce sets a flag, unless the user has set it either way.
func (n Node) setOnce(name string) {
	if !n.Member(name).exists() {
		n.put(name, hujson.Bool(true))
	}
}

// SetList sets a member to an array of strings.
func (n Node) SetList(name string, texts []string) {
	if slices.Equal(n.Member(name).texts(), texts) {
		return
	}
	list := &hujson.Array{}
	for i, text := range texts {
		list.Elements = append(list.Elements, hujson.Value{Value: hujson.String(text), BeforeExtra: hujson.Extra(" "[:min(i, 1)])})
	}
	n.put(name, list)
}

func (n Node) pushValue(v hujson.ValueTrimmed) Node {
	array := n.ensure().(*hujson.Array)
	array.Elements = append(array.Elements, hujson.Value{Value: v, BeforeExtra: n.startEntry(len(array.Elements), &array.AfterExtra)})
	return Node{doc: n.doc, depth: n.depth + 1, value: v}
}

// Push appends a string to an array.
func (n Node) Push(text string) { n.pushValue(hujson.String(text)) }

func (n Node) pushObject() Node { return n.pushValue(&hujson.Object{}) }

// startEntry starts a line for a new last entry, and returns what goes before it. A
// comment before the closing bracket stays beside the entry that it was about.
func (n Node) startEntry(entries int, closing *hujson.Extra) hujson.Extra {
	if n.doc.newline == "" {
		return nil
	}
	if entries > 0 && !bytes.Contains(*closing, []byte("\n")) {
		return hujson.Extra(" ") // These brackets are on one line, and stay so.
	}
	comment := string(bytes.TrimRight(*closing, " \t\r\n"))
	*closing = hujson.Extra(n.doc.newline + strings.Repeat(n.doc.indent, n.depth))
	return hujson.Extra(comment + string(*closing) + n.doc.indent)
}

// RemoveAll removes the items of an array that match.
func (n Node) RemoveAll(match func(Node) bool) {
	array, _ := n.get().(*hujson.Array)
	for i, item := range slices.Backward(n.Items()) {
		if match(item) {
			array.Elements = without(array.Elements, i, &array.AfterExtra, func(v *hujson.Value) (*hujson.Extra, *hujson.Extra) { return &v.BeforeExtra, &v.AfterExtra })
			n.prune(len(array.Elements), array.AfterExtra)
		}
	}
}

func (n Node) removeMember(name string) {
	object, slot := n.get().(*hujson.Object), n.slot(name)
	for i := range object.Members {
		if &object.Members[i].Value == slot {
			object.Members = without(object.Members, i, &object.AfterExtra, func(m *hujson.ObjectMember) (*hujson.Extra, *hujson.Extra) {
				return &m.Name.BeforeExtra, &m.Value.AfterExtra
			})
			n.prune(len(object.Members), object.AfterExtra)
			return
		}
	}
}

// prune removes the node if it has no entries and no comment left inside.
// One that was empty before relay wrote into it is the user's, and is put back as it was.
func (n Node) prune(entries int, inside hujson.Extra) {
	if entries > 0 || len(inside) > 0 || n.parent == nil {
		return
	}
	if was := n.original().get(); isEmpty(was) {
		n.parent.put(n.name, was)
	} else {
		n.parent.removeMember(n.name)
	}
}

// original returns the same place in the original file. An item has none there, since items move.
func (n Node) original() Node {
	switch {
	case n.parent != nil:
		return n.parent.original().Member(n.name)
	case n.depth == 0 && n.doc.original != nil:
		return Node{value: n.doc.original}
	}
	return Node{value: hujson.Bool(false)} // It has no members.
}

func isEmpty(v hujson.ValueTrimmed) bool {
	switch v := v.(type) {
	case *hujson.Object:
		return len(v.Members) == 0
	case *hujson.Array:
		return len(v.Elements) == 0
	}
	return v != nil && v.Kind() == 'n'
}

// without removes an entry, and passes the comments before it on to what follows.
func without[T any](entries []T, i int, closing *hujson.Extra, around func(*T) (before, after *hujson.Extra)) []T {
	before, _ := around(&entries[i])
	comment := bytes.TrimRight(*before, " \t\r\n")
	next := closing
	if i+1 < len(entries) {
		next, _ = around(&entries[i+1])
	} else if i > 0 {
		// To hujson, anything after the last entry means a trailing comma.
		_, after := around(&entries[i-1])
		comment, *after = slices.Concat(*after, comment), nil
	}
	switch {
	case len(comment) > 0 && !bytes.Contains(*next, []byte("\n")):
		*next = slices.Concat(comment, []byte("\n"), *next)
	case len(comment) == 0 && len(entries) == 1 && len(bytes.TrimSpace(*next)) == 0:
		*next = nil
	default:
		*next = slices.Concat(comment, *next)
	}
	return slices.Delete(entries, i, i+1)
}
