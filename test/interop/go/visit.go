package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	// pause lies between the records of a visit.
	pause = 50 * time.Millisecond
	// fetchWait is short because the last, empty fetch holds up a close.
	fetchWait = 100 * time.Millisecond
)

// A login is one line of the visit command.
type login struct {
	server, topic, mechanism, user, password string
	records, handshake                       int
	tls                                      *tls.Config
}

// A visitor writes and reads as a login says, and returns the values that it has read.
type visitor func(login) ([]string, error)

func (visit visitor) answerEachLine() error {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		l, err := parseLogin(lines.Text())
		if err != nil {
			return err
		}
		if values, err := visit(l); err != nil {
			fmt.Println("failed", strings.ReplaceAll(err.Error(), "\n", " "))
		} else {
			fmt.Println("read", strings.Join(values, " "))
		}
	}
	return lines.Err()
}

func parseLogin(line string) (l login, err error) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(line, "\t") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	l = login{server: fields["server"], topic: fields["topic"], mechanism: fields["mechanism"], user: fields["user"], password: fields["password"]}
	if l.records, err = strconv.Atoi(fields["records"]); err != nil {
		return l, err
	}
	if l.handshake, err = strconv.Atoi(fields["handshake"]); err != nil {
		return l, err
	}
	l.tls, err = tlsConfig(fields["authority"], fields["identity"])
	return l, err
}

func tlsConfig(authority, identity string) (*tls.Config, error) {
	trusted, err := os.ReadFile(authority)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if !config.RootCAs.AppendCertsFromPEM(trusted) {
		return nil, fmt.Errorf("%s has no certificate", authority)
	}
	if identity == "" {
		return config, nil
	}
	pair, err := tls.LoadX509KeyPair(identity, identity)
	config.Certificates = []tls.Certificate{pair}
	return config, err
}

// write has send write each of the visit's values.
func (l login) write(send func(value []byte) error) error {
	for i := range l.records {
		if err := send([]byte(strconv.Itoa(i))); err != nil {
			return err
		}
		time.Sleep(pause)
	}
	return nil
}
