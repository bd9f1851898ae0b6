"""Drives confluent-kafka, and so librdkafka, with next to no settings."""

import sys
from collections.abc import Iterator
from contextlib import closing
from typing import cast

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

import lines

POLL_SECONDS = 0.1


def produce(server: str, topic: str, partition: int, codec: str, records: list[lines.Record]) -> list[int]:
    offsets: list[int] = []

    def delivered(error: KafkaError | None, message: Message) -> None:
        offset = message.offset()
        if error or offset is None:
            raise KafkaException(error)
        offsets.append(offset)

    producer = Producer({"bootstrap.servers": server, "compression.type": codec})
    for r in records:
        producer.produce(
            topic, r.value, r.key, partition, on_delivery=delivered, timestamp=r.timestamp, headers=list(r.headers)
        )
    producer.flush()
    return offsets


def consume(server: str, topic: str, partition: int, isolation: str) -> Iterator[tuple[int, lines.Record]]:
    # The client demands a group even where it joins none.
    settings = {
        "bootstrap.servers": server,
        "group.id": "unused",
        "enable.auto.commit": False,
        "isolation.level": isolation,
    }
    with closing(Consumer(settings)) as consumer:
        _, end = consumer.get_watermark_offsets(TopicPartition(topic, partition))
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING)])
        offset: int | None = -1
        while offset != end - 1:
            if (message := consumer.poll(POLL_SECONDS)) is None:
                continue
            if message.error() or (offset := message.offset()) is None:
                raise KafkaException(message.error())
            # The declared type also allows the forms that only a producer may give.
            headers = cast(list[tuple[str, bytes | None]], message.headers() or [])
            yield offset, lines.Record(message.timestamp()[1], message.key(), message.value(), headers)


def member(server: str, m: lines.Membership) -> None:
    settings = {
        "bootstrap.servers": server,
        "group.id": m.group,
        "group.protocol": m.protocol,
        "auto.offset.reset": "earliest",
    }
    if m.protocol == "classic":
        settings["session.timeout.ms"] = str(lines.SESSION_TIMEOUT_MS)
    with closing(Consumer(settings)) as consumer:
        consumer.subscribe([m.topic])
        while not m.leave.is_set():
            if (message := consumer.poll(POLL_SECONDS)) is None:
                continue
            if message.error():
                print(message.error(), file=sys.stderr)
            else:
                lines.report(message.partition(), message.offset(), message.value())


def copy(server: str, c: lines.Copying) -> None:
    producer = Producer({"bootstrap.servers": server, "transactional.id": c.output})
    producer.init_transactions()
    settings = {
        "bootstrap.servers": server,
        "group.id": c.output,
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
    }
    with closing(Consumer(settings)) as consumer:
        try:
            _take_steps(consumer, producer, c)
        except KafkaException as e:
            if e.args[0].code() != KafkaError._FENCED:
                raise
            print("fenced")


def _take_steps(consumer: Consumer, producer: Producer, c: lines.Copying) -> None:
    pending: Message | None = None  # taken, and not yet in a committed transaction
    for step in lines.steps():
        match step:
            case "begin":
                producer.begin_transaction()
            case "copy":
                if not consumer.assignment():
                    consumer.subscribe([c.source])
                while pending is None:
                    pending = consumer.poll(POLL_SECONDS)
                if pending.error():
                    raise KafkaException(pending.error())
                for partition in range(c.partitions):
                    producer.produce(c.output, pending.value(), partition=partition)
                producer.flush()
                consumed = consumer.position(consumer.assignment())
                producer.send_offsets_to_transaction(consumed, consumer.consumer_group_metadata())
            case "commit":
                producer.commit_transaction()
                pending = None
            case "abort":
                producer.abort_transaction()
            case _:
                sys.exit(f"unknown step {step}")


def visit(login: lines.Login) -> list[bytes]:
    errors: list[KafkaError] = []

    def delivered(error: KafkaError | None, _: Message) -> None:
        if error:
            errors.append(error)

    def troubled(error: KafkaError) -> None:
        # The client tells of a refused login only here, and would try again for ever.
        if error.code() == KafkaError._AUTHENTICATION:
            errors.append(error)

    producer = Producer({**_secured(login), "error_cb": troubled})
    for value in login.values():
        producer.produce(login.topic, value, on_delivery=delivered)
        while producer.flush(POLL_SECONDS) and not errors:
            pass
        if errors:
            producer.purge()
            raise KafkaException(errors[0])

    values: list[bytes] = []
    with closing(Consumer({**_secured(login), "group.id": login.topic, "auto.offset.reset": "earliest"})) as consumer:
        consumer.subscribe([login.topic])
        while len(values) < login.records:
            if (message := consumer.poll(POLL_SECONDS)) is None:
                continue
            if message.error():
                raise KafkaException(message.error())
            values.append(message.value() or b"")
    return values


def _secured(login: lines.Login) -> dict[str, str]:
    settings = {"bootstrap.servers": login.server, "security.protocol": "SSL", "ssl.ca.location": login.authority}
    if login.identity:
        settings |= {"ssl.certificate.location": login.identity, "ssl.key.location": login.identity}
    if login.mechanism:
        settings |= {"security.protocol": "SASL_SSL", "sasl.mechanism": login.mechanism}
    if login.mechanism == "OAUTHBEARER":
        settings |= {
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.token.endpoint.url": login.endpoint,
            "sasl.oauthbearer.client.id": login.user,
            "sasl.oauthbearer.client.secret": login.password,
        }
    elif login.mechanism:
        settings |= {"sasl.username": login.user, "sasl.password": login.password}
    return settings


if __name__ == "__main__":
    lines.run(produce, consume, member, visit, copy)
