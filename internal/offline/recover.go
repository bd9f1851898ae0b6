package offline

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quorum"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Recovery is a plan by which one node goes on without its lost quorum. It holds the
// lock on that node's metadata directory until it is closed.
type Recovery struct {
	Cluster  string     `json:"cluster"`
	Survivor ids.NodeID `json:"survivor"`
	// Controller says that the survivor had that role when it last ran.
	Controller bool         `json:"controller"`
	Intact     []ids.NodeID `json:"intact_nodes"`
	Lost       []ids.NodeID `json:"lost_nodes"`
	// Whole counts the partitions of which a replica is left that had all committed records.
	Whole int `json:"whole_partitions"`
	// Behind has the partitions, by topic, of which only other replicas are left, and Gone those with none.
	Behind map[string][]int32 `json:"behind"`
	Gone   map[string][]int32 `json:"gone"`

	dir     string
	lock    io.Closer
	remains quorum.Remains
	image   *metadata.Image
}

// PlanRecovery reads the metadata directory of the survivor. intact are the other nodes
// whose partitions are still on their disks.
func PlanRecovery(dir string, intact []ids.NodeID) (*Recovery, error) {
	lock, err := vfs.OS.Lock(dir)
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("%s is in use by a running node; stop that first", dir)
	} else if err != nil {
		return nil, err
	}
	r := &Recovery{dir: dir, lock: lock, Intact: append([]ids.NodeID{}, intact...)}
	if err := r.plan(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Recovery) plan() (err error) {
	if r.remains, err = quorum.Salvage(vfs.ReadOnlyOS, r.dir); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has no metadata log: give the node's metadata.log.dir, which by default is the first of its log.dirs", r.dir)
	} else if err != nil {
		return err
	}
	info, err := vfs.OS.Stat(filepath.Join(r.dir, quorum.Subdir))
	if err != nil {
		return err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
		return fmt.Errorf("%s belongs to the user with id %d, who could not write to a log of yours: run this as that user", r.dir, owner)
	}
	image := r.remains.Image
	self := image.MemberByRaftID(r.remains.ID)
	if self == nil {
		return fmt.Errorf("the node of %s is no member of a cluster by its own log: recover from another", r.dir)
	}
	for _, node := range r.Intact {
		if image.Member(node) == nil || node == self.Node {
			return fmt.Errorf("node %d cannot count as intact: it is not one of the cluster's other nodes", node)
		}
	}
	// The survivor applies its own settings when it starts.
	defaults, _, err := config.Load(config.Sources{})
	if err != nil {
		return err
	}
	var losses controller.Losses
	r.image, losses = controller.Recover(image, controller.Settings(image, defaults),
		controller.Recovery{Survivor: self.Node, Intact: r.Intact, Founder: ids.RaftID(rand.Uint64() | 1)})
	r.Cluster, r.Survivor, r.Controller = image.ClusterID, self.Node, self.Controller
	r.Lost, r.Whole, r.Behind, r.Gone = append([]ids.NodeID{}, losses.Nodes...), losses.Whole, byTopic(losses.Behind), byTopic(losses.Gone)
	return nil
}

func byTopic(partitions []controller.NamedPartition) map[string][]int32 {
	grouped := make(map[string][]int32)
	for _, p := range partitions {
		grouped[p.Topic] = append(grouped[p.Topic], p.Index)
	}
	return grouped
}

// Voters returns the addresses of the old voters, the survivor's too.
func (r *Recovery) Voters() map[ids.NodeID]string {
	voters := map[ids.NodeID]string{}
	for member := range r.remains.Image.Members() {
		if member.Voter {
			voters[member.Node] = member.Endpoint.Address()
		}
	}
	return voters
}

// Apply replaces the metadata log, and returns the path of a copy of the old one.
func (r *Recovery) Apply() (backup string, _ error) {
	return quorum.Refound(vfs.OS, r.dir, r.remains, r.image)
}

// Close releases the directory.
func (r *Recovery) Close() error { return r.lock.Close() }
