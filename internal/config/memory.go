package config

import "runtime/debug"

// Memory has the budgets, in bytes, for what clients can make a node hold.
type Memory struct {
	Requests int // that are being read or served, unless queued.max.request.bytes is set
	Replies  int // that clients have yet to read
	Polls    int // fetches that wait for records
	Sessions int // of fetches
}

// ProcessMemory returns the budgets that suit the limit on Go's memory, which the command
// sets in a container.
func ProcessMemory() Memory { return memoryWithin(debug.SetMemoryLimit(-1)) }

// memoryWithin returns budgets that together take at most three eighths of limit. The rest
// is for the one request that may overdraw, for decompression, and for the node's own state.
func memoryWithin(limit int64) Memory {
	share := func(parts, most int64) int { return int(min(limit/parts, most)) }
	return Memory{
		Requests: share(8, 128<<20),
		Replies:  share(8, 256<<20),
		Polls:    share(16, 256<<20),
		Sessions: share(16, 128<<20),
	}
}
