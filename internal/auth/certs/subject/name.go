// Package subject makes a user's name of a certificate's subject, as Kafka does.
// ACLs that were written for Kafka match only if every character is the same.
//
// It only computes. Rules are safe for concurrent use.
package subject

import (
	"encoding/asn1"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// The suffix has package asn1 read it as a set.
type attributeSET []attribute

// Name returns a DER-encoded distinguished name as Java's X500Principal.getName does, which
// is one reading of RFC 2253. Go's own rendering reorders attributes and has other keywords.
func Name(der []byte) (string, error) {
	var sets []attributeSET
	if rest, err := asn1.Unmarshal(der, &sets); err != nil || len(rest) > 0 {
		return "", errors.New("the certificate's subject is malformed")
	}
	var parts []string
	for _, set := range slices.Backward(sets) {
		members := make([]string, len(set))
		for i, a := range set {
			members[i] = a.String()
		}
		parts = append(parts, strings.Join(members, "+"))
	}
	return strings.Join(parts, ","), nil
}

func (a attribute) String() string {
	label := a.Type.String()
	if word := keyword(label); word != "" {
		if text, ok := decode(a.Value); ok {
			return word + "=" + escape(text)
		}
		label = word
	}
	return label + "=#" + hex.EncodeToString(a.Value.FullBytes)
}

// keyword knows only those of RFC 2253, so an e-mail address comes out in hexadecimal.
func keyword(oid string) string {
	switch oid {
	case "2.5.4.3":
		return "CN"
	case "2.5.4.6":
		return "C"
	case "2.5.4.7":
		return "L"
	case "2.5.4.8":
		return "ST"
	case "2.5.4.9":
		return "STREET"
	case "2.5.4.10":
		return "O"
	case "2.5.4.11":
		return "OU"
	case "0.9.2342.19200300.100.1.1":
		return "UID"
	case "0.9.2342.19200300.100.1.25":
		return "DC"
	}
	return ""
}

func decode(v asn1.RawValue) (text string, ok bool) {
	if v.Class != asn1.ClassUniversal || v.IsCompound {
		return "", false
	}
	switch v.Tag {
	case asn1.TagPrintableString, asn1.TagIA5String, asn1.TagGeneralString, asn1.TagUTF8String:
		return string(v.Bytes), utf8.Valid(v.Bytes)
	case asn1.TagT61String:
		latin1 := make([]rune, len(v.Bytes))
		for i, b := range v.Bytes {
			latin1[i] = rune(b)
		}
		return string(latin1), true
	case asn1.TagBMPString:
		units := make([]uint16, len(v.Bytes)/2)
		for i := range units {
			units[i] = binary.BigEndian.Uint16(v.Bytes[2*i:])
		}
		return string(utf16.Decode(units)), len(v.Bytes)%2 == 0
	}
	return "", false
}

func escape(text string) string {
	const padding = " \r"
	start, end := len(text)-len(strings.TrimLeft(text, padding)), len(strings.TrimRight(text, padding))
	var out strings.Builder
	for i, r := range text {
		if r == 0 {
			out.WriteString(`\00`)
			continue
		}
		if i < start || i >= end || strings.ContainsRune(`,=+<>#;"\`, r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
