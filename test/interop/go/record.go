package main

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A record is null where a slice is nil.
type record struct {
	timestamp  time.Time
	key, value []byte
	headers    []header
}

type header struct{ key, value []byte }

func parse(line string) (record, error) {
	words := strings.Fields(line)
	millis, err := strconv.ParseInt(words[0], 10, 64)
	if err != nil {
		return record{}, err
	}
	fields := make([][]byte, len(words)-1)
	for i, word := range words[1:] {
		if word == "-" {
			continue
		}
		if fields[i], err = hex.DecodeString(word[1:]); err != nil {
			return record{}, err
		}
	}
	r := record{timestamp: time.UnixMilli(millis), key: fields[0], value: fields[1]}
	for i := 2; i < len(fields); i += 2 {
		r.headers = append(r.headers, header{fields[i], fields[i+1]})
	}
	return r, nil
}

func (r record) String() string {
	fields := [][]byte{r.key, r.value}
	for _, h := range r.headers {
		fields = append(fields, h.key, h.value)
	}
	line := fmt.Append(nil, r.timestamp.UnixMilli())
	for _, field := range fields {
		if field == nil {
			line = append(line, " -"...)
		} else {
			line = fmt.Appendf(line, " x%x", field)
		}
	}
	return string(line)
}
