package console

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// rawFactor is how much longer than the limit an input may be before cleaning,
// as UTF-16 and coloured output are.
const rawFactor = 16

// Text returns a message's text from the arguments, a file or standard input.
func (con *Console) Text(args []string, file string) (string, error) {
	switch {
	case file != "" && len(args) > 0:
		return "", UsageError("the text is given twice, in --file and as an argument").Hintf("give one of them")
	case file != "" && file != "-":
		f, err := os.Open(file)
		if err != nil {
			return "", UsageError("%v", err).Hintf("check the path; if this was meant as text, put -- before it")
		}
		defer func() { _ = f.Close() }()
		return con.readText(f)
	case len(args) > 1 || len(args) == 1 && args[0] != "-":
		return strings.Join(args, " "), nil
	case IsTerminal(con.In) && !con.JSON:
		_, _ = fmt.Fprintln(con.Err, "type the message, then press Ctrl-D on a line of its own")
	}
	return con.readText(con.In)
}

// OptionalText is Text for a text that may be left out. It reads standard input only for "-".
func (con *Console) OptionalText(args []string, file string) (string, error) {
	if len(args) == 0 && file == "" {
		return "", nil
	}
	return con.Text(args, file)
}

// readText stops as soon as the text cannot fit. It asks the broker for its limit
// only when the default is passed, so a short text costs no extra request.
func (con *Console) readText(r io.Reader) (string, error) {
	// unfinished allows for an escape sequence or a character that is half read.
	const unfinished = 64
	var raw strings.Builder
	limit, buffer := 0, make([]byte, 64<<10)
	for {
		n, err := r.Read(buffer)
		raw.Write(buffer[:n])
		if errors.Is(err, io.EOF) {
			return raw.String(), nil
		}
		if err != nil {
			return "", UsageError("%v", err)
		}
		if raw.Len() <= envelope.DefaultMaxBytes {
			continue
		}
		if limit == 0 {
			info, err := con.Client.Info(con.Ctx)
			if err != nil {
				return "", err
			}
			limit = info.MaxMessageBytes
		}
		crossed := raw.Len()/4096 != (raw.Len()-n)/4096
		if raw.Len() > rawFactor*max(limit, envelope.DefaultMaxBytes) || crossed && len(envelope.Normalize(raw.String())) > limit+unfinished {
			return "", protocol.TextTooLarge(limit)
		}
	}
}
