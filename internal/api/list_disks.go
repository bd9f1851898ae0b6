package api

import (
	"cmp"
	"slices"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

func (s *Service) listDisks(r *Request, _ *private.ListDisksRequest) *private.ListDisksResponse {
	if err := r.Authorize(auth.ClusterName); err != nil {
		return &private.ListDisksResponse{Outcome: outcomeOf(err)}
	}
	resp := new(private.ListDisksResponse)
	for _, info := range s.Replicas.LogDirs() {
		resp.Disks = append(resp.Disks, describeDisk(info))
	}
	return resp
}

func describeDisk(info replica.DirInfo) private.Disk {
	disk := private.Disk{Path: info.Path, ID: info.ID, State: private.Online, Cordoned: info.Cordoned}
	if info.Err != nil {
		disk.State, disk.Reason = private.Offline, info.Err.Error()
		disk.TotalBytes, disk.UsableBytes, disk.Partitions = -1, -1, -1
		return disk
	}
	if info.Full {
		disk.State = private.Full
	}
	disk.TotalBytes, disk.UsableBytes = info.Space.Total, info.Space.Usable
	for _, l := range info.Logs {
		if l.Future {
			disk.Moves = append(disk.Moves, private.Move{Topic: l.ID.Topic, Partition: l.ID.Index, CopiedBytes: l.Size, OffsetLag: l.Lag})
		} else {
			disk.Partitions++
		}
	}
	slices.SortFunc(disk.Moves, func(a, b private.Move) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return disk
}

func outcomeOf(err error) private.Outcome {
	outcome := private.Outcome{ErrorCode: reject.Code(err)}
	if message := reject.Message(err); message != nil {
		outcome.ErrorMessage = *message
	}
	return outcome
}
