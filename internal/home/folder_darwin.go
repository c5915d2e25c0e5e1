package home

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// fixedPath names a folder by its volume and inode.
func fixedPath(_ *os.File, info fs.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("/.vol/%d/%d", stat.Dev, stat.Ino)
}
