package mcp

import (
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
)

func TestASchemaHasItsTypesFieldsAndHidesTheSubagentMark(t *testing.T) {
	type args struct {
		Host  protocol.Host `json:"host" jsonschema:"Its program"`
		After []string      `json:"after,omitzero"`
		subagentMark
	}
	for want, schema := range map[string]*jsonschema.Schema{
		`{"type":"object","properties":{}}`: schemaOf[protocol.None](),
		`{"type":"object","properties":{"host":{"type":"string","description":"Its program","enum":["` + strings.Join(known.HelperNames(), `","`) + `"]},` +
			`"after":{"type":"array","items":{"type":"string"}}},"required":["host"]}`: schemaOf[args](),
	} {
		if got, err := json.Marshal(schema); err != nil || string(got) != want {
			t.Errorf("the schema is %s (%v), want %s", got, err, want)
		}
	}
}
