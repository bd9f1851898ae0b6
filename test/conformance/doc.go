// Package conformance holds black-box tests that speak Kafka's protocol to one
// node over a plain connection. The same assertions run against Odradek and
// against Apache Kafka, so a test that passes on both proves equal behaviour:
//
//	go test ./test/conformance                 # Odradek, in this process
//	go test ./test/conformance -broker=kafka   # Apache Kafka
//
// With -addr HOST:PORT the tests share a broker of the named kind that is
// already running, as node 1 with default settings but for
// group.initial.rebalance.delay.ms=0, and leave their topics and groups on it.
// Tests that restart or tune a broker always start their own.
//
// The tests touch nothing of Odradek but its public packages, and build record
// batches themselves. They assert codes and fields, never the wording of a
// message. Where Odradek departs from Kafka on purpose, differs states what each
// broker does and docs/compatibility.md gives the reason.
//
// Tests run in parallel, each on topics and groups of its own. Kafka applies
// metadata after it has answered the request that changed it, so a test waits for
// what it needs.
package conformance
