package controller

import (
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// producerIDBlockSize is how many producers start for each write to the log.
const producerIDBlockSize = 1000

// ProducerIDBlock is the producer ids from First up to, but not including, End.
type ProducerIDBlock struct {
	First, End ids.ProducerID
}

// AllocateProducerIDs gives out the next block of producer ids. What a node
// leaves unused when it stops is abandoned, so no id is ever given twice.
func AllocateProducerIDs(image *metadata.Image) ([]metadata.Record, ProducerIDBlock) {
	block := ProducerIDBlock{First: image.NextProducerID, End: image.NextProducerID + producerIDBlockSize}
	return []metadata.Record{metadata.ProducerIDsRecord{Next: block.End}}, block
}
