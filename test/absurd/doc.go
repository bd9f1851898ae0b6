// Package absurd sends well-formed but absurd requests of every served API to the
// shipped node, on a disk, a network and a clock in memory. It has only tests.
//
// Requests are made by reflection. Most fields get what a real client would send,
// as earlier replies taught it, so that the few absurd ones get past the first checks.
// No socket is opened and no name is looked up, whatever host a request names.
// Runs take turns, since each measures what the whole process allocates.
package absurd
