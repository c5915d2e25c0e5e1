package link

import (
	"errors"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/relay/relay/broker/internal/disk"
	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/protocol"
)

// File is where a link's settings are kept.
type File struct {
	// Path leads through the broker's open home, so that a home which has replaced it is never touched.
	Path string
	// Name is the path as the user knows it.
	Name string
}

// read returns the stored settings. Without a link, they have no machine.
func (f File) read() (settings hub.Settings, err error) {
	data, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return settings, nil
	}
	if err != nil || json.Unmarshal(data, &settings) != nil || !protocol.ValidMachine(settings.Machine) {
		return hub.Settings{}, protocol.Errorf(protocol.Storage, "%s cannot be read", f.Name)
	}
	return settings, nil
}

// write replaces the file, whole and on disk, or leaves the old one.
func (f File) write(settings hub.Settings) error {
	data, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	if err := disk.Write(f.Path+".new", data); err != nil {
		return f.unwritable(err)
	}
	if err := disk.Rename(f.Path+".new", f.Path); err != nil {
		return f.unwritable(err)
	}
	return nil
}

func (f File) remove() error {
	if err := os.Remove(f.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return f.unwritable(err)
	}
	return nil
}

func (f File) unwritable(cause error) error {
	if inner, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = inner.Err
	} else if inner, ok := errors.AsType[*os.LinkError](cause); ok {
		cause = inner.Err
	}
	return protocol.Errorf(protocol.Storage, "%s cannot be written: %v", f.Name, cause).Hintf("make room for it, and check its folder's permissions")
}
