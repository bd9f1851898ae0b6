"""The commands and lines that programs_test.go describes, apart from any client."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

SESSION_TIMEOUT_MS = 10_000
PAUSE_SECONDS = 0.05


@dataclass(frozen=True)
class Record:
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


@dataclass(frozen=True)
class Membership:
    topic: str
    group: str
    protocol: str
    leave: threading.Event


@dataclass(frozen=True)
class Copying:
    source: str
    output: str
    partitions: int


@dataclass(frozen=True)
class Login:
    server: str
    topic: str
    records: int
    authority: str
    identity: str
    mechanism: str
    user: str
    password: str
    endpoint: str

    def values(self) -> Iterator[bytes]:
        """Yields what a visit writes, at its pace."""
        for i in range(self.records):
            yield str(i).encode()
            time.sleep(PAUSE_SECONDS)


def run(
    produce: Callable[[str, str, int, str, list[Record]], Iterable[int]],
    consume: Callable[[str, str, int, str], Iterator[tuple[int, Record]]],
    member: Callable[[str, Membership], None],
    visit: Callable[[Login], list[bytes]],
    copy: Callable[[str, Copying], None] | None = None,
) -> None:
    """Runs the command that the arguments name. produce and consume each do one partition."""
    match sys.argv[1:]:
        case ["produce", server, topic, *codecs]:
            records = [_parse(line) for line in sys.stdin]
            for partition, codec in enumerate(codecs):
                offsets = list(produce(server, topic, partition, codec, records))
                if offsets != list(range(len(records))):
                    sys.exit(f"partition {partition} acknowledged the records at {offsets}")
        case ["consume", server, isolation, *names]:
            for name in names:
                topic, _, index = name.rpartition("-")
                for offset, record in consume(server, topic, int(index), isolation):
                    print(name, offset, _format(record))
        case ["member", server, topic, group, protocol]:
            leave = threading.Event()
            signal.signal(signal.SIGTERM, lambda *_: leave.set())
            member(server, Membership(topic, group, protocol, leave))
        case ["copy", server, source, output, partitions] if copy:
            copy(server, Copying(source, output, int(partitions)))
        case ["visit"]:
            for line in sys.stdin:
                print(_answer(visit, _parse_login(line)), flush=True)
        case arguments:
            sys.exit(f"unknown command {arguments}")


def report(partition: int | None, offset: int | None, value: bytes | None) -> None:
    """Tells of a record that a member has read."""
    print(partition, offset, (value or b"").decode(), flush=True)


def steps() -> Iterator[str]:
    """Yields the steps of a copier. Asking for the next one tells that the last has succeeded."""
    for line in sys.stdin:
        yield line.strip()
        print("ok", flush=True)


def _answer(visit: Callable[[Login], list[bytes]], login: Login) -> str:
    try:
        return "read " + b" ".join(visit(login)).decode()
    except Exception as e:
        return f"failed {e!r}"


def _parse_login(line: str) -> Login:
    fields = dict(field.split("=", 1) for field in line.rstrip("\n").split("\t"))
    texts = (fields[name] for name in ("authority", "identity", "mechanism", "user", "password", "endpoint"))
    return Login(fields["server"], fields["topic"], int(fields["records"]), *texts)


def _parse(line: str) -> Record:
    timestamp, *rest = line.split()
    key, value, *fields = (None if field == "-" else bytes.fromhex(field[1:]) for field in rest)
    headers = [((name or b"").decode(), data) for name, data in zip(fields[::2], fields[1::2], strict=True)]
    return Record(int(timestamp), key, value, headers)


def _format(record: Record) -> str:
    fields = [record.key, record.value]
    for name, data in record.headers:
        fields += [name.encode(), data]
    return " ".join([str(record.timestamp), *("-" if field is None else "x" + field.hex() for field in fields)])
