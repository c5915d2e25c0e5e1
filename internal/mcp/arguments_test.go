package mcp

import (
	"encoding/json/v2"
	"strings"
	"testing"
)

type sampleArgs struct {
	Text   string    `json:"text,omitzero"`
	Ask    bool      `json:"ask,omitzero"`
	Wake   *bool     `json:"wake,omitzero"`
	Wait   float64   `json:"wait,omitzero"`
	Offset int       `json:"offset,omitzero"`
	After  []string  `json:"after,omitzero"`
	Plan   []planned `json:"plan,omitzero"`
}

var samples = map[string]string{
	`{"ask":"true","wake":"False","wait":"1.5","offset":" 2"}`: `{"ask":true,"wake":false,"wait":1.5,"offset":2}`,
	`{"ask":"","wake":"null","wait":null,"offset":2.0}`:        `{"offset":2}`,
	`{"text":42,"after":"t1"}`:                                 `{"text":"42","after":["t1"]}`,
	`{"text":" null ","after":"[\"t1\",2]"}`:                   `{"text":" null ","after":["t1","2"]}`,
	`{"plan":"[{\"text\":\"x\",\"hold\":\"true\"}]"}`:          `{"plan":[{"text":"x","hold":true}]}`,
	`"{\"ask\":true}"`:                                         `{"ask":true}`,
	`{"ask":"perhaps"}`:                                        "the argument ask must be true or false",
	`{"wake":"3"}`:                                             "the argument wake must be true or false",
	`{"wake":3}`:                                               "the argument wake must be true or false",
	`{"wait":"long"}`:                                          "the argument wait must be a number",
	`{"offset":1.5}`:                                           "the argument offset must be a whole number",
	`{"text":{}}`:                                              "the argument text must be a string",
	`{"plan":[{"hold":[]}]}`:                                   "the argument plan/0/hold must be true or false",
	`{"plan":"[{\"from\":true}]"}`:                             `there is no argument "from"`,
}

func TestAnArgumentOfAnotherTypeIsUnderstoodOrItsTypeIsNamed(t *testing.T) {
	for raw, want := range samples {
		args, err := decodeArguments[sampleArgs]([]byte(raw))
		got, _ := json.Marshal(args)
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), want) {
			t.Errorf("%s gave %s, want %s", raw, got, want)
		}
	}
}

func FuzzArguments(f *testing.F) {
	for raw := range samples {
		f.Add([]byte(raw))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		args, err := decodeArguments[sampleArgs](raw)
		if err != nil {
			return
		}
		plain, _ := json.Marshal(args)
		args, err = decodeArguments[sampleArgs](plain)
		if again, _ := json.Marshal(args); err != nil || string(again) != string(plain) {
			t.Errorf("%s is read as %s (%v)", plain, again, err)
		}
	})
}
