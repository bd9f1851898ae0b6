package node

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/quorum"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
)

// openDirs locks the node's directories and recovers the logs in them.
func (n *Node) openDirs(ctx context.Context, node ids.NodeID) (*logdir.Set, error) {
	settings := n.opts.Settings
	dirs, err := logdir.Open(logdir.Options{
		FS: n.opts.FS, Paths: settings.LogDirs, MetadataPath: settings.MetadataLogDir,
		NodeID: node, ClusterID: settings.ClusterID,
		Cordoned: settings.Live(config.Dynamic{}).Cordoned, RecoveryThreads: settings.RecoveryThreadsPerDir,
		ReserveBytes: settings.Disks.ReserveBytes, IOTimeout: settings.Disks.IOTimeout,
		Now: n.opts.Now, Logger: n.opts.Logger, Fatal: n.end, Stalled: n.stalls.set, Vet: n.vetMetadata,
	})
	if err != nil {
		return nil, err
	}
	n.onStop(dirs.Close)
	if err := dirs.Recover(ctx); err != nil {
		return nil, err
	}
	dirs.MarkClean(dirs.CleanEpoch()) // which holds until the node registers anew
	return dirs, nil
}

// endBlaming returns n.end for a part that may come upon a failed directory before the
// directory has reported that. The reason to stop is the same either way.
func (n *Node) endBlaming(dirs *logdir.Set) func(error) {
	return func(err error) { n.end(cmp.Or(dirs.CheckVital(), err)) }
}

// vetMetadata refuses, before anything is written, a metadata log that this release cannot
// read. So it does a node that has data but no such log and nobody to get it from: a new
// log would know none of its topics, and would give out producer ids that are in use.
func (n *Node) vetMetadata(clusterID string) error {
	settings := n.opts.Settings
	blank, err := quorum.IsBlank(n.opts.FS, settings.MetadataLogDir)
	if err != nil {
		return fmt.Errorf("look for the metadata log: %w", err)
	}
	if !blank {
		return quorum.Check(n.opts.FS, settings.MetadataLogDir)
	}
	if len(settings.Quorum.Seeds) == 0 {
		return fmt.Errorf("the data in %q belongs to cluster %q, but there is no metadata log in %q: restore it, "+
			"correct metadata.log.dir, or fetch it from another node with --join; to start afresh, use empty directories",
			strings.Join(settings.LogDirs, ","), clusterID, filepath.Join(settings.MetadataLogDir, quorum.Subdir))
	}
	return nil
}

// stalls passes on whether a disk is stalled, to a part that is made after the directories.
type stalls struct {
	mu      sync.Mutex
	stalled bool
	forward func(bool)
}

func (s *stalls) set(stalled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stalled = stalled; s.forward != nil {
		s.forward(stalled)
	}
}

func (s *stalls) forwardTo(forward func(bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forward = forward
	forward(s.stalled)
}
