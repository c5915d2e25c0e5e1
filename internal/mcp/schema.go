package mcp

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
)

// addTool adds a tool whose schema is derived from its arguments' type. A field is
// required unless its json tag has omitzero, and its jsonschema tag describes it to the model.
func addTool[Args any](s *server, to *sdk.Server, name string, hints *sdk.ToolAnnotations, description string, tool func(call, Args) (string, error)) {
	to.AddTool(&sdk.Tool{Name: name, Description: description, InputSchema: schemaOf[Args](), Annotations: hints}, handle(s, tool))
}

// With either set of hints, some hosts run a tool without asking. In plan mode, hosts run only a tool that reads.
var (
	reads  = &sdk.ToolAnnotations{ReadOnlyHint: true}
	writes = &sdk.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)}
)

// subagentMark is an argument that no schema shows. A host's hook adds it to a subagent's call.
type subagentMark struct {
	Subagent bool `json:"subagent,omitzero"`
}

func schemaOf[Args any]() *jsonschema.Schema {
	schema, err := jsonschema.For[Args](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[protocol.IfPending](): oneOf("fail", "append", "replace", "wait"),
		reflect.TypeFor[taskAction]():         oneOf(taskActions...),
		reflect.TypeFor[protocol.Host]():      oneOf(known.HelperNames()...),
		reflect.TypeFor[subagentMark]():       {Type: "object"},
	}})
	if err != nil {
		panic(err) // Only a mistake in the type's declaration can cause this.
	}
	simplify(schema)
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{} // Some models' APIs require the member.
	}
	return schema
}

// simplify takes out of a schema what not every host or model's API would take.
func simplify(schema *jsonschema.Schema) {
	// A host that enforced this would refuse the subagentMark. handle refuses unknown arguments instead.
	schema.AdditionalProperties = nil
	if n := len(schema.Types); n > 0 { // A list or a pointer gets two types, of which the first is "null".
		schema.Type, schema.Types = schema.Types[n-1], nil
	}
	for _, property := range schema.Properties {
		simplify(property)
	}
	if schema.Items != nil {
		simplify(schema.Items)
	}
}

func oneOf[Word ~string](words ...Word) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, word := range words {
		schema.Enum = append(schema.Enum, string(word))
	}
	return schema
}
