package logdir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const identityName = "odradek.id"

var identityFormat = diskfile.Format{Magic: "ODID", Version: 1}

// kafkaNames are found at the top of a directory that Apache Kafka has used.
var kafkaNames = []string{
	propertiesName, "bootstrap.checkpoint", "__cluster_metadata-0",
	"recovery-point-offset-checkpoint", "replication-offset-checkpoint",
}

// identity says whose a directory is. It is zero until it is read or made.
type identity struct {
	dir     ids.DirID
	node    ids.NodeID // ids.NoNode until the node has an id
	cluster string     // "" until the node has joined one
	// roster lists the node's log directories at its last start, so that any
	// of them can tell that another is missing.
	roster []member
}

type member struct {
	id   ids.DirID
	path string
}

func (d *Dir) identityPath() string { return filepath.Join(d.Path(), identityName) }

func (d *Dir) writeIdentity(fsys vfs.FS, id identity) error {
	b := kbin.AppendUuid(nil, id.dir)
	b = kbin.AppendInt32(b, int32(id.node))
	b = kbin.AppendCompactString(b, id.cluster)
	b = kbin.AppendArrayLen(b, len(id.roster))
	for _, m := range id.roster {
		b = kbin.AppendCompactString(kbin.AppendUuid(b, m.id), m.path)
	}
	if err := identityFormat.Replace(fsys, d.identityPath(), b); err != nil {
		return err
	}
	d.identity = id
	return nil
}

func (d *Dir) readIdentity(fsys vfs.FS) error {
	b, err := identityFormat.Read(fsys, d.identityPath())
	if err != nil {
		return err
	}
	r := kbin.Reader{Src: b}
	d.identity = identity{dir: r.Uuid(), node: ids.NodeID(r.Int32()), cluster: r.CompactString()}
	for range r.ArrayLen() {
		d.identity.roster = append(d.identity.roster, member{id: r.Uuid(), path: r.CompactString()})
	}
	if err := r.Complete(); err != nil {
		return fmt.Errorf("reading %s: %w", d.identityPath(), err)
	}
	return nil
}

// claimIfExists locks d and checks its identity, writing nothing.
func (s *Set) claimIfExists(d *Dir) error {
	info, err := s.opts.FS.Stat(d.Path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("cannot use the directory %s: %w", d.Path(), err)
	case !info.IsDir():
		return fmt.Errorf("cannot keep data in %s: it is not a directory", d.Path())
	}
	return s.claim(d)
}

func (s *Set) claim(d *Dir) error {
	lock, err := s.opts.FS.Lock(d.Path())
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("the directory %s is in use by another broker; stop that one or choose another directory", d.Path())
	} else if err != nil {
		return fmt.Errorf("cannot use the directory %s: %w", d.Path(), err)
	}
	s.locks, d.locked = append(s.locks, lock), true

	names, err := s.opts.FS.List(d.Path())
	if err != nil {
		return err
	}
	ours := slices.Contains(names, identityName)
	for _, name := range kafkaNames {
		if slices.Contains(names, name) && (name != propertiesName || !ours) {
			return fmt.Errorf("the directory %s was written by Apache Kafka (it has %s), and Odradek cannot take it over; choose another directory", d.Path(), name)
		}
	}
	if !ours {
		return nil
	}
	if err := d.readIdentity(s.opts.FS); err != nil {
		return err
	}
	return s.checkIdentity(d)
}

func (s *Set) checkIdentity(d *Dir) error {
	id := d.identity
	if id.node != ids.NoNode {
		if s.nodeID != ids.NoNode && s.nodeID != id.node {
			return wrongNode(d, s.nodeID)
		}
		s.nodeID = id.node
	}
	if id.cluster != "" {
		if s.clusterID != "" && s.clusterID != id.cluster {
			return wrongCluster(d, s.clusterID)
		}
		s.clusterID = id.cluster
	}
	for _, other := range s.all {
		if other != d && other.identity.dir == id.dir {
			return fmt.Errorf("the directories %s and %s have the same id; one is a copy of the other", other.Path(), d.Path())
		}
	}
	return nil
}

func wrongNode(d *Dir, node ids.NodeID) error {
	return fmt.Errorf("the directory %s belongs to node %d, and this is node %d; set node.id=%[2]d or choose another directory", d.Path(), d.identity.node, node)
}

func wrongCluster(d *Dir, clusterID string) error {
	return fmt.Errorf("the directory %s belongs to cluster %q, not to %q; correct the cluster id or choose another directory", d.Path(), d.identity.cluster, clusterID)
}

// checkRoster looks for log directories that the node had and has no more. Their
// partitions would start again, empty, so it has to be the operator's choice.
func (s *Set) checkRoster() error {
	seen := make(map[ids.DirID]bool)
	for _, d := range s.dirs {
		seen[d.identity.dir] = true
	}
	for _, d := range s.all {
		for _, m := range d.identity.roster {
			switch listed := slices.Contains(s.dirs, s.dirAt(m.path)); {
			case seen[m.id]:
			case listed:
				return fmt.Errorf("the log directory %s no longer holds this node's data; mount its disk, "+
					"or give up its partitions by starting once without it in log.dirs", m.path)
			default:
				s.opts.Logger.Error("a log directory is no longer listed, so its partitions start again, empty", "dir", m.path)
				seen[m.id] = true
			}
		}
	}
	return nil
}

// format makes d if it is missing and gives it an id if it has none.
func (s *Set) format(d *Dir) error {
	if !d.locked {
		if err := vfs.MkdirAll(s.opts.FS, d.Path()); err != nil {
			return fmt.Errorf("cannot create the directory %s: %w", d.Path(), err)
		}
		if err := s.claim(d); err != nil {
			return err
		}
	}
	if d.identity.dir != (ids.DirID{}) {
		return nil
	}
	// An earlier start may have made the directory and died before syncing it.
	if err := s.opts.FS.SyncDir(filepath.Join(d.Path(), "..")); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return d.writeIdentity(s.opts.FS, identity{dir: ids.NewUUID(), node: ids.NoNode})
}

// ClusterID returns the cluster that the directories are bound to, or "".
func (s *Set) ClusterID() string {
	for _, d := range s.all {
		if d.identity.cluster != "" {
			return d.identity.cluster
		}
	}
	return ""
}

// NodeID returns the node that the directories belong to: the one in the options,
// or else their own, or else ids.NoNode until Bind.
func (s *Set) NodeID() ids.NodeID { return s.nodeID }

// Bind ties the directories to each other, to the cluster that the node has joined
// and to its id there. It comes before the first append, and overlaps no other call.
func (s *Set) Bind(clusterID string, nodeID ids.NodeID) error {
	for _, d := range s.all {
		if id := d.identity; id.cluster != "" && id.cluster != clusterID {
			return wrongCluster(d, clusterID)
		} else if id.node != ids.NoNode && id.node != nodeID {
			return wrongNode(d, nodeID)
		}
	}
	var roster []member
	for _, d := range s.dirs {
		roster = append(roster, member{id: d.identity.dir, path: d.Path()})
	}
	for _, d := range s.all {
		id := d.identity
		if id.cluster == "" || id.node == ids.NoNode || !slices.Equal(id.roster, roster) {
			id.cluster, id.node, id.roster = clusterID, nodeID, roster
			if err := d.writeIdentity(s.opts.FS, id); err != nil {
				return err
			}
		}
	}
	s.nodeID = nodeID
	return nil
}
