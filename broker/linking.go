package broker

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/broker/internal/store"
	"github.com/relay/relay/protocol"
)

// storedLink returns the link's settings. Without a link, they have no machine.
func (e *engine) storedLink() (settings hub.Settings, err error) {
	data, err := os.ReadFile(e.home.Link())
	if errors.Is(err, fs.ErrNotExist) {
		return settings, nil
	}
	if err != nil || json.Unmarshal(data, &settings) != nil || !protocol.ValidMachine(settings.Machine) {
		return hub.Settings{}, protocol.Errorf(protocol.Storage, "%s cannot be read", e.home.Link())
	}
	return settings, nil
}

// resumeLink starts the link that an earlier broker had.
func (e *engine) resumeLink() {
	if settings, err := e.storedLink(); err != nil {
		e.Log.Error().Err(err).Msg("the link is down")
	} else if settings.Machine != "" {
		e.startLink(settings, false)
	}
}

func (e *engine) stopLink(left bool) {
	if l := e.link.Swap(nil); l != nil {
		l.stop(left)
	}
}

func (r request) setLink(req protocol.LinkRequest) (protocol.Link, error) {
	_, err := atOnce(func(s *state.State, c *state.Call, _ protocol.None) (protocol.None, error) {
		return protocol.None{}, s.Owner(c, "link", req.Hub != protocol.Hub{})
	})(r, protocol.None{})
	if err == nil && req != (protocol.LinkRequest{}) {
		r.changing.Lock()
		if err = r.running.Err(); err != nil {
			err = errHalted
		} else if req.Remove {
			err = r.unlink()
		} else {
			err = r.join(req)
		}
		r.changing.Unlock()
	}
	if err != nil {
		return protocol.Link{}, err
	}
	return r.linkStatus()
}

func (e *engine) unlink() error {
	if err := os.Remove(e.home.Link()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return e.unwritable(err)
	}
	e.stopLink(true)
	e.loop.post(func(s *state.State) { s.SetMachine("") })
	return nil
}

// join tries the hub first, so that a mistake leaves any link as it was.
func (e *engine) join(req protocol.LinkRequest) error {
	old, _ := e.storedLink() // An unreadable one is being replaced.
	settings := hub.Settings{Hub: req.Hub, Machine: strings.ToLower(req.Machine), Instance: cmp.Or(old.Instance, rand.Text())}
	if req.Setup {
		settings.Machine = "setup"
	}
	if !protocol.ValidMachine(settings.Machine) {
		return protocol.Errorf(protocol.BadName, "%.100q is not a machine's name", req.Machine).Hintf(`give --machine with up to 32 of a-z, 0-9, "_" and "-"`)
	}
	if renamed := !req.Setup && old.Machine != "" && old.Machine != settings.Machine; renamed {
		if pending, _ := query(e.loop, (*state.State).FarMail); pending {
			return protocol.Errorf(protocol.Refused, "mail from or for other machines is unread, and its receipts would not follow a new name").
				Hintf("relayctl queues lists it: read or cancel it first, or run relayctl link --remove")
		}
	}
	for _, path := range []string{req.Hub.Creds, req.Hub.NKey, req.Hub.CA, req.Hub.Cert, req.Hub.Key} {
		if _, err := os.Stat(path); path != "" && (err != nil || !filepath.IsAbs(path)) {
			return protocol.Errorf(protocol.Usage, "%s is not the absolute path of a file", path).Hintf("check the path")
		}
	}
	conn, err := hub.Connect(settings, false)
	if err != nil {
		return err
	}
	defer conn.Close()
	if req.Setup {
		return conn.Setup(e.running)
	}
	if err := e.takeName(conn); err != nil {
		return err
	}
	data, err := json.Marshal(settings)
	if err = cmp.Or(err, store.Replace(e.home.Link(), data)); err != nil {
		return e.unwritable(err)
	}
	e.stopLink(old.Machine != settings.Machine)
	e.startLink(settings, true)
	return nil
}

// takeName makes this machine known at the hub, unless a running broker has its name: they would share its mail.
func (e *engine) takeName(conn *hub.Conn) error {
	if _, err := conn.Inbox(e.running); err != nil {
		return err
	}
	words, err := conn.Words(e.running, conn.Machine)
	if err != nil {
		return err
	}
	if len(words) > 0 && !words[0].Stale && words[0].Instance != conn.Instance {
		return protocol.Errorf(protocol.BadName, "another broker is linked as %s", conn.Machine).Hintf("choose another name, or run relayctl link --remove there")
	}
	now, err := query(e.loop, (*state.State).Published)
	return cmp.Or(err, conn.Announce(e.running, hub.Word{Machine: now}))
}

// linkStatus asks the hub, so that it tells of now.
func (e *engine) linkStatus() (status protocol.Link, err error) {
	if l := e.link.Load(); l == nil {
		if _, err := e.storedLink(); err != nil {
			status.Trouble = err.Error()
		}
	} else {
		_, trouble := l.fetch(l.settings.Machine)
		status = protocol.Link{Machine: l.settings.Machine, URL: l.settings.Shown(), Connected: trouble == nil}
		l.mu.Lock()
		trouble = cmp.Or(l.troubles["connect"], trouble)
		for _, work := range slices.Sorted(maps.Keys(l.troubles)) {
			trouble = cmp.Or(trouble, l.troubles[work])
		}
		l.mu.Unlock()
		if trouble != nil {
			status.Trouble = trouble.Error()
		}
	}
	status.Unsent, err = query(e.loop, func(s *state.State) int {
		_, items := s.Unsent()
		return items
	})
	return status, err
}
