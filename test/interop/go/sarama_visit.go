package main

import (
	"context"
	"errors"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"
)

func saramaVisit(l login) ([]string, error) {
	client, err := sarama.NewClient([]string{l.server}, saramaSecured(l))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	producer, err := sarama.NewSyncProducerFromClient(client)
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	err = l.write(func(value []byte) error {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: l.topic, Value: sarama.ByteEncoder(value)})
		return err
	})
	if err != nil {
		return nil, err
	}

	member, err := sarama.NewConsumerGroupFromClient(l.topic, client)
	if err != nil {
		return nil, err
	}
	reader := &saramaReader{wanted: l.records}
	err = errors.Join(member.Consume(context.Background(), []string{l.topic}, reader), member.Close())
	return reader.values, err
}

func saramaSecured(l login) *sarama.Config {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.MaxWaitTime = fetchWait
	config.Net.TLS.Enable, config.Net.TLS.Config = true, l.tls

	config.ApiVersionsRequest = l.handshake > 0 // sarama refuses the other pairing
	sasl := &config.Net.SASL
	sasl.Enable, sasl.Mechanism, sasl.Version = l.mechanism != "", sarama.SASLMechanism(l.mechanism), int16(l.handshake)
	sasl.User, sasl.Password, sasl.TokenProvider = l.user, l.password, saramaToken(l.password)
	hash := map[string]scram.HashGeneratorFcn{"SCRAM-SHA-256": scram.SHA256, "SCRAM-SHA-512": scram.SHA512}[l.mechanism]
	sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &saramaSCRAM{hash: hash} }
	return config
}

// A saramaReader ends its session, which commits, once it has enough records of its one partition.
type saramaReader struct {
	saramaHandler
	wanted int
	values []string
}

func (r *saramaReader) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		session.MarkMessage(m, "")
		if r.values = append(r.values, string(m.Value)); len(r.values) == r.wanted {
			break
		}
	}
	return nil
}

type saramaToken string

func (t saramaToken) Token() (*sarama.AccessToken, error) {
	return &sarama.AccessToken{Token: string(t)}, nil
}

// saramaSCRAM is the part of SCRAM that sarama leaves to its users.
type saramaSCRAM struct {
	*scram.ClientConversation
	hash scram.HashGeneratorFcn
}

func (s *saramaSCRAM) Begin(user, password, actAs string) error {
	client, err := s.hash.NewClient(user, password, actAs)
	if err == nil {
		s.ClientConversation = client.NewConversation()
	}
	return err
}
