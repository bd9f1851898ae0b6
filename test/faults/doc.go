// Package faults tests the promise that a committed record outlives any crash.
// It has no code of its own, only tests of a whole node from the client's side,
// which package history judges:
//
//   - On an in-memory disk, network and clock, one workload is run again and
//     again, with a fault at each of its disk operations in turn.
//   - The real binary is killed over and over under a real producer.
//
// Package volumes, below this one, has the faults of real file systems.
package faults
