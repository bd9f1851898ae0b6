import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;

/** Prints what the clients do, in the lines that journal_test.go describes. Any thread may. */
final class Journal {
  private final PrintStream out;
  private final AtomicLong serial = new AtomicLong();

  Journal(Path path) throws IOException {
    out = new PrintStream(path.toFile());
  }

  /** Returns a record with a key of its own, which from now on may turn up anywhere. */
  ProducerRecord<String, String> sending(String topic, int partition, long amount) {
    String key = Long.toString(serial.incrementAndGet());
    write("sent", topic, partition, key, amount);
    return new ProducerRecord<>(topic, partition, key, Long.toString(amount));
  }

  void acknowledged(ProducerRecord<String, String> r, RecordMetadata answer) {
    write("acknowledged", r.topic(), r.partition(), r.key(), r.value(), answer.offset());
  }

  void read(ConsumerRecord<String, String> r) {
    write("read", r.topic(), r.partition(), r.key(), r.value(), r.offset());
  }

  void write(Object... words) {
    String line = Arrays.stream(words).map(Journal::spell).collect(Collectors.joining(" "));
    out.println(line.replace('\n', ' '));
  }

  private static String spell(Object word) {
    if (word instanceof Throwable e && e.getCause() != null) {
      return e + ", caused by " + spell(e.getCause());
    }
    return String.valueOf(word);
  }
}
