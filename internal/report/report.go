// Package report prints errors and JSON the same way for both programs, and
// picks their exit status.
package report

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/version"
	"github.com/relay/relay/protocol"
)

// Status is an error that has been reported, and only has an exit status left to give.
type Status int

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Failure returns a Status, or nil for 0.
func Failure(status int) error {
	if status == 0 {
		return nil
	}
	return Status(status)
}

// Error prints err, as a line and a hint or as JSON, and returns its exit status.
func Error(w io.Writer, program string, err error, asJSON bool) int {
	if status, ok := errors.AsType[Status](err); ok {
		return int(status)
	}
	e := protocol.AsError(err)
	if asJSON {
		_ = JSON(w, protocol.Response[protocol.None]{Error: e})
	} else {
		_, _ = fmt.Fprintf(w, "%s: %s\n", program, Describe(e))
	}
	return int(e.Code.Class())
}

// Describe returns an error's line and its hint. Either can quote a name or a path.
func Describe(e *protocol.Error) string {
	text := fmt.Sprintf("%s (%s)", envelope.Model.Line(e.Message), e.Code)
	if e.Hint != "" {
		text += "\nhint: " + envelope.Model.Line(e.Hint)
	}
	return text
}

// JSON writes v as one line. Whatever could act on a terminal, or pose as an
// agent's host, is spelled as an escape, which changes no value.
func JSON[T any](w io.Writer, v T) error {
	line, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true), jsontext.EscapeForHTML(true))
	if err != nil {
		return err
	}
	var out bytes.Buffer
	for {
		at := bytes.IndexFunc(line, envelope.Unprintable)
		if at < 0 {
			break
		}
		r := bytes.Runes(line[at:min(len(line), at+3)])[0]
		fmt.Fprintf(&out, `%s\u%04x`, line[:at], r)
		line = line[at+len(string(r)):]
	}
	out.Write(line)
	out.WriteByte('\n')
	_, err = w.Write(out.Bytes())
	return err
}

// Configure makes a command tree leave errors to Error, with mistakes in its
// use as protocol.Usage. Call it once the tree is whole.
func Configure(root *cobra.Command) {
	root.SilenceErrors, root.SilenceUsage = true, true
	addVersion(root)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		e := usage(cmd, err)
		if strings.HasPrefix(err.Error(), "unknown") && strings.Contains(cmd.Use, "TEXT") {
			e.Hint = "put -- before text that starts with a dash, or " + e.Hint
		}
		return e
	})
	checkArgs(root)
}

// addVersion adds --version. Cobra's own flag is not used, because only a template
// can change its wording, and linking text/template slows each start.
func addVersion(root *cobra.Command) {
	asked, run := root.Flags().BoolP("version", "v", false, "print the version"), root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if !*asked {
			return run(cmd, args)
		}
		format := "%s %s\n"
		if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
			format = `{"name":%q,"version":%q}` + "\n"
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), format, cmd.Name(), version.Version)
		return err
	}
}

// checkArgs turns the argument errors of cmd and its subcommands into usage errors with a hint.
func checkArgs(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			err := check(cmd, args)
			if err == nil {
				return nil
			}
			if !cmd.HasSubCommands() {
				return usage(cmd, fmt.Errorf("wrong number of arguments for: %s %s", cmd.Parent().CommandPath(), cmd.Use))
			}
			e := usage(cmd, err)
			if len(args) > 0 {
				e.Hint = cmp.Or(suggestion(cmd, args[0]), e.Hint)
			}
			return e
		}
	}
	for _, sub := range cmd.Commands() {
		checkArgs(sub)
	}
}

// suggestion returns a hint about the subcommands that word may stand for, or "".
// A command that lists the word under SuggestFor comes before any that is spelled like it.
func suggestion(cmd *cobra.Command, word string) string {
	cmd.SuggestionsMinimumDistance = min(2, len(word)/2) // Two edits turn a short word into any other.
	names := cmd.SuggestionsFor(word)
	for _, sub := range cmd.Commands() {
		if slices.Contains(sub.SuggestFor, word) {
			names = []string{sub.Name()}
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "did you mean " + strings.Join(names, " or ") + "?"
}

func usage(cmd *cobra.Command, err error) *protocol.Error {
	return protocol.Errorf(protocol.Usage, "%v", err).Hintf("see %s --help", cmd.CommandPath())
}
