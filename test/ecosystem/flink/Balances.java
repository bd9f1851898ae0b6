import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Reads deposits, as "account amount", and writes the account's balance after each. */
public final class Balances {
  /** A deposit, or the sum of an account's deposits. */
  public record Money(String account, long amount) {
    static Money parse(String line) {
      String[] fields = line.split(" ");
      return new Money(fields[0], Long.parseLong(fields[1]));
    }

    Money plus(Money other) {
      return new Money(account, amount + other.amount);
    }
  }

  private Balances() {}

  /**
   * Takes the bootstrap servers, the directory of checkpoints, the directory of {@link Stall} and
   * the checkpoint to restore, which may be empty, and runs until it is killed.
   */
  public static void main(String[] args) throws Exception {
    Map<String, String> settings = new HashMap<>();
    settings.put("parallelism.default", "2");
    settings.put("execution.checkpointing.interval", "500ms");
    settings.put("execution.checkpointing.dir", "file://" + args[1]);
    settings.put("rest.bind-address", "127.0.0.1");
    settings.put("jobmanager.bind-host", "127.0.0.1");
    settings.put("taskmanager.bind-host", "127.0.0.1");
    if (!args[3].isEmpty()) {
      settings.put("execution.state-recovery.path", "file://" + args[3]);
    }
    var job = StreamExecutionEnvironment.createLocalEnvironment(Configuration.fromMap(settings));
    job.fromSource(source(args[0]), WatermarkStrategy.noWatermarks(), "deposits")
        .map(Money::parse)
        .keyBy(Money::account)
        .reduce(Money::plus)
        .transform("stall", TypeInformation.of(Money.class), new Stall<>(args[2]))
        .sinkTo(sink(args[0]));
    job.execute();
  }

  private static KafkaSource<String> source(String servers) {
    return KafkaSource.<String>builder()
        .setBootstrapServers(servers)
        .setTopics("input")
        .setGroupId("application")
        .setValueOnlyDeserializer(new SimpleStringSchema())
        .build();
  }

  private static KafkaSink<Money> sink(String servers) {
    return KafkaSink.<Money>builder()
        .setBootstrapServers(servers)
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix("balances")
        // Flink's default is above what a broker allows.
        .setProperty("transaction.timeout.ms", "600000")
        .setRecordSerializer((balance, context, timestamp) -> toRecord(balance))
        .build();
  }

  private static ProducerRecord<byte[], byte[]> toRecord(Money balance) {
    String amount = Long.toString(balance.amount());
    return new ProducerRecord<>("output", bytes(balance.account()), bytes(amount));
  }

  private static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }
}
