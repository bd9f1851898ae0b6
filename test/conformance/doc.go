// Package conformance holds black-box tests that speak Kafka's protocol to a
// node over a plain connection. The same assertions run against Odradek and
// against Apache Kafka, so a test that passes on both proves equal behaviour:
//
//	go test ./test/conformance                 # Odradek, in this process
//	go test ./test/conformance -broker=kafka   # Apache Kafka
//
// With -nodes 3 each test runs on node 1 of three, which all hold its topics. The
// tests named TestCluster are about what only a cluster does. They always have
// three nodes to themselves, and -run ^TestCluster picks them.
//
// With -addr the tests share nodes of the named kind that are already running,
// with ids from 1, a controller listener named CONTROLLER, and default settings
// but for group.initial.rebalance.delay.ms=0, and leave their topics and groups
// there. Tests that stop or tune a node always start their own.
//
// The tests touch nothing of Odradek but its public packages, and build record
// batches themselves. They assert codes and fields, never the wording of a
// message. Where Odradek departs from Kafka on purpose, differs states what each
// broker does and docs/compatibility.md gives the reason.
//
// Tests run in parallel, each on topics and groups of its own. Kafka applies
// metadata after it has answered the request that changed it, and shows it before
// it acts on it. The helpers that change or await metadata wait for both, through
// awaitPublished. A test that sends such a request itself must use one of them next.
package conformance
