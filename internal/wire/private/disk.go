package private

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
)

// DiskState says what a log directory is good for. It travels as text, so that an
// older tool can show a newer state.
type DiskState string

// A full directory refuses new records and does all else. An offline one does nothing.
const (
	Online  DiskState = "online"
	Full    DiskState = "full"
	Offline DiskState = "offline"
)

// Disk describes a log directory. An offline one has -1 for its bytes and partitions.
type Disk struct {
	Path                    string    // absolute
	ID                      ids.DirID // zero if it could never be read
	State                   DiskState
	Reason                  string // the first, if it is offline
	Cordoned                bool
	TotalBytes, UsableBytes int64
	Partitions              int32
	Moves                   []Move
}

// Move is a replica on its way into a directory, from another of the same broker.
type Move struct {
	Topic       string
	Partition   int32
	CopiedBytes int64
	OffsetLag   int64
}

func (d Disk) appendTo(b []byte) []byte {
	b = appendText(b, d.Path)
	b = kbin.AppendUuid(b, d.ID)
	b = appendText(b, string(d.State))
	b = appendText(b, d.Reason)
	b = kbin.AppendBool(b, d.Cordoned)
	b = kbin.AppendInt64(b, d.TotalBytes)
	b = kbin.AppendInt64(b, d.UsableBytes)
	b = kbin.AppendInt32(b, d.Partitions)
	return appendArray(b, d.Moves, Move.appendTo)
}

func readDisk(r *kbin.Reader) Disk {
	return Disk{
		Path: readText(r), ID: r.Uuid(), State: DiskState(readText(r)), Reason: readText(r), Cordoned: r.Bool(),
		TotalBytes: r.Int64(), UsableBytes: r.Int64(), Partitions: r.Int32(), Moves: readArray(r, readMove),
	}
}

func (m Move) appendTo(b []byte) []byte {
	b = appendText(b, m.Topic)
	b = kbin.AppendInt32(b, m.Partition)
	b = kbin.AppendInt64(b, m.CopiedBytes)
	return kbin.AppendInt64(b, m.OffsetLag)
}

func readMove(r *kbin.Reader) Move {
	return Move{Topic: readText(r), Partition: r.Int32(), CopiedBytes: r.Int64(), OffsetLag: r.Int64()}
}
