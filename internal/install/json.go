package install

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// document is a JSON file whose comments, order and spacing survive an edit.
type document struct {
	// newline and unit are how the file ends a line and indents a level. Both
	// are empty in a file that is all on one line.
	newline, unit string
	err           error
}

// node is a place in a document. It need not exist until something is written
// below it, and goes again when the last thing below it is removed.
type node struct {
	doc    *document
	depth  int
	parent *node
	// name is its name in its parent, and blank what it starts as. Both are unset for an item.
	name  string
	blank func() hujson.ValueTrimmed
	value hujson.ValueTrimmed
}

func (s *setup) editJSON(path, what string, change func(root node)) {
	s.edit(path, what, func(text string) (string, error) {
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
		doc := &document{newline: lineEnding(source), unit: "  "}
		if len(top.Members) > 0 {
			before := top.Members[0].Name.BeforeExtra
			if at := bytes.LastIndexByte(before, '\n'); at >= 0 {
				doc.unit = string(before[at+1 : len(before)-len(bytes.TrimLeft(before[at+1:], " \t"))])
			} else {
				doc.newline, doc.unit = "", ""
			}
		}
		if change(node{doc: doc, value: top}); tree.String() == source {
			return text, doc.err
		}
		return tree.String(), doc.err
	})
}

func lineEnding(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func (n node) fail(err error) { n.doc.err = cmp.Or(n.doc.err, err) }

// get returns the node's value as it is now, or nil.
func (n node) get() hujson.ValueTrimmed {
	if n.value != nil {
		return n.value
	}
	if slot := n.parent.slot(n.name); slot != nil {
		return slot.Value
	}
	return nil
}

// slot returns the value of a member. Of two with one name, the last counts, as it does for the hosts.
func (n node) slot(name string) *hujson.Value {
	if object, ok := n.get().(*hujson.Object); ok {
		for i := range slices.Backward(object.Members) {
			if object.Members[i].Name.Value.(hujson.Literal).String() == name {
				return &object.Members[i].Value
			}
		}
	}
	return nil
}

func (n node) exists() bool { return n.get() != nil }

func (n node) member(name string) node {
	return node{doc: n.doc, depth: n.depth + 1, parent: &n, name: name}
}

func (n node) object(name string) node {
	m := n.member(name)
	m.blank = func() hujson.ValueTrimmed { return &hujson.Object{} }
	return m
}

func (n node) array(name string) node {
	m := n.member(name)
	m.blank = func() hujson.ValueTrimmed { return &hujson.Array{} }
	return m
}

func (n node) text() string {
	if literal, ok := n.get().(hujson.Literal); ok && literal.Kind() == '"' {
		return literal.String()
	}
	return ""
}

func (n node) items() (items []node) {
	if array, ok := n.get().(*hujson.Array); ok {
		for _, e := range array.Elements {
			items = append(items, node{doc: n.doc, depth: n.depth + 1, value: e.Value})
		}
	}
	return items
}

func (n node) texts() (texts []string) {
	for _, item := range n.items() {
		texts = append(texts, item.text())
	}
	return texts
}

// made returns the node's object or array, which it creates if need be.
func (n node) made() hujson.ValueTrimmed {
	v := n.get()
	switch {
	case n.blank == nil:
	case v == nil || v.Kind() == 'n':
		v = n.blank()
		n.parent.put(n.name, v)
	case v.Kind() != n.blank().Kind():
		n.fail(fmt.Errorf("its %q is not of the kind that the agent expects", n.name))
		return n.blank()
	}
	return v
}

func (n node) put(name string, v hujson.ValueTrimmed) {
	object := n.made().(*hujson.Object)
	if slot := n.slot(name); slot != nil {
		slot.Value = v
		return
	}
	m := hujson.ObjectMember{Name: hujson.Value{Value: hujson.String(name), BeforeExtra: n.open(len(object.Members), &object.AfterExtra)}, Value: hujson.Value{Value: v}}
	if n.doc.newline != "" {
		m.Value.BeforeExtra = hujson.Extra(" ")
	}
	object.Members = append(object.Members, m)
}

func (n node) set(name, text string) {
	if n.member(name).text() != text {
		n.put(name, hujson.String(text))
	}
}

// setOnce sets a flag, unless the user has set it either way.
func (n node) setOnce(name string) {
	if !n.member(name).exists() {
		n.put(name, hujson.Bool(true))
	}
}

func (n node) setList(name string, texts []string) {
	if slices.Equal(n.member(name).texts(), texts) {
		return
	}
	list := &hujson.Array{}
	for i, text := range texts {
		list.Elements = append(list.Elements, hujson.Value{Value: hujson.String(text), BeforeExtra: hujson.Extra(" "[:min(i, 1)])})
	}
	n.put(name, list)
}

func (n node) pushValue(v hujson.ValueTrimmed) node {
	array := n.made().(*hujson.Array)
	array.Elements = append(array.Elements, hujson.Value{Value: v, BeforeExtra: n.open(len(array.Elements), &array.AfterExtra)})
	return node{doc: n.doc, depth: n.depth + 1, value: v}
}

func (n node) push(text string) { n.pushValue(hujson.String(text)) }

func (n node) pushObject() node { return n.pushValue(&hujson.Object{}) }

// open starts a line for a new last entry, and returns what goes before it. A
// comment before the closing bracket stays beside the entry that it was about.
func (n node) open(entries int, closing *hujson.Extra) hujson.Extra {
	if n.doc.newline == "" {
		return nil
	}
	if entries > 0 && !bytes.Contains(*closing, []byte("\n")) {
		return hujson.Extra(" ") // These brackets are on one line, and stay so.
	}
	comment := string(bytes.TrimRight(*closing, " \t\r\n"))
	*closing = hujson.Extra(n.doc.newline + strings.Repeat(n.doc.unit, n.depth))
	return hujson.Extra(comment + string(*closing) + n.doc.unit)
}

// removeAll removes the items of an array that match.
func (n node) removeAll(match func(node) bool) {
	array, _ := n.get().(*hujson.Array)
	for i, item := range slices.Backward(n.items()) {
		if match(item) {
			array.Elements = without(array.Elements, i, &array.AfterExtra, func(v *hujson.Value) (*hujson.Extra, *hujson.Extra) { return &v.BeforeExtra, &v.AfterExtra })
			n.prune(len(array.Elements), array.AfterExtra)
		}
	}
}

func (n node) removeMember(name string) {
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

func (n node) prune(entries int, inside hujson.Extra) {
	if entries == 0 && len(inside) == 0 && n.parent != nil {
		n.parent.removeMember(n.name)
	}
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
