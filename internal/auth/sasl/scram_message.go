package sasl

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// clientFirst is the first message of SCRAM: n,[a=NAME],[m=…,]n=NAME,r=NONCE[,KEY=VALUE]…
type clientFirst struct {
	bare               string // the message after its second comma
	actAs, user, nonce string
	delegated          bool // the user's name is the id of a delegation token
}

func parseClientFirst(message string) (m clientFirst, ok bool) {
	rest, ok := strings.CutPrefix(message, "n,") // no channel binding
	if !ok || !utf8.ValidString(message) || strings.ContainsRune(message, 0) {
		return m, false
	}
	actAs, bare, _ := strings.Cut(rest, ",")
	m.bare = bare
	if actAs != "" {
		if m.actAs, ok = parseName(actAs, "a="); !ok {
			return m, false
		}
	}
	if strings.HasPrefix(bare, "m=") { // reserved, and Kafka passes over it
		_, bare, _ = strings.Cut(bare, ",")
	}
	user, rest, _ := strings.Cut(bare, ",")
	if m.user, ok = parseName(user, "n="); !ok {
		return m, false
	}
	m.nonce, m.delegated, ok = parseNonce(rest)
	return m, ok
}

// clientFinal is the second message: c=HEADER,r=NONCE[,KEY=VALUE]…,p=PROOF
type clientFinal struct {
	unproved string // the message without its proof
	nonce    string
	proof    []byte
}

func parseClientFinal(message string) (m clientFinal, ok bool) {
	last := strings.LastIndexByte(message, ',')
	if last < 0 {
		return m, false
	}
	m.unproved = message[:last]
	binding, rest, _ := strings.Cut(m.unproved, ",")
	_, headerOK := parseBase64(binding, "c=")
	proof, proofOK := parseBase64(message[last+1:], "p=")
	m.proof = proof
	m.nonce, _, ok = parseNonce(rest)
	return m, ok && headerOK && proofOK
}

// parseName undoes the escapes =2C and =3D, and allows no other.
func parseName(field, prefix string) (string, bool) {
	name, ok := strings.CutPrefix(field, prefix)
	ok = ok && name != "" && strings.Count(name, "=") == strings.Count(name, "=2C")+strings.Count(name, "=3D")
	return strings.ReplaceAll(strings.ReplaceAll(name, "=2C", ","), "=3D", "="), ok
}

// parseNonce reads a nonce and the extensions after it, of which only one has a meaning.
func parseNonce(fields string) (nonce string, delegated, ok bool) {
	first, extensions, extended := strings.Cut(fields, ",")
	nonce, ok = strings.CutPrefix(first, "r=")
	if !ok || !isVisible(nonce) {
		return "", false, false
	}
	if extended {
		for extension := range strings.SplitSeq(extensions, ",") {
			key, value, _ := strings.Cut(extension, "=")
			if !isLetters(key) || value == "" {
				return "", false, false
			}
			delegated = delegated || key == "tokenauth" && strings.EqualFold(value, "true")
		}
	}
	return nonce, delegated, true
}

func parseBase64(field, prefix string) ([]byte, bool) {
	text, ok := strings.CutPrefix(field, prefix)
	data, err := base64.StdEncoding.DecodeString(text)
	return data, ok && err == nil
}

// isVisible reports whether s is ASCII without blanks or control characters, and not empty.
func isVisible(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// isLetters reports whether s is letters of ASCII, and not empty.
func isLetters(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') })
}
