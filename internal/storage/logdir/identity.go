package logdir

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const identityName = "odradek.id"

// identityFormat's version is the format level of the whole directory. It is the first
// thing that a start reads, so a release that raises it before it writes anything new
// there has every earlier release refuse the directory untouched.
var identityFormat = diskfile.Format{Magic: "ODID", Version: 1}

// identity says whose a directory is. It is zero until it is read or made.
type identity struct {
	dir     ids.DirID
	node    ids.NodeID // ids.NoNode until the node has an id
	cluster string     // "" until the node has joined one
	// roster lists the node's directories, so that any of them can tell that
	// another is missing.
	roster []member
}

type member struct {
	id   ids.DirID
	path string
}

func (d *Dir) identityPath() string { return filepath.Join(d.Path(), identityName) }

func (d *Dir) writeIdentity(id identity) error {
	b := kbin.AppendUuid(nil, id.dir)
	b = kbin.AppendInt32(b, int32(id.node))
	b = kbin.AppendCompactString(b, id.cluster)
	b = kbin.AppendArrayLen(b, len(id.roster))
	for _, m := range id.roster {
		b = kbin.AppendCompactString(kbin.AppendUuid(b, m.id), m.path)
	}
	return identityFormat.Replace(d.upkeep, d.identityPath(), b)
}

func (d *Dir) readIdentity() (identity, error) { return readIdentity(d.disk, d.identityPath()) }

func readIdentity(fsys vfs.FS, path string) (identity, error) {
	b, err := identityFormat.Read(fsys, path)
	if err != nil {
		return identity{}, err
	}
	r := kbin.Reader{Src: b}
	id := identity{dir: r.Uuid(), node: ids.NodeID(r.Int32()), cluster: r.CompactString()}
	for range r.ArrayLen() {
		id.roster = append(id.roster, member{id: r.Uuid(), path: r.CompactString()})
	}
	if err := r.Complete(); err != nil {
		return identity{}, fmt.Errorf("reading %s: %w", path, err)
	}
	return id, nil
}

// checkIdentity refuses a directory that is not this node's, or is a copy of another.
func (s *Set) checkIdentity(d *Dir) error {
	id := d.identity
	if err := d.checkOwner(s.clusterID, s.nodeID); err != nil {
		return cmp.Or(s.checkOneOwner(d), err)
	}
	for _, other := range s.all() {
		if other.Path() != d.Path() && other.ID() == id.dir {
			return fmt.Errorf("the directories %s and %s have the same id; one is a copy of the other", other.Path(), d.Path())
		}
	}
	if s.nodeID == ids.NoNode {
		s.nodeID = id.node
	}
	if s.clusterID == "" {
		s.clusterID = id.cluster
	}
	return nil
}

// checkOneOwner names a directory whose owner is not d's. No setting can mend that,
// and either of the two may be the stranger.
func (s *Set) checkOneOwner(d *Dir) error {
	const advice = "check which disk is mounted where"
	for _, other := range s.all() {
		switch a, b := d.identity, other.identity; {
		case other.Path() == d.Path() || a.cluster == "" || b.cluster == "":
		case a.cluster != b.cluster:
			return fmt.Errorf("the directory %s belongs to cluster %q, but %s to cluster %q; %s", d.Path(), a.cluster, other.Path(), b.cluster, advice)
		case a.node != b.node:
			return fmt.Errorf("the directory %s belongs to node %d, but %s to node %d; %s", d.Path(), a.node, other.Path(), b.node, advice)
		}
	}
	return nil
}

// checkOwner compares as much as is known on both sides.
func (d *Dir) checkOwner(clusterID string, node ids.NodeID) error {
	switch id := d.identity; {
	case id.node != ids.NoNode && node != ids.NoNode && id.node != node:
		return fmt.Errorf("the directory %s belongs to node %d, and this is node %d; set node.id=%[2]d or choose another directory", d.Path(), id.node, node)
	case id.cluster != "" && clusterID != "" && id.cluster != clusterID:
		return fmt.Errorf("the directory %s belongs to cluster %q, not to %q; correct the cluster id or choose another directory", d.Path(), id.cluster, clusterID)
	}
	return nil
}

// ClusterID returns the cluster that the directories are bound to, or "".
func (s *Set) ClusterID() string {
	if d := first(s.all(), func(d *Dir) bool { return d.identity.cluster != "" }); d != nil {
		return d.identity.cluster
	}
	return ""
}

// NodeID returns the node that the directories belong to: the one in the options,
// or else their own, or else ids.NoNode until Bind.
func (s *Set) NodeID() ids.NodeID { return s.nodeID }

// Bind ties the directories to each other, to the cluster that the node has joined
// and to its id there. It comes before the first append, and overlaps no other call.
func (s *Set) Bind(clusterID string, nodeID ids.NodeID) error {
	for _, d := range s.all() {
		if err := d.checkOwner(clusterID, nodeID); err != nil && !d.offline() {
			return err
		}
	}
	s.clusterID, s.nodeID = clusterID, nodeID
	return cmp.Or(s.bind(s.all()), s.CheckVital())
}

// enrol binds a directory that is being readmitted, in place of the one with its path.
func (s *Set) enrol(d *Dir) error {
	s.mu.Lock()
	dirs := s.succeeded(s.all())
	s.mu.Unlock()
	dirs[slices.IndexFunc(dirs, func(old *Dir) bool { return old.Path() == d.Path() })] = d
	return cmp.Or(s.bind(dirs), d.Cause())
}

// bind writes the owner and the roster to each directory that lacks them, or fails it.
// It returns an error that says nothing of a disk, and may then be repeated.
func (s *Set) bind(dirs []*Dir) error {
	var roster []member
	for _, d := range dirs {
		if d.ID() != (ids.DirID{}) {
			roster = append(roster, member{id: d.ID(), path: d.Path()})
		}
	}
	for _, d := range dirs {
		id := &d.identity
		if d.offline() || id.cluster != "" && id.node != ids.NoNode && slices.Equal(id.roster, roster) {
			continue
		}
		err := d.writeIdentity(identity{dir: id.dir, node: s.nodeID, cluster: s.clusterID, roster: roster})
		if vfs.IsPassing(err) {
			return err
		}
		d.failUnlessPassing(err)
		id.cluster, id.node, id.roster = s.clusterID, s.nodeID, roster // others read id.dir meanwhile
	}
	for _, d := range dirs {
		d.dropReplacedMark()
	}
	return nil
}
