package link

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/relay/relay/broker/internal/disk"
	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/protocol"
)

// settings are what the file holds.
type settings struct {
	hub.Settings `json:",embed"`
	// Home is the fingerprint of the folder for which Instance was chosen.
	Home string `json:"home,omitzero"`
	// Former has the instances that this home had before, until it is settled who holds the name.
	Former []string `json:"former,omitzero"`
}

// File is where a link's settings are kept.
type File struct {
	// Path leads through the broker's open home, so that a home which has replaced it is never touched.
	Path string
	// Name is the path as the user knows it.
	Name string
}

// file is a File that several goroutines change.
type file struct {
	File
	mu sync.Mutex
}

// fingerprint identifies the file's folder on this machine during this boot. A folder has one broker
// at a time, so an earlier broker with the same fingerprint has ended. A copy has another
// fingerprint, even in a clone of the whole disk.
func (f *file) fingerprint() string {
	info, err := os.Stat(filepath.Dir(f.Path))
	boot := bootID()
	if err != nil || boot == "" {
		return rand.Text() // It cannot be told from a copy.
	}
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, boot, stat.Dev, stat.Ino)))
}

// load returns the settings for this broker, and whether they differ from those stored. If the file was
// written in another folder or before this boot, this home may be a copy, and gets a new instance.
func (f *file) load() (s settings, changed bool, err error) {
	s, err = f.read()
	here := f.fingerprint()
	if s.Home == here {
		return s, false, err
	}
	if s.Instance != "" {
		s.Former = append(s.Former, s.Instance)
	}
	s.Home, s.Instance = here, rand.Text()
	return s, true, err
}

// replaceFormer stores settings that load gave a new instance, unless the link has since been changed or removed.
func (f *file) replaceFormer(s settings) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	old, err := f.read()
	if err != nil || old.Machine == "" || old.Home == s.Home {
		return cmp.Or(err, fmt.Errorf("%s has been changed or removed", f.Name))
	}
	return f.writeLocked(s)
}

// forgetFormer removes the former instances from the file, unless the link has since been changed or removed.
func (f *file) forgetFormer(instance string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, err := f.read()
	if err != nil || s.Instance != instance || len(s.Former) == 0 {
		return err
	}
	s.Former = nil
	return f.writeLocked(s)
}

// read returns the stored settings. Without a link, they have no machine.
func (f *file) read() (s settings, err error) {
	data, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil || json.Unmarshal(data, &s) != nil || !protocol.ValidMachine(s.Machine) {
		return settings{}, protocol.Errorf(protocol.Storage, "%s cannot be read", f.Name)
	}
	return s, nil
}

// write replaces the file, whole and on disk, or leaves the old one.
func (f *file) write(s settings) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.writeLocked(s)
}

func (f *file) writeLocked(s settings) error {
	data, err := json.Marshal(s)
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

func (f *file) remove() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := os.Remove(f.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return f.unwritable(err)
	}
	return nil
}

func (f *file) unwritable(cause error) error {
	if inner, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = inner.Err
	} else if inner, ok := errors.AsType[*os.LinkError](cause); ok {
		cause = inner.Err
	}
	return protocol.Errorf(protocol.Storage, "%s cannot be written: %v", f.Name, cause).Hintf("make room for it, and check its folder's permissions")
}
