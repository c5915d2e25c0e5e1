package mcp

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"github.com/relay/relay/protocol"
)

// decodeArguments reads a tool's arguments. It refuses an unknown one, so that a model hears of a field that had no effect.
func decodeArguments[Args any](raw []byte) (args Args, err error) {
	if len(bytes.TrimSpace(raw)) == 0 {
		return args, nil
	}
	if err := json.Unmarshal(raw, &args, json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFromFunc(convert))); err != nil {
		return args, badArguments(err)
	}
	return args, nil
}

// convert reads a value that has another type than the schema's, where its meaning is plain. Some hosts
// and models quote every value, lists too, or leave a text unquoted. It passes over all other values.
func convert(in *jsontext.Decoder, into any) error {
	want, got := kindOf(reflect.TypeOf(into)), in.PeekKind()
	quoted := got == '"' && want != reflect.String
	unquoted := want == reflect.String && (got == '0' || got == 't' || got == 'f')
	if !quoted && !unquoted && (want != reflect.Int || got != '0') {
		return errors.ErrUnsupported
	}
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	text := strings.TrimSpace(token.String())
	switch {
	case text == "" || text == "null":
		return nil
	case want == reflect.String:
		text = strconv.Quote(text)
	case want == reflect.Bool:
		text = strings.ToLower(text)
	case want == reflect.Int:
		text = strings.TrimSuffix(text, ".0")
	case want == reflect.Slice && strings.HasPrefix(text, "{"):
		text = "[" + text + "]"
	case want == reflect.Slice && !strings.HasPrefix(text, "["):
		list, _ := json.Marshal([]string{text}) // The decoder has checked that it is UTF-8.
		text = string(list)
	}
	switch {
	case !jsontext.Value(text).IsValid():
		return &json.SemanticError{GoType: reflect.TypeOf(into)}
	case want == reflect.Slice || want == reflect.Struct:
		return json.Unmarshal([]byte(text), into, in.Options()) // Their members may need converting too.
	}
	return json.Unmarshal([]byte(text), into)
}

// kindOf returns the kind of t, or of what it points to.
func kindOf(t reflect.Type) reflect.Kind {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind()
}

var kindNames = map[reflect.Kind]string{
	reflect.Bool: "true or false", reflect.Int: "a whole number", reflect.Float64: "a number",
	reflect.String: "a string", reflect.Slice: "an array", reflect.Struct: "an object",
}

func badArguments(err error) error {
	e := protocol.Errorf(protocol.Usage, "the arguments are not valid: %.300s", err)
	if bad, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		e = protocol.Errorf(protocol.Usage, "there is no argument %.100q", bad.JSONPointer.LastToken())
	} else if ok && bad.JSONPointer != "" && bad.GoType != nil {
		e = protocol.Errorf(protocol.Usage, "the argument %.100s must be %s", bad.JSONPointer[1:], kindNames[kindOf(bad.GoType)])
	}
	return e.Hintf("follow the tool's schema")
}
