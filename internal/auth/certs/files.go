package certs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/odradek-mq/odradek/internal/config"
)

// maxStoreBytes is many times the size of a store with every public authority.
const maxStoreBytes = 16 << 20

// A reading is what a listener's stores held at one time, or why they could not be read.
type reading struct {
	keys, trust []byte
	err         error
}

// A digest tells readings apart by content. Times and sizes would miss a link that is
// swapped, or a copy that keeps them.
type digest struct {
	keys, trust [sha256.Size]byte
	err         string
}

func read(settings *config.TLS) reading {
	keys, keysErr := readStore(settings.Keys)
	trust, trustErr := readStore(settings.Trust)
	return reading{keys, trust, errors.Join(blame(settings.Keys, keysErr), blame(settings.Trust, trustErr))}
}

func (r reading) digest() digest {
	return digest{sha256.Sum256(r.keys), sha256.Sum256(r.trust), fmt.Sprint(r.err)}
}

func readStore(s config.Store) ([]byte, error) {
	if s.Path == "" {
		return []byte(s.Text), nil
	}
	var data []byte
	info, err := os.Stat(s.Path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular(): // to open a pipe could take for ever
		err = errors.New("it is not a regular file")
	case info.Size() > maxStoreBytes:
		err = fmt.Errorf("it is larger than %d bytes", maxStoreBytes)
	default:
		data, err = os.ReadFile(s.Path)
	}
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return data, err
}

// blame says which store an error is about.
func blame(s config.Store, err error) error {
	switch {
	case err == nil:
		return nil
	case s.Path == "":
		return fmt.Errorf("%s: %w", s.Setting, err)
	}
	return fmt.Errorf("%s %.300q: %w", s.Setting, s.Path, err)
}
