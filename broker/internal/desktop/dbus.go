package desktop

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/godbus/dbus/v5"
)

const (
	service     = "org.freedesktop.Notifications"
	servicePath = "/org/freedesktop/Notifications"
)

var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// sessionBus is a freedesktop.org desktop on the first of these D-Bus addresses that answers.
// Each use connects anew, since a broker outlives a login.
type sessionBus []string

func (b sessionBus) Show(ctx context.Context, title, body string) error {
	return b.use(ctx, func(server dbus.BusObject) error { return notify(ctx, server, title, body) })
}

func notify(ctx context.Context, server dbus.BusObject, title, body string) error {
	var capabilities []string
	if err := server.CallWithContext(ctx, service+".GetCapabilities", 0).Store(&capabilities); err != nil {
		return err
	}
	if slices.Contains(capabilities, "body-markup") { // A title is never markup.
		body = markup.Replace(body)
	}
	const replacesNone, usualTime = uint32(0), int32(-1)
	actions, hints := []string{}, map[string]dbus.Variant{}
	return server.CallWithContext(ctx, service+".Notify", 0, "relay", replacesNone, "mail-unread", title, body, actions, hints, usualTime).Err
}

func (b sessionBus) Name(ctx context.Context) (name string, err error) {
	err = b.use(ctx, func(server dbus.BusObject) error {
		var vendor, version, specification string
		return server.CallWithContext(ctx, service+".GetServerInformation", 0).Store(&name, &vendor, &version, &specification)
	})
	return name, err
}

// use connects, and calls do with the notification server.
func (b sessionBus) use(ctx context.Context, do func(server dbus.BusObject) error) error {
	for _, address := range b {
		conn, err := dbus.Connect(address, dbus.WithContext(ctx), dbus.WithAuth(dbus.AuthExternal(strconv.Itoa(os.Getuid()))))
		if err != nil {
			continue
		}
		err = do(conn.Object(service, servicePath))
		_ = conn.Close()
		if !noServer(err) {
			return err
		}
	}
	return ErrAbsent
}

// noServer reports whether err says that the bus has no notification server and cannot start one, as in a login over ssh.
func noServer(err error) bool {
	e, ok := errors.AsType[dbus.Error](err)
	kind := strings.TrimPrefix(e.Name, "org.freedesktop.DBus.Error.")
	return ok && (kind == "ServiceUnknown" || kind == "NameHasNoOwner" || strings.HasPrefix(kind, "Spawn."))
}
