package api_test

import (
	"context"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/clients"
)

func TestOneProduceUnpacksOnlySoMuch(t *testing.T) {
	run(t, func(r *rig) {
		const bombs = 300
		r.createTopic("t", bombs+1)
		bomb := batchOf(batch.Anonymous(batch.Zstd), 1_000_000)
		req := produceRequest("t", append(slices.Repeat([][]byte{bomb}, bombs), plainBatch(1))...)
		results := ask[*kmsg.ProduceResponse](r, req).Topics[0].Partitions
		r.wantCode(results[250].ErrorCode, nil)
		r.wantCode(results[bombs-1].ErrorCode, kerr.RequestTimedOut)
		r.wantCode(results[bombs].ErrorCode, nil)
		r.produce(bomb) // the next request starts afresh
	})
}

func TestAProduceUnpacksNothingOnceItsConnectionHasEnded(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		ctx, end := context.WithCancel(r.Context())
		r.client = r.service.Connect(ctx, &clients.Conn{Listener: "PLAINTEXT", Caller: auth.Caller{Principal: auth.Anonymous}})
		end()
		resp := ask[*kmsg.ProduceResponse](r, produceRequest("t", batchOf(batch.Anonymous(batch.Zstd), 1)))
		r.wantCode(resp.Topics[0].Partitions[0].ErrorCode, kerr.RequestTimedOut)
	})
}
