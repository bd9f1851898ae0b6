package admin

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

// The states of a Disk. Only Odradek tells a full one from the others that are online.
const (
	online  = string(private.Online)
	full    = string(private.Full)
	offline = string(private.Offline)
)

// Disk is a log directory. What is not known is null.
type Disk struct {
	Path        string     `json:"path"`
	ID          *string    `json:"id"`
	State       string     `json:"state"`
	Reason      string     `json:"reason,omitempty"`
	Cordoned    bool       `json:"cordoned"`
	TotalBytes  *int64     `json:"total_bytes"`
	UsableBytes *int64     `json:"usable_bytes"`
	Partitions  *int32     `json:"partitions"`
	Moves       []DiskMove `json:"moves"`
}

// DiskMove is a replica that is moving in from another directory of its broker.
type DiskMove struct {
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	CopiedBytes int64  `json:"copied_bytes"`
	OffsetLag   int64  `json:"offset_lag"`
}

// Disks asks one broker, or with AnyNode all that are up.
func (c *Client) Disks(ctx context.Context, node int32) ([]Answer[[]Disk], error) {
	return askLive(ctx, c, node, c.disksOf)
}

func (c *Client) disksOf(ctx context.Context, b Broker) ([]Disk, error) {
	if !c.odradek {
		dirs, err := c.describeLogDirs(ctx, b, nil)
		return dirs.disks, err
	}
	resp, err := askNode[*private.ListDisksResponse](ctx, c, b.ID, new(private.ListDisksRequest))
	if err != nil {
		return nil, err
	}
	var disks []Disk
	for _, d := range resp.Disks {
		disks = append(disks, diskOf(d))
	}
	return disks, errorOf(resp.Outcome)
}

func diskOf(d private.Disk) Disk {
	disk := Disk{Path: d.Path, State: string(d.State), Reason: d.Reason, Cordoned: d.Cordoned, Moves: []DiskMove{}}
	if d.ID != (ids.DirID{}) {
		disk.ID = new(d.ID.String())
	}
	if d.State != private.Offline {
		disk.TotalBytes, disk.UsableBytes, disk.Partitions = &d.TotalBytes, &d.UsableBytes, &d.Partitions
	}
	for _, move := range d.Moves {
		disk.Moves = append(disk.Moves, DiskMove(move))
	}
	return disk
}

// logDirs is one broker's directories, and the sizes of its replicas.
type logDirs struct {
	disks []Disk
	sizes map[PartitionID]int64
}

// logDirs has the sizes of the given topics, or else of all.
func (c *Client) logDirs(ctx context.Context, b Broker, topics []Topic) (logDirs, error) {
	dirs, err := c.describeLogDirs(ctx, b, topics)
	if err == nil && c.odradek {
		dirs.disks, err = c.disksOf(ctx, b)
	}
	return dirs, err
}

func (c *Client) describeLogDirs(ctx context.Context, b Broker, topics []Topic) (logDirs, error) {
	req := kmsg.NewPtrDescribeLogDirsRequest()
	for _, topic := range topics {
		asked := kmsg.DescribeLogDirsRequestTopic{Topic: topic.Name}
		for _, p := range topic.Partitions {
			asked.Partitions = append(asked.Partitions, p.Index)
		}
		req.Topics = append(req.Topics, asked)
	}
	resp, err := askNode[*kmsg.DescribeLogDirsResponse](ctx, c, b.ID, req)
	if err != nil {
		return logDirs{}, err
	}
	dirs := logDirs{sizes: map[PartitionID]int64{}}
	for _, dir := range resp.Dirs {
		d := private.Disk{Path: dir.Dir, State: private.Online, Cordoned: dir.IsCordoned, TotalBytes: dir.TotalBytes, UsableBytes: dir.UsableBytes}
		if dir.ErrorCode != 0 {
			d.State, d.Reason = private.Offline, "the broker's log says why"
		}
		for _, t := range dir.Topics {
			for _, p := range t.Partitions {
				if p.IsFuture {
					d.Moves = append(d.Moves, private.Move{Topic: t.Topic, Partition: p.Partition, CopiedBytes: p.Size, OffsetLag: p.OffsetLag})
				} else {
					dirs.sizes[PartitionID{t.Topic, p.Partition}] = p.Size
					d.Partitions++
				}
			}
		}
		dirs.disks = append(dirs.disks, diskOf(d))
	}
	return dirs, kerr.ErrorForCode(resp.ErrorCode)
}

// Readmission says which directory to use again, and how.
type Readmission struct {
	Path string // absolute, on the broker's machine
	// Replaced allows the disk to be a new one, which gives up the old one's replicas.
	Replaced bool
	Wait     time.Duration
}

// Readmitted is a directory afterwards.
type Readmitted struct {
	Node int32 `json:"node"`
	Disk
	WasOnline bool `json:"was_online"`
}

// ReadmitDisk returns once the broker uses the directory.
func (c *Client) ReadmitDisk(ctx context.Context, b Broker, r Readmission) (Readmitted, error) {
	if err := c.needOdradek("readmit a disk"); err != nil {
		return Readmitted{}, err
	}
	req := &private.ReadmitDiskRequest{Path: r.Path, Replaced: r.Replaced, TimeoutMillis: millis(r.Wait)}
	resp, err := askNode[*private.ReadmitDiskResponse](ctx, c, b.ID, req)
	if err != nil {
		return Readmitted{}, about(err, "%v", b)
	}
	return Readmitted{b.ID, diskOf(resp.Disk), resp.WasOnline}, about(errorOf(resp.Outcome), "%v", b)
}
