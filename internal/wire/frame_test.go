package wire_test

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/wire"
)

func TestFrameSizeNamesWhatIsWrong(t *testing.T) {
	const limit = 1000
	for start, want := range map[string]string{
		"GET / HTTP/1.1":       "HTTP",
		"POST /":               "HTTP",
		"\x16\x03\x01\x02\x00": "TLS",
		"\x00\x00\x03\xe9":     "socket.request.max.bytes",
		"\xff\xff\xff\xff":     "not a possible size",
		"\x00\x00\x00\x00":     "not a possible size",
		"\x00\x00\x00\x09":     "not a possible size",
	} {
		if _, err := wire.FrameSize([]byte(start), limit); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("FrameSize(%q) = %v, want an error about %q", start, err, want)
		}
	}
	for _, size := range []int{10, limit} {
		if got, err := wire.FrameSize(binary.BigEndian.AppendUint32(nil, uint32(size)), limit); got != size || err != nil {
			t.Errorf("FrameSize of %d = %d, %v", size, got, err)
		}
	}
}

func TestSplitRequestReadsWhatKmsgWrites(t *testing.T) {
	for _, version := range []int16{8, 9} {
		req := &kmsg.MetadataRequest{Version: version}
		frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID("me")).AppendRequest(nil, req, -7)[wire.SizeLen:]
		header, body, err := wire.SplitRequest(frame, req.IsFlexible())
		want := wire.Header{Kind: wire.Kind{Key: 3, Version: version}, CorrelationID: -7, ClientID: "me"}
		if err != nil || header != want || !bytes.Equal(body, req.AppendTo(nil)) {
			t.Errorf("v%d: got %+v, body %x, %v", version, header, body, err)
		}
	}
}

func TestSplitRequestSkipsTagsAndTakesANullClientID(t *testing.T) {
	header, body, err := wire.SplitRequest([]byte("\x00\x03\x00\x09\x00\x00\x00\x01\xff\xff"+"\x02\x00\x01x\x07\x00"+"body"), true)
	if err != nil || header.ClientID != "" || string(body) != "body" {
		t.Errorf("got %+v, body %q, %v", header, body, err)
	}
}

func TestOnlyAPIVersionsKeepsThePlainHeaderWhenFlexible(t *testing.T) {
	for _, c := range []struct {
		resp   kmsg.Response
		header string
	}{
		{&kmsg.ApiVersionsResponse{Version: 3}, "\x00\x00\x00\x05"},
		{&kmsg.MetadataResponse{Version: 8}, "\x00\x00\x00\x05"},
		{&kmsg.MetadataResponse{Version: 9}, "\x00\x00\x00\x05\x00"},
	} {
		got, err := wire.Frame(5, c.resp)
		if want := sized(c.resp.AppendTo([]byte(c.header))); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%T v%d: got %x, %v; want %x", c.resp, c.resp.GetVersion(), got, err, want)
		}
	}
}

func TestFrameRefusesAStringTooLongForItsVersion(t *testing.T) {
	if _, err := wire.Frame(1, &kmsg.MetadataResponse{Version: 2, ClusterID: new(strings.Repeat("x", 1<<15))}); err == nil {
		t.Error("the response was encoded")
	}
}

func sized(b []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(b))), b...)
}

func FuzzFrame(f *testing.F) {
	for _, version := range []int16{0, 9} {
		f.Add(kmsg.NewRequestFormatter(kmsg.FormatterClientID("me")).AppendRequest(nil, &kmsg.MetadataRequest{Version: version}, 1), version >= 9)
	}
	f.Add([]byte("GET / HTTP/1.1\r\n"), false)
	f.Add(sized([]byte("\x00\x03\x00\x09\x00\x00\x00\x01\xff\xff\xff\xff\xff\xff\x0f")), true)
	f.Fuzz(func(t *testing.T, stream []byte, flexible bool) {
		if len(stream) < wire.SizeLen {
			return
		}
		size, err := wire.FrameSize(stream, len(stream)-wire.SizeLen)
		if err != nil {
			return
		}
		frame := stream[wire.SizeLen:][:size:size]
		header, body, err := wire.SplitRequest(frame, flexible)
		if err != nil {
			return
		}
		if header.Kind != wire.KindOf(frame) || !bytes.HasSuffix(frame, body) || len(header.ClientID)+len(body)+10 > size {
			t.Errorf("frame %x gave %+v and body %x", frame, header, body)
		}
	})
}
