// Package wire owns the bytes of Kafka's protocol: frames, headers, and the
// messages of the hot paths, which are coded by hand. All others are kmsg's.
//
// It does no I/O and keeps no state. What it decodes points into the frame,
// strings too, so clone anything that must outlive the request. No value is
// safe for concurrent use.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	// SizeLen is the length of the size that every frame starts with.
	SizeLen = 4
	// KindLen is the length of the API key and version that follow the size.
	KindLen = 4

	// minRequest is a header with a null client id, and no body.
	minRequest = KindLen + 4 + 2
)

// FrameSize returns how many bytes follow the SizeLen that b starts with. It
// fails for a size that is too small for a request, or above limit.
func FrameSize(b []byte, limit int) (int, error) {
	size := int(int32(binary.BigEndian.Uint32(b)))
	if minRequest <= size && size <= limit {
		return size, nil
	}
	switch string(b[:SizeLen]) {
	case "GET ", "HEAD", "POST", "PUT ", "DELE", "OPTI", "PATC", "CONN", "PRI ":
		return 0, errors.New("got an HTTP request, but this port speaks Kafka's protocol")
	}
	const tlsHandshake, tlsMajorVersion = 0x16, 0x03
	switch {
	case b[0] == tlsHandshake && b[1] == tlsMajorVersion:
		return 0, errors.New("got a TLS handshake on a plaintext listener: turn off TLS in the client")
	case size > limit:
		return 0, fmt.Errorf("a request of %d bytes exceeds socket.request.max.bytes, which is %d", size, limit)
	default:
		return 0, fmt.Errorf("%d bytes is not a possible size for a request", size)
	}
}

// Kind is an API at one version.
type Kind struct {
	Key, Version int16
}

// KindOf reads the first KindLen bytes of a request, after its size.
func KindOf(frame []byte) Kind {
	return Kind{
		Key:     int16(binary.BigEndian.Uint16(frame)),
		Version: int16(binary.BigEndian.Uint16(frame[2:])),
	}
}

// Header is what comes before a request's body.
type Header struct {
	Kind
	CorrelationID int32
	ClientID      string // "" if null
}

// SplitRequest returns the header and the body of a request, given without its
// size. Whether the header is the flexible one follows from its Kind.
func SplitRequest(frame []byte, flexible bool) (Header, []byte, error) {
	var h Header
	d := newDecoder(frame, false) // the client id is never in compact form
	h.Key, h.Version = d.Int16(), d.Int16()
	h.CorrelationID = d.Int32()
	h.ClientID, _ = d.nullableString()
	d.flexible = flexible
	d.skipTags()
	if !d.Ok() {
		return Header{}, nil, errors.New("malformed request header")
	}
	return h, d.Src, nil
}
