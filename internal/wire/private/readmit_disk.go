package private

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ReadmitDiskRequest asks a broker to use one of its offline log directories again.
type ReadmitDiskRequest struct {
	versioned
	Path string // as ListDisks spells it
	// Replaced allows the disk to be a new one, which gives up the old one's replicas.
	Replaced      bool
	TimeoutMillis int32
}

// ReadmitDiskResponse has only its Outcome if that is an error.
type ReadmitDiskResponse struct {
	versioned
	Outcome
	// WasOnline says that there was nothing to do.
	WasOnline bool
	// Disk is the directory afterwards.
	Disk Disk
}

func (*ReadmitDiskRequest) Key() int16                  { return ReadmitDisk.Int16() }
func (*ReadmitDiskRequest) ResponseKind() kmsg.Response { return new(ReadmitDiskResponse) }

// Timeout and SetTimeout let kgo wait that much longer for the answer.
func (m *ReadmitDiskRequest) Timeout() int32          { return m.TimeoutMillis }
func (m *ReadmitDiskRequest) SetTimeout(millis int32) { m.TimeoutMillis = millis }

func (m *ReadmitDiskRequest) AppendTo(b []byte) []byte {
	b = appendText(b, m.Path)
	b = kbin.AppendBool(b, m.Replaced)
	return kbin.AppendInt32(b, m.TimeoutMillis)
}

func (m *ReadmitDiskRequest) ReadFrom(b []byte) error {
	r := &kbin.Reader{Src: b}
	m.Path, m.Replaced, m.TimeoutMillis = readText(r), r.Bool(), r.Int32()
	return r.Complete()
}

func (*ReadmitDiskResponse) Key() int16                { return ReadmitDisk.Int16() }
func (*ReadmitDiskResponse) RequestKind() kmsg.Request { return new(ReadmitDiskRequest) }

func (m *ReadmitDiskResponse) AppendTo(b []byte) []byte {
	return m.Disk.appendTo(kbin.AppendBool(m.appendTo(b), m.WasOnline))
}

func (m *ReadmitDiskResponse) ReadFrom(b []byte) error {
	r := &kbin.Reader{Src: b}
	m.Outcome, m.WasOnline, m.Disk = readOutcome(r), r.Bool(), readDisk(r)
	return r.Complete()
}
