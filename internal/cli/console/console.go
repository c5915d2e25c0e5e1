// Package console holds what the commands of relayctl share: the streams, output
// as JSON, text or a table, common flags, reading a text, and completion.
package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/protocol"
)

// Console is one run of relayctl: its streams, its global flags and its client.
type Console struct {
	In       io.Reader
	Out, Err io.Writer
	Ctx      context.Context
	// JSON is set by --json.
	JSON    bool
	Options client.Options
	// Client is set by WithClient, and connects on first use.
	Client *client.Client
}

// New returns a console on the given streams.
func New(in io.Reader, out, err io.Writer) *Console {
	con := &Console{In: in, Out: out, Err: err, Ctx: context.Background()}
	con.Options.Warn = con.Warn
	return con
}

// WithClient returns a RunE for cobra that sets Client and then runs command.
func (con *Console) WithClient(command func(args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) (err error) {
		con.Client, err = client.New(con.Options)
		if err != nil {
			return err
		}
		return command(args) // The connection ends with the process.
	}
}

// Report prints err on standard error, and returns its exit status.
func (con *Console) Report(err error) int { return report.Error(con.Err, "relayctl", err, con.JSON) }

// Warn prints a warning on standard error.
func (con *Console) Warn(text string) {
	if con.JSON {
		_ = report.JSON(con.Err, struct {
			Warning string `json:"warning"`
		}{text})
		return
	}
	_, _ = fmt.Fprintln(con.Err, "relayctl:", envelope.Model.Line(text))
}

// Emit prints v as JSON, or else the text that describe returns.
func Emit[T any](con *Console, v T, describe func(T) string) error {
	if con.JSON {
		return outputError(report.JSON(con.Out, v))
	}
	return con.Print(describe(v))
}

// EmitSummary is Emit for the results of a call: it returns err if that is set,
// and otherwise prints a value that has its own one-line summary.
func EmitSummary[T interface{ Summary() string }](con *Console, v T, err error) error {
	if err != nil {
		return err
	}
	return Emit(con, v, func(T) string { return con.Line("%s", v.Summary()) })
}

// EmitAll is Emit for each item. With --json, describe may be nil.
func EmitAll[T any](con *Console, items []T, describe func(T) string) error {
	for _, item := range items {
		if err := Emit(con, item, describe); err != nil {
			return err
		}
	}
	return nil
}

// Print writes text to standard output as it is.
func (con *Console) Print(text string) error {
	_, err := io.WriteString(con.Out, text)
	return outputError(err)
}

func outputError(err error) error {
	if err != nil {
		return protocol.Errorf(protocol.Internal, "cannot write the output: %v", err)
	}
	return nil
}

// Line formats one line of output, and escapes it, since its values may come from other sessions.
func (con *Console) Line(format string, args ...any) string {
	return con.Client.Audience().Line(fmt.Sprintf(format, args...)) + "\n"
}

// Frame returns a message under its header, which says how to reply.
func (con *Console) Frame(m client.Message) string {
	answer := "relayctl reply %s TEXT"
	if con.Options.As != "" && con.Client.Audience() == envelope.Person {
		answer = "relayctl reply --as " + con.Options.As + " %s TEXT" // The broker has checked the name.
	}
	return envelope.Frame{Audience: con.Client.Audience(), Answer: answer, Now: time.Now()}.Render(m)
}

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal[T any](stream T) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Each calls do for every argument, and reports each failure without giving up on the rest.
// The exit status is that of the first failure.
func (con *Console) Each(args []string, do func(arg string) error) error {
	status := 0
	for _, arg := range args {
		err := do(arg)
		if errors.Is(err, protocol.Unreachable) {
			return err
		}
		if err != nil {
			status = cmp.Or(status, con.Report(err))
		}
	}
	return report.Failure(status)
}
