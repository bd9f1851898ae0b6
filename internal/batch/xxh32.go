package batch

import (
	"encoding/binary"
	"math/bits"
)

// xxh32 returns the 32-bit xxHash of b with seed 0: the checksum in LZ4 frames,
// which the LZ4 library does not export.
func xxh32(b []byte) uint32 {
	const (
		prime1 = 2654435761
		prime2 = 2246822519
		prime3 = 3266489917
		prime4 = 668265263
		prime5 = 374761393
	)
	h := uint32(len(b))
	if len(b) < 16 {
		h += prime5
	} else {
		lanes := [4]uint32{(prime1 + prime2) % (1 << 32), prime2, 0, 1<<32 - prime1}
		for ; len(b) >= 16; b = b[16:] {
			for i, lane := range lanes {
				lanes[i] = bits.RotateLeft32(lane+binary.LittleEndian.Uint32(b[4*i:])*prime2, 13) * prime1
			}
		}
		for i, turn := range [4]int{1, 7, 12, 18} {
			h += bits.RotateLeft32(lanes[i], turn)
		}
	}
	for ; len(b) >= 4; b = b[4:] {
		h = bits.RotateLeft32(h+binary.LittleEndian.Uint32(b)*prime3, 17) * prime4
	}
	for _, c := range b {
		h = bits.RotateLeft32(h+uint32(c)*prime5, 11) * prime1
	}
	h = (h ^ h>>15) * prime2
	h = (h ^ h>>13) * prime3
	return h ^ h>>16
}
