package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// set parses text into the field. Its error says what the field would take.
func (f field) set(text string) error {
	switch into := f.value.Addr().Interface().(type) {
	case *int:
		n, err := strconv.Atoi(text)
		if f.key == "max_message_bytes" {
			var size Size
			size, err = parseSize(text)
			n = int(size)
			if n > envelope.CeilingBytes {
				return fmt.Errorf("it can be at most %d", envelope.CeilingBytes)
			}
		}
		*into = n
		return expect(err == nil && n >= 1, "a whole number of at least 1")
	case *bool:
		on, err := strconv.ParseBool(text)
		*into = on
		return expect(err == nil, "true or false")
	case *float64:
		n, err := strconv.ParseFloat(text, 64)
		*into = n
		return expect(err == nil && n >= 0 && !math.IsInf(n, 0), "a number of messages a second, or 0 for no limit")
	case *time.Duration:
		d, ok := envelope.ParseSpan(text)
		*into = d
		return expect(ok, `a length of time such as "90s", "10m" or "7d"`)
	case *Size:
		size, err := parseSize(text)
		*into = size
		return expect(err == nil && size >= 1, `a size such as 65536 or "256MiB"`)
	case *Desktop:
		*into = Desktop(text)
		return expect(*into == DesktopAuto || *into == DesktopOff || strings.HasPrefix(text, "unix:"), `auto, off, or a D-Bus address such as "unix:path=/run/user/1000/bus"`)
	case *protocol.Inbound:
		*into = protocol.Inbound(text)
		return expect(into.Valid(), "accept, hold or refuse")
	case *protocol.SpawnPolicy:
		*into = protocol.SpawnPolicy(text)
		return expect(*into == protocol.SpawnAsk || *into == protocol.SpawnAllow || *into == protocol.SpawnOff, "ask, allow or off")
	case *protocol.Reach:
		*into = protocol.Reach(text)
		return expect(into.Valid(), "off, self, repo or all")
	}
	f.value.SetString(text)
	return nil
}

func parseSize(text string) (Size, error) {
	n, err := humanize.ParseBytes(text)
	return Size(min(n, math.MaxInt64)), err
}

func expect(ok bool, wanted string) error {
	if ok {
		return nil
	}
	return errors.New("it must be " + wanted)
}
