package sasl

import (
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"
)

const (
	// maxKeys bounds the signatures that one token can have checked.
	maxKeys = 256
	// minRSABits is the least that RFC 7518 allows.
	minRSABits = 2048
)

// keySet is the public keys of a JWKS that may sign tokens.
type keySet []jose.JSONWebKey

// parseKeys passes over any key that it has no use for, as RFC 7517 asks.
func parseKeys(document []byte) (keySet, error) {
	var set struct{ Keys []json.RawMessage }
	if json.Unmarshal(document, &set) != nil || set.Keys == nil {
		return nil, errors.New(`it is not a JWKS: want JSON of the form {"keys": […]}`)
	}
	if len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("it has %d keys: want at most %d", len(set.Keys), maxKeys)
	}
	var keys keySet
	for _, raw := range set.Keys {
		var (
			key  jose.JSONWebKey
			uses struct {
				Operations []string `json:"key_ops"`
			}
		)
		if key.UnmarshalJSON(raw) != nil || json.Unmarshal(raw, &uses) != nil {
			continue
		}
		key = key.Public() // not valid for a symmetric one
		rsaKey, isRSA := key.Key.(*rsa.PublicKey)
		switch {
		case !key.Valid(), isRSA && rsaKey.N.BitLen() < minRSABits:
		case key.Use != "" && key.Use != "sig", uses.Operations != nil && !slices.Contains(uses.Operations, "verify"):
		default:
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// has reports whether a token names one of the keys.
func (keys keySet) has(token *jose.JSONWebSignature) bool {
	id := token.Signatures[0].Header.KeyID
	return id != "" && slices.ContainsFunc(keys, func(key jose.JSONWebKey) bool { return key.KeyID == id })
}

// verify returns the payload of a token that one of the keys has signed. Keys and URLs
// in the token's own header count for nothing.
func (keys keySet) verify(token *jose.JSONWebSignature) ([]byte, bool) {
	header := token.Signatures[0].Header
	for _, key := range keys {
		if header.KeyID != "" && header.KeyID != key.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := token.Verify(key.Key); err == nil {
			return payload, true
		}
	}
	return nil, false
}
