// Package queue consumes and produces records on any Kafka broker.
//
// A [Consumer] hands the records of some topics to a handler, each partition in order,
// and never commits past one that is unresolved. A [Producer] writes records, and
// reports each that it could not. docs/queue.md is the manual.
//
// The package reaches only the brokers that it is given, and imports nothing of Odradek's
// broker. Its types are safe for concurrent use.
package queue

// How a consumer is built
//
// One goroutine polls, and deals the records out to a lane for each partition. It never
// waits for a lane: one that holds its share of the buffer has its partition paused.
// A lane's own goroutine calls the handler, and moves the lane's mark past each record
// that is resolved. Nothing but a mark is ever committed.
//
// Locks are taken in this order: committer.turn, Consumer.mu, lane.mu.
