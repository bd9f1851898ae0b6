package private

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// DescribeTrafficRequest asks a broker what clients have written and read there since it started.
type DescribeTrafficRequest struct{ versioned }

// DescribeTrafficResponse has the topics in no order.
type DescribeTrafficResponse struct {
	versioned
	Outcome
	Topics []Traffic
}

// Traffic is the counts of one topic.
type Traffic struct {
	Topic                        string
	BytesIn, RecordsIn, BytesOut int64
}

func (*DescribeTrafficRequest) Key() int16                  { return DescribeTraffic.Int16() }
func (*DescribeTrafficRequest) ResponseKind() kmsg.Response { return new(DescribeTrafficResponse) }
func (*DescribeTrafficRequest) AppendTo(b []byte) []byte    { return b }
func (*DescribeTrafficRequest) ReadFrom([]byte) error       { return nil }

func (*DescribeTrafficResponse) Key() int16                { return DescribeTraffic.Int16() }
func (*DescribeTrafficResponse) RequestKind() kmsg.Request { return new(DescribeTrafficRequest) }

func (m *DescribeTrafficResponse) AppendTo(b []byte) []byte {
	return appendArray(m.appendTo(b), m.Topics, func(t Traffic, b []byte) []byte {
		return kbin.AppendInt64(kbin.AppendInt64(kbin.AppendInt64(appendText(b, t.Topic), t.BytesIn), t.RecordsIn), t.BytesOut)
	})
}

func (m *DescribeTrafficResponse) ReadFrom(b []byte) error {
	r := &kbin.Reader{Src: b}
	m.Outcome, m.Topics = readOutcome(r), readArray(r, func(r *kbin.Reader) Traffic {
		return Traffic{Topic: readText(r), BytesIn: r.Int64(), RecordsIn: r.Int64(), BytesOut: r.Int64()}
	})
	return r.Complete()
}
