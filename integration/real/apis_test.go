//go:build agents

package real

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"strings"
)

// content is a string or a list of blocks, as both Anthropic and OpenAI have it.
type content []block

type block struct {
	Type    string         `json:"type"`
	Text    string         `json:"text"`
	Input   jsontext.Value `json:"input"`
	Content content        `json:"content"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '"' {
		return json.Unmarshal(data, (*[]block)(c))
	}
	*c = content{{}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) parts(r role) (parts []part) {
	for _, b := range c {
		if b.Type == "tool_result" {
			parts = append(parts, b.Content.parts(fromTool)...)
		} else {
			parts = append(parts, part{r, b.Text + string(b.Input)})
		}
	}
	return parts
}

func roleNamed(name string) role {
	switch name {
	case "user":
		return fromUser
	case "assistant", "model":
		return fromModel
	case "tool":
		return fromTool
	}
	return fromSystem
}

func readAnthropic(body []byte) (r request, err error) {
	var wire struct {
		System   content `json:"system"`
		Messages []struct {
			Role    string  `json:"role"`
			Content content `json:"content"`
		} `json:"messages"`
		Tools []jsontext.Value `json:"tools"`
	}
	err = json.Unmarshal(body, &wire)
	r.parts, r.aside = wire.System.parts(fromSystem), len(wire.Tools) == 0
	for _, m := range wire.Messages {
		r.parts = append(r.parts, m.Content.parts(roleNamed(m.Role))...)
	}
	return r, err
}

func writeAnthropic(w io.Writer, r request, id string, s step) {
	opening, delta, reason := `{"type":"text","text":""}`, fmt.Sprintf(`{"type":"text_delta","text":%s}`, encode(s.say)), "end_turn"
	if s.tool != "" {
		name, args := r.host.tools.word(s)
		opening = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%q,"input":{}}`, id, name)
		delta, reason = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, encode(args)), "tool_use"
	}
	event(w, "message_start", `,"message":{"id":"msg_%s","type":"message","role":"assistant","model":"scripted","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`, id)
	event(w, "content_block_start", `,"index":0,"content_block":%s`, opening)
	event(w, "content_block_delta", `,"index":0,"delta":%s`, delta)
	event(w, "content_block_stop", `,"index":0`)
	event(w, "message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":1}`, reason)
	event(w, "message_stop", "")
}

func readOpenAI(body []byte) (r request, err error) {
	var wire struct {
		Model        string `json:"model"`
		Instructions string `json:"instructions"`
		Input        []struct {
			Type      string  `json:"type"`
			Role      string  `json:"role"`
			Content   content `json:"content"`
			Output    content `json:"output"`
			Arguments string  `json:"arguments"`
			Script    string  `json:"input"`
		} `json:"input"`
		Text struct {
			// Format is a schema for the answer, which only the request for a title has.
			Format jsontext.Value `json:"format"`
		} `json:"text"`
	}
	err = json.Unmarshal(body, &wire)
	r = request{parts: []part{{fromSystem, wire.Instructions}}, aside: wire.Text.Format != nil, scripted: wire.Model == catalogModel}
	for _, item := range wire.Input {
		switch {
		case strings.HasSuffix(item.Type, "_call_output"):
			r.parts = append(r.parts, item.Output.parts(fromTool)...)
		case strings.HasSuffix(item.Type, "_call"):
			r.parts = append(r.parts, part{fromModel, item.Arguments + item.Script})
		default:
			r.parts = append(r.parts, item.Content.parts(roleNamed(item.Role))...)
		}
	}
	return r, err
}

func writeOpenAI(w io.Writer, r request, id string, s step) {
	var item string
	switch {
	case s.tool == "":
		item = fmt.Sprintf(`"type":"message","role":"assistant","content":[{"type":"output_text","text":%s}]`, encode(s.say))
	case s.tool == scriptTool:
		item = fmt.Sprintf(`"type":"custom_tool_call","call_id":%q,"name":"exec","input":%s`, id, s.args)
	case s.tool == subagentTool:
		item = fmt.Sprintf(`"type":"function_call","call_id":%q,"namespace":"multi_agent_v1","name":"spawn_agent","arguments":%s`, id, encode(`{"message":`+string(s.args)+`}`))
	case r.scripted:
		source := fmt.Sprintf("for (const c of (await tools.mcp__relay__%s(%s)).content) text(c.text)", s.tool, s.args)
		if s.tool == shellTool {
			source = fmt.Sprintf("text((await tools.exec_command({cmd: %s})).output)", s.args)
		}
		item = fmt.Sprintf(`"type":"custom_tool_call","call_id":%q,"name":"exec","input":%s`, id, encode(source))
	case s.tool == shellTool:
		item = fmt.Sprintf(`"type":"function_call","call_id":%q,"name":"exec_command","arguments":%s`, id, encode(`{"cmd":`+string(s.args)+`}`))
	case !strings.HasPrefix(s.tool, "relay_"):
		item = fmt.Sprintf(`"type":"function_call","call_id":%q,"name":%q,"arguments":%s`, id, s.tool, encode(string(s.args)))
	default:
		item = fmt.Sprintf(`"type":"function_call","call_id":%q,"namespace":"mcp__relay","name":%q,"arguments":%s`, id, s.tool, encode(string(s.args)))
	}
	event(w, "response.created", `,"response":{"id":%q}`, id)
	event(w, "response.output_item.done", `,"item":{%s}`, item)
	event(w, "response.completed", `,"response":{"id":%q}`, id)
}

func readGoogle(body []byte) (r request, err error) {
	type turn struct {
		Role  string `json:"role"`
		Parts []struct {
			Text   string         `json:"text"`
			Call   jsontext.Value `json:"functionCall"`
			Result *struct {
				Response struct {
					Output string `json:"output"`
					Error  string `json:"error"`
				} `json:"response"`
			} `json:"functionResponse"`
		} `json:"parts"`
	}
	var wire struct {
		System   turn             `json:"systemInstruction"`
		Contents []turn           `json:"contents"`
		Tools    []jsontext.Value `json:"tools"`
	}
	err = json.Unmarshal(body, &wire)
	r.aside, wire.System.Role = len(wire.Tools) == 0, ""
	for _, t := range append([]turn{wire.System}, wire.Contents...) {
		for _, p := range t.Parts {
			if p.Result != nil {
				r.parts = append(r.parts, part{fromTool, cmp.Or(p.Result.Response.Output, p.Result.Response.Error)})
			} else {
				r.parts = append(r.parts, part{roleNamed(t.Role), p.Text + string(p.Call)})
			}
		}
	}
	return r, err
}

func writeGoogle(w io.Writer, r request, _ string, s step) {
	answer := fmt.Sprintf(`"text":%s`, encode(s.say))
	if s.tool != "" {
		name, args := r.host.tools.word(s)
		answer = fmt.Sprintf(`"functionCall":{"name":%q,"args":%s}`, name, args)
	}
	_, _ = fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[{%s}]},"finishReason":"STOP"}]}`+"\n\n", answer)
}

func readChat(body []byte) (r request, err error) {
	var wire struct {
		Messages []struct {
			Role    string  `json:"role"`
			Content content `json:"content"`
			Calls   []struct {
				Function struct {
					Arguments string `json:"arguments"`
				} `json:"function"`
			} `json:"tool_calls"`
		} `json:"messages"`
		Tools  []jsontext.Value `json:"tools"`
		Stream bool             `json:"stream"`
	}
	err = json.Unmarshal(body, &wire)
	r.aside, r.whole = len(wire.Tools) == 0, !wire.Stream
	for _, m := range wire.Messages {
		r.parts = append(r.parts, m.Content.parts(roleNamed(m.Role))...)
		for _, c := range m.Calls {
			r.parts = append(r.parts, part{fromModel, c.Function.Arguments})
		}
	}
	return r, err
}

func writeChat(w io.Writer, r request, id string, s step) {
	message, reason := fmt.Sprintf(`{"role":"assistant","content":%s}`, encode(s.say)), "stop"
	if s.tool != "" {
		name, args := r.host.tools.word(s)
		message = fmt.Sprintf(`{"role":"assistant","tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}]}`, id, name, encode(args))
		reason = "tool_calls"
	}
	const (
		answer = `{"id":%q,"object":%q,"created":1,"model":"scripted","choices":[{"index":0,%s}]%s}`
		usage  = `,"usage":{"prompt_tokens":1,"completion_tokens":1,"total_tokens":2}`
	)
	end := fmt.Sprintf(`"finish_reason":%q`, reason)
	if r.whole {
		_, _ = fmt.Fprintf(w, answer, id, "chat.completion", `"message":`+message+","+end, usage)
		return
	}
	_, _ = fmt.Fprintf(w, "data: "+answer+"\n\n", id, "chat.completion.chunk", `"delta":`+message, "")
	_, _ = fmt.Fprintf(w, "data: "+answer+"\n\ndata: [DONE]\n\n", id, "chat.completion.chunk", `"delta":{},`+end, usage)
}
