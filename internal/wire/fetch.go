package wire

import "github.com/odradek-mq/odradek/internal/ids"

const fetchFlexibleFrom = 12

// FetchResponse is a Fetch response of version 4 or later.
type FetchResponse struct {
	ThrottleMillis int32
	ErrorCode      int16
	SessionID      int32
	Partitions     []FetchResult // sent in this order
	Endpoints      []Endpoint
}

// FetchResult is what was read from one partition.
type FetchResult struct {
	Topic         Topic
	Index         int32
	ErrorCode     int16
	HighWatermark ids.Offset
	LastStable    ids.Offset
	LogStart      ids.Offset
	// ListsAborted has Aborted sent, even if it is empty. Otherwise the list is null.
	ListsAborted bool
	Aborted      []Aborted
	Records      Payload // nil if there are none
	Diverging    *EpochEnd
	Leader       *Leader
	// Preferred is the replica that the client is to fetch from instead, or nil.
	Preferred *ids.NodeID
}

// Aborted tells a client to drop a producer's records from an offset up to its next marker.
type Aborted struct {
	Producer ids.ProducerID
	First    ids.Offset
}

// EpochEnd is the last leader epoch that a client's log shares with ours, and
// the offset at which it ends.
type EpochEnd struct {
	Epoch ids.LeaderEpoch
	End   ids.Offset
}

// AppendFetch adds the frame of a Fetch response and takes over its payloads.
// It leaves out what the version has no room for.
func (r *Replies) AppendFetch(correlationID int32, version int16, resp *FetchResponse) {
	e := beginFrame(r.Bytes, correlationID, version >= fetchFlexibleFrom)
	e.int32(resp.ThrottleMillis)
	if version >= 7 {
		e.int16(resp.ErrorCode)
		e.int32(resp.SessionID)
	}
	spliced := 0
	e.byTopic(version, len(resp.Partitions),
		func(i int) Topic { return resp.Partitions[i].Topic },
		func(i int) {
			p := &resp.Partitions[i]
			e.fetchFields(version, p)
			if p.Records == nil {
				e.length(0) // never null, which some clients cannot read
			} else {
				e.length(p.Records.Len())
				spliced += p.Records.Len()
				r.Splices = append(r.Splices, Splice{At: len(e.b), Payload: p.Records})
			}
			e.fetchTags(p)
		})
	if version >= 16 {
		e.endpointsField(resp.Endpoints)
	} else {
		e.tagCount(0)
	}
	r.Bytes = e.endFrame(spliced)
}

// fetchFields writes what comes before a partition's records.
func (e *encoder) fetchFields(version int16, p *FetchResult) {
	e.int32(p.Index)
	e.int16(p.ErrorCode)
	e.int64(int64(p.HighWatermark))
	e.int64(int64(p.LastStable))
	if version >= 5 {
		e.int64(int64(p.LogStart))
	}
	if p.ListsAborted {
		e.length(len(p.Aborted))
		for _, a := range p.Aborted {
			e.int64(int64(a.Producer))
			e.int64(int64(a.First))
			e.tagCount(0)
		}
	} else {
		e.length(-1)
	}
	if version >= 11 {
		preferred := ids.NoNode
		if p.Preferred != nil {
			preferred = *p.Preferred
		}
		e.int32(int32(preferred))
	}
}

// fetchTags writes what comes after a partition's records.
func (e *encoder) fetchTags(p *FetchResult) {
	if !e.flexible {
		return
	}
	tags := 0
	if p.Diverging != nil {
		tags++
	}
	if p.Leader != nil {
		tags++
	}
	e.tagCount(tags)
	if p.Diverging != nil {
		e.uvarint(0)
		e.uvarint(4 + 8 + 1)
		e.int32(int32(p.Diverging.Epoch))
		e.int64(int64(p.Diverging.End))
		e.tagCount(0)
	}
	if p.Leader != nil {
		e.leaderField(1, *p.Leader)
	}
}
