package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

func (s *Service) readmitDisk(r *Request, req *private.ReadmitDiskRequest) *private.ReadmitDiskResponse {
	refuse := func(err error) *private.ReadmitDiskResponse {
		return &private.ReadmitDiskResponse{Outcome: outcomeOf(err)}
	}
	if err := r.Authorize(auth.ClusterName); err != nil {
		return refuse(err)
	}
	if req.TimeoutMillis <= 0 {
		return refuse(reject.With(kerr.InvalidRequest, "a time-out of %d ms leaves no time to readmit a disk", req.TimeoutMillis))
	}
	before, err := s.Replicas.LogDir(req.Path)
	if err != nil {
		return refuse(err)
	} else if before.Err == nil {
		return &private.ReadmitDiskResponse{WasOnline: true, Disk: describeDisk(before)}
	}

	ctx, cancel := context.WithTimeout(r.Context, min(time.Duration(req.TimeoutMillis)*time.Millisecond, s.longestWait()))
	defer cancel()
	err = s.Replicas.Readmit(ctx, req.Path, req.Replaced)
	s.auditCluster(r, err, "dir", req.Path, "replaced", req.Replaced)
	if err != nil {
		return refuse(err)
	}
	after, err := s.Replicas.LogDir(req.Path)
	if err != nil {
		return refuse(err)
	} else if after.Err != nil {
		return refuse(reject.With(kerr.KafkaStorageError, "%s is offline again: %v", req.Path, after.Err))
	}
	return &private.ReadmitDiskResponse{Disk: describeDisk(after)}
}
