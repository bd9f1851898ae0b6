package batch

import (
	"reflect"
	"testing"

	"github.com/odradek-mq/odradek/internal/ids"
)

func TestFilterKeepsTheSurvivorsExactlyAndTheBatchsSpan(t *testing.T) {
	const horizon = 5000
	records := []Record{
		{Timestamp: 30, Key: []byte("a"), Value: []byte("old")},
		{Timestamp: 10, Key: []byte{}, Value: []byte{}, Headers: []RecordHeader{{Key: "h", Value: []byte("v")}}},
		{Timestamp: 20, Key: []byte("gone")},
		{Timestamp: 40, Key: []byte("a"), Value: []byte("new")},
	}
	for _, codec := range allCodecs {
		b := Build(Header{BaseOffset: 100, ProducerID: 7, BaseSequence: 3, Codec: codec}, records...)
		all, err := b.Records()
		if err != nil {
			t.Fatal(err)
		}
		for mask := range 1 << len(records) {
			var want []Record
			for i, r := range all {
				if mask>>i&1 == 1 {
					want = append(want, r)
				}
			}
			c, err := b.Filter(func(k Keyed) bool { return mask>>(k.Offset-100)&1 == 1 }, horizon)
			if err != nil || c.Verify() != nil {
				t.Fatalf("%v, mask %04b: %v, %v", codec, mask, err, c.Verify())
			}
			if got, err := c.Records(); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%v, mask %04b: kept %+v, %v", codec, mask, got, err)
			}
			if c.BaseOffset() != 100 || c.LastOffset() != 103 || c.LastSequence() != 6 {
				t.Errorf("%v, mask %04b: spans %d to %d", codec, mask, c.BaseOffset(), c.LastOffset())
			}
			ms, stamped := c.DeleteHorizon()
			if stamped != (mask>>2&1 == 1) || stamped && ms != horizon {
				t.Errorf("%v, mask %04b: the horizon is %d, %t", codec, mask, ms, stamped)
			}
			if again, _ := c.Filter(func(Keyed) bool { return true }, horizon+1); &again[0] != &c[0] {
				t.Errorf("%v, mask %04b: a second pass rewrote the batch", codec, mask)
			}
		}
	}
}

func TestFilterGivesAMarkerAHorizonAndChangesNothingElse(t *testing.T) {
	want := Marker{Commit: true, CoordinatorEpoch: 3}
	b, err := BuildMarker(ids.Producer{ID: 7}, want, 10).Filter(func(Keyed) bool { return true }, 5000)
	if err != nil || b.Verify() != nil {
		t.Fatal(err, b.Verify())
	}
	got, _ := b.Marker()
	if ms, stamped := b.DeleteHorizon(); !stamped || ms != 5000 || got != want || b.MaxTimestamp() != 10 {
		t.Errorf("the marker is %+v at %d, with the horizon %d, %t", got, b.MaxTimestamp(), ms, stamped)
	}
}
