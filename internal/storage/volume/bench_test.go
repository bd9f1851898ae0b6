package volume

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/odradek-mq/odradek/internal/vfs"
)

func BenchmarkAnAppendToThePageCache(b *testing.B) {
	const fileSize = 64 << 20
	for _, size := range []int{200, 16 << 10, 1 << 20} {
		for _, detached := range []bool{false, true} {
			b.Run(fmt.Sprintf("bytes=%d/detached=%v", size, detached), func(b *testing.B) {
				dir := b.TempDir()
				v := New(Options{
					FS: vfs.OS, Dir: dir, Logger: slog.New(slog.DiscardHandler), Timeout: timeout, Detached: detached,
					OnFail: func(err error) { b.Error(err) }, OnStall: func(bool) {},
				})
				defer v.Close()
				f, err := v.Create(filepath.Join(dir, "file"))
				if err != nil {
					b.Fatal(err)
				}
				defer f.Close()
				data, at := make([]byte, size), int64(0)
				for b.Loop() {
					_, _ = f.WriteAt(data, at) // OnFail tells
					if at += int64(size); at > fileSize {
						b.StopTimer()
						at, _ = 0, f.Truncate(0)
						b.StartTimer()
					}
				}
			})
		}
	}
}
