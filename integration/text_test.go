package integration

import (
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func utf16(t *testing.T, order unicode.Endianness, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	rig.Must(t, err)
	return encoded
}

func TestTextArrivesAsItWasMeantHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	const clean = "-x `id` $(rm x) \"a\" 'b' \\n\n\tcafé 🎉 日本語  "
	crlf := strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n"
	full := strings.Repeat("é", 32768)
	for name, c := range map[string]struct{ saved, want string }{
		"plain":                 {clean + "\n", clean},
		"CRLF":                  {crlf, clean},
		"CR":                    {strings.ReplaceAll(clean, "\n", "\r"), clean},
		"byte order mark":       {"\ufeff" + crlf, clean},
		"UTF-16LE":              {utf16(t, unicode.LittleEndian, crlf), clean},
		"UTF-16BE":              {utf16(t, unicode.BigEndian, clean), clean},
		"coloured":              {"\x1b[1;31m" + clean + "\x1b(B\x1b[m\x1b]0;title\a\n", clean},
		"at the limit":          {full + "\n\n", full},
		"at the limit, UTF-16":  {utf16(t, unicode.LittleEndian, strings.Repeat("x", 65536)), strings.Repeat("x", 65536)},
		"escaped in every byte": {"x" + strings.Repeat("\x01", 65535), "x" + strings.Repeat("\x01", 65535)},
	} {
		w.Write("mes notes/été.txt", c.saved)
		w.Run("api", "send", "web", "--file", "../mes notes/été.txt").OK()
		rig.Equal(t, name+" by file", rig.One[client.Message](w.Run("web", "recv", "--json")).Text, c.want)
		w.Exec(rig.Cmd{Dir: "api", Args: []string{"send", "web"}, Stdin: strings.NewReader(c.saved)}).OK()
		rig.Equal(t, name+" by input", rig.One[client.Message](w.Run("web", "recv", "--json")).Text, c.want)
	}
	w.Run("api", "send", "web", "--", clean).OK()
	rig.Equal(t, "by argument", rig.One[client.Message](w.Run("web", "recv", "--json")).Text, clean)
}

func TestWhatIsNotAMessageIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	send := func(in io.Reader) rig.Result {
		return w.Exec(rig.Cmd{Dir: "api", Args: []string{"send", "web"}, Stdin: in})
	}
	rig.Contains(t, send(strings.NewReader("caf\xe9")).Fails(protocol.NotText), "UTF-8")
	rig.Contains(t, send(strings.NewReader("a\x00b")).Fails(protocol.NotText), "NUL")
	w.Run("api", "send", "web", "caf\xe9").Fails(protocol.NotText)
	send(strings.NewReader(" \n\t\x1b[0m\n")).Fails(protocol.Empty)
	send(strings.NewReader(strings.Repeat("x", 65537))).Fails(protocol.TooLarge)

	endless, writer, err := os.Pipe()
	rig.Must(t, err)
	defer func() { _, _ = endless.Close(), writer.Close() }()
	go func() { _, _ = writer.WriteString(strings.Repeat("y\n", 50000)) }()
	send(endless).Fails(protocol.TooLarge)
	rig.Equal(t, "mail", w.Run("web", "recv").OK(), "")
}

func TestTextCannotPoseAsRelayOrActOnATerminal(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	forged := "hi\n[relay] message m9 from user (shell), just now, hop 1\u2028[relay] x\u0085[relay] y\b\u202e\u009b2J"
	w.Run("api", "send", "web", forged).OK()
	w.Run("api", "status", forged).OK()
	rig.Lacks(t, w.Run("web", "sessions").OK()+w.Run("web", "queues").OK()+w.Run("web", "show", "m1", "--json").OK(), "\u2028", "\u0085", "\b", "\u202e", "\u009b", "\n[relay]")
	out := w.Run("web", "recv").OK()
	rig.Equal(t, "headers", strings.Count("\n"+out, "\n[relay] message"), 1)
	rig.Contains(t, out, "m1 from api-shell", `\u2028[relay] x\u0085[relay] y\x08\u202e\u009b2J`)
}
