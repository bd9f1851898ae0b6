import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Produced;

/** Reads deposits, as "account amount", and writes the account's balance after each. */
public final class Balances {
  private Balances() {}

  /** Takes the bootstrap servers and the state directory, and runs until it is killed. */
  public static void main(String[] args) {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", args[0],
            "state.dir", args[1],
            "application.id", "application",
            "processing.guarantee", "exactly_once_v2",
            // A cache would merge the balances of one transaction.
            "statestore.cache.max.bytes", 0,
            // A new process takes its predecessor's place without waiting out a session.
            "group.instance.id", "only",
            // A commit that comes after the time-out is fatal to Streams, on Kafka too, so a short
            // one would fail on a slow machine. It would also hide a transaction that hangs.
            "transaction.timeout.ms", 600_000);
    var streams = new KafkaStreams(topology(), new StreamsConfig(settings));
    streams.setStateListener(
        (state, previous) -> {
          if (state == KafkaStreams.State.ERROR) {
            Runtime.getRuntime().halt(1);
          }
        });
    streams.start();
  }

  /** Deposits have no key, so grouping them takes a repartition. The sums have a changelog. */
  private static Topology topology() {
    var builder = new StreamsBuilder();
    builder.stream("input", Consumed.with(Serdes.String(), Serdes.String()))
        .selectKey((none, deposit) -> deposit.split(" ")[0])
        .mapValues(deposit -> Long.valueOf(deposit.split(" ")[1]))
        .groupByKey(Grouped.with(Serdes.String(), Serdes.Long()))
        .reduce(Long::sum)
        .toStream()
        .mapValues(balance -> balance.toString())
        .to("output", Produced.with(Serdes.String(), Serdes.String()));
    return builder.build();
  }
}
