package acl

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"

	"github.com/odradek-mq/odradek/internal/auth"
)

// network returns the addresses that an ACL's host stands for. It is not valid for a
// host that matches none. Kafka compares a single address as text, so it has one spelling.
func network(host string) netip.Prefix {
	address, length, isBlock := strings.Cut(host, "/")
	if !isBlock {
		ip, err := netip.ParseAddr(host)
		if err != nil || ip.Is4In6() || auth.JavaAddress(ip) != host {
			return netip.Prefix{}
		}
		return netip.PrefixFrom(ip, ip.BitLen())
	}
	if strings.Contains(address, ":") {
		return block6(address, length)
	}
	return block4(address, length)
}

// block4 takes leading zeros, which netip does not, as decimal.
func block4(address, length string) netip.Prefix {
	var octets [4]byte
	parts := strings.Split(address, ".")
	bits, err := strconv.ParseUint(length, 10, 8)
	if err != nil || len(length) > 2 || len(parts) != len(octets) {
		return netip.Prefix{}
	}
	for i, part := range parts {
		octet, err := strconv.ParseUint(part, 10, 8)
		if err != nil || len(part) > 3 {
			return netip.Prefix{}
		}
		octets[i] = byte(octet)
	}
	return netip.PrefixFrom(netip.AddrFrom4(octets), int(bits))
}

func block6(address, length string) netip.Prefix {
	if strings.HasPrefix(address, "[") && strings.HasSuffix(address, "]") {
		address = address[1 : len(address)-1]
	}
	ip, ipErr := netip.ParseAddr(address)
	bits, bitsErr := strconv.Atoi(length)
	if ipErr != nil || bitsErr != nil || ip.Is4In6() {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(ip, bits)
}

// hostKey is an address as a key in a trie: a byte for its family and then one for each
// bit, so that a block's key is a prefix of the keys of its addresses.
type hostKey [1 + 128]byte

// fill returns the key of ip, which is held in k.
func (k *hostKey) fill(ip netip.Addr) []byte {
	all := ip.As16()
	octets := all[len(all)-ip.BitLen()/8:]
	k[0] = byte(len(octets))
	for i, octet := range octets {
		// The product has a copy of the octet every nine bits, so each byte ends in another of its bits.
		binary.LittleEndian.PutUint64(k[1+8*i:], uint64(octet)*0x8040201008040201>>7&0x0101010101010101)
	}
	return k[:1+ip.BitLen()]
}

func blockKey(block netip.Prefix) string {
	return string(new(hostKey).fill(block.Addr())[:1+block.Bits()])
}
