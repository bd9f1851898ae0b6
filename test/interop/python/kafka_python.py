"""Drives kafka-python, with next to no settings."""

import io
import logging
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaTimeoutError
from kafka.net.sasl.oauth import AbstractTokenProvider

import lines

POLL_MS = 100


def produce(server: str, topic: str, partition: int, codec: str, records: list[lines.Record]) -> list[int]:
    compression = None if codec == "none" else codec
    with closing(KafkaProducer(bootstrap_servers=server, compression_type=compression)) as producer:
        sent = [producer.send(topic, r.value, r.key, r.headers, partition, r.timestamp) for r in records]
        return [future.get().offset for future in sent]


def consume(server: str, topic: str, partition: int, isolation: str) -> Iterator[tuple[int, lines.Record]]:
    wanted = TopicPartition(topic, partition)
    consumer = KafkaConsumer(bootstrap_servers=server, auto_offset_reset="earliest", isolation_level=isolation)
    with closing(consumer):
        consumer.assign([wanted])
        end = consumer.end_offsets([wanted])[wanted]
        for r in consumer:
            yield r.offset, lines.Record(r.timestamp, r.key, r.value, r.headers)
            if r.offset == end - 1:
                return


def member(server: str, m: lines.Membership) -> None:
    consumer = KafkaConsumer(
        m.topic,
        bootstrap_servers=server,
        group_id=m.group,
        auto_offset_reset="earliest",
        session_timeout_ms=lines.SESSION_TIMEOUT_MS,
    )
    with closing(consumer):
        # A leader that learns the topic only after joining joins again. If a poll times out
        # during that second join, kafka-python never finishes it and sends no more heartbeats.
        consumer.partitions_for_topic(m.topic)
        while not m.leave.is_set():
            for records in consumer.poll(POLL_MS).values():
                for r in records:
                    lines.report(r.partition, r.offset, r.value)


def visit(login: lines.Login) -> list[bytes]:
    with closing(_logged_in(login)) as producer:
        for value in login.values():
            producer.send(login.topic, value).get()
    consumer = KafkaConsumer(login.topic, group_id=login.topic, auto_offset_reset="earliest", **_secured(login))
    with closing(consumer):
        consumer.partitions_for_topic(login.topic)  # for the same reason as a member
        return [r.value for r in islice(consumer, login.records)]


def _logged_in(login: lines.Login) -> KafkaProducer:
    """The client tells of a refused login only in its log, and tries again until its time is up."""
    log = io.StringIO()
    handler = logging.StreamHandler(log)
    logging.getLogger("kafka").addHandler(handler)
    try:
        while "SaslAuthenticationFailed" not in log.getvalue():
            with suppress(KafkaTimeoutError):
                return KafkaProducer(bootstrap_timeout_ms=1500, **_secured(login))
    finally:
        logging.getLogger("kafka").removeHandler(handler)
    raise PermissionError(log.getvalue())


class _Token(AbstractTokenProvider):  # type: ignore[misc]  # the base has no annotations
    def __init__(self, text: str) -> None:
        self._text = text

    def token(self) -> str:
        return self._text


def _secured(login: lines.Login) -> dict[str, object]:
    return {
        "bootstrap_servers": login.server,
        "security_protocol": "SASL_SSL" if login.mechanism else "SSL",
        "ssl_cafile": login.authority,
        "ssl_certfile": login.identity or None,
        "ssl_keyfile": login.identity or None,
        "sasl_mechanism": login.mechanism or None,
        "sasl_plain_username": login.user,
        "sasl_plain_password": login.password,
        "sasl_oauth_token_provider": _Token(login.password),
    }


if __name__ == "__main__":
    lines.run(produce, consume, member, visit)
