package brokertest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

// FailDisk has every operation on one of a node's disks fail, across restarts, until
// RepairDisk or Wipe. It returns once the cluster has taken the disk out of use.
//
// Disks count from 0, and WithDisks gives a node several. If this is the one with the
// metadata, which is disk 0, or the last that works, the node stops. That does not fail
// the test, but a Restart before the repair does.
func (c *Cluster) FailDisk(node, disk int) {
	c.t.Helper()
	c.changeDisk("fail", node, disk, func(h *host, dir string) error {
		h.setFailed(dir, true)
		switch l := h.life.Load(); {
		case l == nil:
			return nil
		case h.canRun():
			return c.retry(func(ctx context.Context) error { return c.offline(ctx, l, dir) })
		default:
			defer h.crash((*vfs.Mem).Kill) // to hold its port, and to know it for down
			return c.retry(func(ctx context.Context) error { return stopped(ctx, l) })
		}
	})
}

// RepairDisk has a failed disk work again, with what was synced on it, and returns once
// the node has readmitted it. A node that is down stays so until Restart.
func (c *Cluster) RepairDisk(node, disk int) {
	c.t.Helper()
	c.changeDisk("repair", node, disk, func(h *host, dir string) error {
		h.setFailed(dir, false)
		l := h.life.Load()
		if l == nil {
			return nil
		}
		resp, err := ask[*private.ReadmitDiskResponse](c.open, l, &private.ReadmitDiskRequest{Path: dir, TimeoutMillis: int32(patience.Milliseconds())})
		if err != nil {
			return err
		}
		return errorOf(resp.ErrorCode, &resp.ErrorMessage)
	})
}

func (c *Cluster) changeDisk(verb string, node, disk int, f func(h *host, dir string) error) {
	c.t.Helper()
	c.change(func() error {
		h := c.hosts[node]
		if disk < 0 || disk >= len(h.dirs) {
			return fmt.Errorf("node %d has no disk %d: want 0 to %d, or more with WithDisks", node, disk, len(h.dirs)-1)
		}
		if err := f(h, h.dirs[disk]); err != nil {
			return fmt.Errorf("%s disk %d of node %d: %w", verb, disk, node, err)
		}
		return nil
	}, node)
}

// listDisks touches each disk, so that an idle node notices a failure at once.
func listDisks(ctx context.Context, l *life) (*private.ListDisksResponse, error) {
	return ask[*private.ListDisksResponse](ctx, l, new(private.ListDisksRequest))
}

// offline succeeds once the node has given up a directory and, unless the node is
// cut off, the others know.
func (c *Cluster) offline(ctx context.Context, l *life, dir string) error {
	resp, err := listDisks(ctx, l)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(resp.Disks, func(d private.Disk) bool { return d.Path == dir && d.State == private.Offline })
	if i < 0 {
		return errors.New("the node has not noticed")
	}
	lives, err := c.inTouch(ctx)
	if err != nil || !slices.Contains(lives, l) {
		return err
	}
	for _, other := range lives {
		if slices.Contains(other.node.Image().Broker(l.node.ID()).Dirs, resp.Disks[i].ID) {
			return fmt.Errorf("node %d has not heard of it", other.index)
		}
	}
	return nil
}

func stopped(ctx context.Context, l *life) error {
	select {
	case <-l.node.Done():
		return nil
	default:
		_, _ = listDisks(ctx, l)
		return errors.New("the node has not stopped")
	}
}

func (h *host) setFailed(dir string, failed bool) {
	h.failed = slices.DeleteFunc(slices.Clone(h.failed), func(other string) bool { return other == dir })
	if failed {
		h.failed = append(h.failed, dir)
	}
	h.applyFailures()
}

func (h *host) canRun() bool {
	return len(h.failed) < len(h.dirs) && !slices.Contains(h.failed, h.metadataDir)
}

// applyFailures is needed for each life, since a crash removes the disk's interceptor.
func (h *host) applyFailures() {
	failed := h.failed
	if len(failed) == 0 {
		h.disk.Intercept(nil)
		return
	}
	h.disk.Intercept(func(op vfs.Op) error {
		if slices.ContainsFunc(failed, func(dir string) bool { return strings.HasPrefix(op.Path+"/", filepath.Clean(dir)+"/") }) {
			return syscall.EIO
		}
		return nil
	})
}
