//go:build agents

package real

import "github.com/relay/relay/protocol"

func init() { hosts[protocol.Kilo] = openCodeRow(protocol.Kilo, "@kilocode/plugin") }
