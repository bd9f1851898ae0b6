package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

func producerOf(id int64, epoch int16) ids.Producer {
	return ids.Producer{ID: ids.ProducerID(id), Epoch: ids.ProducerEpoch(epoch)}
}

// txnCode is the code for an error of the transaction coordinator, in an API that has
// had PRODUCER_FENCED since version fencedFrom.
func (r *Request) txnCode(err error, fencedFrom int16) int16 {
	if r.Version < fencedFrom && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return reject.Code(err)
}
