package private

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ListDisksRequest asks a broker about its own log directories.
type ListDisksRequest struct{ versioned }

// ListDisksResponse has the directories in the order of log.dirs.
type ListDisksResponse struct {
	versioned
	Outcome
	Disks []Disk
}

func (*ListDisksRequest) Key() int16                  { return ListDisks.Int16() }
func (*ListDisksRequest) ResponseKind() kmsg.Response { return new(ListDisksResponse) }
func (*ListDisksRequest) AppendTo(b []byte) []byte    { return b }
func (*ListDisksRequest) ReadFrom([]byte) error       { return nil }

func (*ListDisksResponse) Key() int16                { return ListDisks.Int16() }
func (*ListDisksResponse) RequestKind() kmsg.Request { return new(ListDisksRequest) }

func (m *ListDisksResponse) AppendTo(b []byte) []byte {
	return appendArray(m.appendTo(b), m.Disks, Disk.appendTo)
}

func (m *ListDisksResponse) ReadFrom(b []byte) error {
	r := &kbin.Reader{Src: b}
	m.Outcome, m.Disks = readOutcome(r), readArray(r, readDisk)
	return r.Complete()
}
