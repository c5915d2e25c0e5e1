package broker

import (
	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/loop"
)

// storedAlerts is the core's queue of alerts, as the notifier uses it.
type storedAlerts struct{ loop *loop.Loop }

func (s storedAlerts) Pending() ([]alert.Alert, error) {
	return loop.Query(s.loop, func(c *core.Core) []alert.Alert { return c.AlertQueue().Pending() })
}

func (s storedAlerts) Done(alerts []alert.Alert) error {
	return s.loop.Do(func(c *core.Core) { c.AlertQueue().Done(alerts) })
}
