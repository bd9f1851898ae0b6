// Package wire owns the bytes of Kafka's protocol: frames, headers, and the
// messages of the hot paths, which are coded by hand. All others are kmsg's.
//
// It does no I/O and keeps no state. What it decodes points into the frame, so
// clone anything that must outlive the request. No value is safe for
// concurrent use.
package wire

// SizeLen is the length of the size that every frame starts with.
const SizeLen = 4

// noTags is an empty section of tagged fields.
const noTags = 0
