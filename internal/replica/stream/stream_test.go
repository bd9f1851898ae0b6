package stream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/odradek-mq/odradek/internal/ids"
)

var (
	key       = Key{Topic: ids.TopicID{1, 15: 2}, Index: 3}
	positions = []Position{
		{Key: key, Epoch: 4, Start: 5, Durable: 3, Stored: 6, End: 1 << 40, Synced: true, LastEpoch: ids.NoLeaderEpoch, MaxBytes: 8},
		{Key: key, Start: 5, End: 5, EmptyButOpen: true, Damaged: true, Starved: true},
		{Key: key, Epoch: 9, Forget: true},
		{Key: key, Failed: true},
	}
	news = News{Key: key, Epoch: 4, Status: Status{Start: 5, Watermark: 1 << 40, Everywhere: 7, Purged: 6, Sync: true}, Verdict: Truncate}
)

func TestPositionsComeBackAsTheyWereSent(t *testing.T) {
	for _, poll := range []bool{false, true} {
		body := BeginPositions(nil, poll)
		for _, p := range positions {
			body = p.AppendTo(body)
		}
		rest, polled, err := OpenPositions(body)
		if err != nil || polled != poll || len(rest) != len(positions)*positionSize {
			t.Fatalf("got %d bytes, poll %t, %v", len(rest), polled, err)
		}
		for _, want := range positions {
			var got Position
			if rest, err = got.Decode(rest); err != nil || got != want {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
		}
	}
}

func TestNewsComesBackAsItWasSent(t *testing.T) {
	want := news
	want.Agreed.Epoch, want.Agreed.End = 2, 11
	frame := want.AppendTo(BeginNews(nil), 3)
	EndNews(frame, 3)
	if size := binary.BigEndian.Uint32(frame); size != NewsSize+3 {
		t.Errorf("the frame states a size of %d", size)
	}
	var got News
	records, rest, err := got.Decode(append(frame[EmptyFrameSize:], "abcd"...))
	if err != nil || got != want || string(records) != "abc" || string(rest) != "d" {
		t.Errorf("got %+v, %q, %q, %v", got, records, rest, err)
	}
}

func TestImpossiblePositionsAreRefused(t *testing.T) {
	for _, p := range []Position{{Start: -1}, {Start: 2, End: 1}, {Stored: 2, End: 1}, {Durable: 1, End: 1}, {MaxBytes: -1}} {
		if _, err := new(Position).Decode(p.AppendTo(nil)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%+v gave %v", p, err)
		}
	}
	for _, body := range [][]byte{{}, {2}} {
		if _, _, err := OpenPositions(body); !errors.Is(err, ErrMalformed) {
			t.Errorf("the frame %v gave %v", body, err)
		}
	}
}

func TestNeitherDirectionAllocates(t *testing.T) {
	buf := make([]byte, 0, 256)
	if n := testing.AllocsPerRun(10, func() {
		_, first := new(Position).Decode(positions[0].AppendTo(buf))
		_, _, second := new(News).Decode(news.AppendTo(buf, 0))
		if first != nil || second != nil {
			t.Fatal(first, second)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// FuzzDecode checks that whatever is accepted has exactly one encoding.
func FuzzDecode(f *testing.F) {
	for _, whole := range [][]byte{positions[0].AppendTo(nil), append(news.AppendTo(nil, 1), 0)} {
		f.Add(whole)
		f.Add(whole[:len(whole)-1])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var p Position
		if rest, err := p.Decode(data); err == nil && !bytes.Equal(append(p.AppendTo(nil), rest...), data) {
			t.Errorf("%x was read as %+v", data, p)
		}
		var n News
		if records, rest, err := n.Decode(data); err == nil {
			if again := append(append(n.AppendTo(nil, len(records)), records...), rest...); !bytes.Equal(again, data) {
				t.Errorf("%x was read as %+v", data, n)
			}
		}
	})
}
