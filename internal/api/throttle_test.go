package api_test

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/quota"
	"github.com/odradek-mq/odradek/internal/wire"
)

const (
	testRate  = 50_000
	testBurst = 10 * testRate
)

// connectAs makes later requests come from a new connection of that user.
func (r *rig) connectAs(user string) {
	r.client = r.service.Connect(r.Context(), &clients.Conn{Listener: "PLAINTEXT", Caller: auth.Caller{Principal: auth.User(user)}})
}

// limit sets a quota of the user "slow".
func (r *rig) limit(kind quota.Kind, rate float64) {
	r.Helper()
	edit := quota.Edit{Entity: quota.Entity{User: quota.Named("slow")}}
	edit.Limits[kind], edit.Named[kind] = rate, true
	_, err := r.service.Member.AlterQuotas(r.Context(), []quota.Edit{edit}, false)
	r.must(err)
}

// pause returns how long the server would leave the connection unread.
func (r *rig) pause() time.Duration {
	r.Helper()
	admission, err := r.client.Admit(wire.Kind{Key: kmsg.Metadata.Int16()}, 1)
	r.must(err)
	return admission.Pause
}

// wantRate runs a client that ignores what it is told. Its rate must be right from its
// first request on, burst included, and also in each later span.
func (r *rig) wantRate(span time.Duration, request func() (bytes int)) {
	r.Helper()
	for i := range 3 {
		began, total := time.Now(), 0
		for last := 0; time.Since(began) < span || last == 0; total += last {
			last = request()
			time.Sleep(r.pause())
		}
		if rate := float64(total) / time.Since(began).Seconds(); math.Abs(rate/testRate-1) > 0.05 {
			r.Errorf("in span %d the client had %.0f bytes a second, want %d", i, rate, testRate)
		}
	}
}

func TestAProducerIsHeldToItsQuotaAndNoOtherIs(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		r.limit(quota.ProducedBytes, testRate)
		r.connectAs("slow")
		produce := func() time.Duration {
			return time.Duration(ask[*kmsg.ProduceResponse](r, produceRequest("t", plainBatch(20_000))).ThrottleMillis) * time.Millisecond
		}
		r.wantRate(15*time.Second, func() int {
			if told := produce(); told != r.pause() {
				r.Fatalf("the client is told to wait %v, and made to wait %v", told, r.pause())
			}
			return 20_000
		})
		r.connectAs("slow")
		if produce() == 0 {
			r.Error("a new connection has a new allowance")
		}
		r.connectAs("other")
		if produce()+r.pause() > 0 {
			r.Error("another user is throttled")
		}
		r.connectAs("slow")
		r.limit(quota.ProducedBytes, 0)
		if produce() > 0 {
			r.Error("a quota outlives its removal")
		}
	})
}

func TestAConsumerIsHeldToItsQuotaAndMissesNothing(t *testing.T) {
	for size, span := range map[int]time.Duration{20_000: 15 * time.Second, testBurst + 100_000: 4 * time.Minute} {
		run(t, func(r *rig) {
			req := fetchRequest(12, "t", r.createTopic("t", 1), 1)
			for range 4 * int(span.Seconds()) * testRate / size {
				r.produce(plainBatch(size))
			}
			r.limit(quota.FetchedBytes, testRate)
			r.connectAs("slow")
			position := &req.Topics[0].Partitions[0]
			position.PartitionMaxBytes, req.SessionEpoch = 1, 0
			r.wantRate(span, func() int {
				resp := ask[*kmsg.FetchResponse](r, req)
				r.wantCode(resp.ErrorCode, nil)
				if resp.SessionID != 0 {
					req.SessionID, req.SessionEpoch = resp.SessionID, req.SessionEpoch+1
				}
				if resp.ThrottleMillis > 0 {
					return 0
				}
				position.FetchOffset++
				return len(resp.Topics[0].Partitions[0].RecordBatches)
			})
		})
	}
}

func TestWaitingIsNotChargedAsWork(t *testing.T) {
	run(t, func(r *rig) {
		req := fetchRequest(12, "t", r.createTopic("t", 1), 1)
		r.limit(quota.RequestTime, 1)
		r.connectAs("slow")
		if resp := r.poll(r.Context(), req)(pollTime); resp.ThrottleMillis > 0 || r.pause() > 0 {
			r.Errorf("a long poll is throttled by %d ms", resp.ThrottleMillis)
		}
	})
}
