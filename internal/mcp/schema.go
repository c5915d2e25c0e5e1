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
func addTool[Args any](s *server, to *sdk.Server, name, description string, tool func(call, Args) (string, error)) {
	// With these hints, some hosts run a tool without asking.
	hints := &sdk.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)}
	to.AddTool(&sdk.Tool{Name: name, Description: description, InputSchema: schemaOf[Args](), Annotations: hints}, handle(s, tool))
}

// subagentMark is an argument that no schema shows. A host's hook adds it to a subagent's call.
type subagentMark struct {
	Subagent bool `json:"subagent,omitzero"`
}

func schemaOf[Args any]() *jsonschema.Schema {
	schema, err := jsonschema.For[Args](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[protocol.IfPending](): oneOf("fail", "append", "replace", "wait"),
		reflect.TypeFor[taskAction]():         oneOf(taskList, taskAdd, taskClaim, taskDone, taskRelease, taskShow, taskRemove),
		reflect.TypeFor[protocol.Host]():      oneOf(known.HelperNames()...),
		reflect.TypeFor[subagentMark]():       {Type: "object"},
		// The default type is the list ["null", "array"], which not every model's API takes.
		reflect.TypeFor[[]string](): {Type: "array", Items: &jsonschema.Schema{Type: "string"}},
	}})
	if err != nil {
		panic(err) // Only a mistake in the type's declaration can cause this.
	}
	// A host that enforced this would refuse the subagentMark. handle refuses unknown arguments instead.
	schema.AdditionalProperties = nil
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{} // Some models' APIs require the member.
	}
	return schema
}

func oneOf[Word ~string](words ...Word) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, word := range words {
		schema.Enum = append(schema.Enum, string(word))
	}
	return schema
}
