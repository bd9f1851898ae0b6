import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Passes records on, and lets a test hold open the moment between a checkpoint and its commit.
 *
 * <p>Once its directory exists, it blocks its task for good after the next checkpoint that covers
 * new records, and leaves a file there with the checkpoint's name. Other threads complete the
 * checkpoint, but a sink in the same task never hears of that.
 */
final class Stall<T> extends AbstractStreamOperator<T> implements OneInputStreamOperator<T, T> {
  private static final long serialVersionUID = 1;

  private final String directory;
  private boolean newRecords;

  Stall(String directory) {
    this.directory = directory;
  }

  @Override
  public void processElement(StreamRecord<T> element) {
    newRecords = true;
    output.collect(element);
  }

  @Override
  public void snapshotState(StateSnapshotContext context) throws Exception {
    super.snapshotState(context);
    if (newRecords && Files.exists(Path.of(directory))) {
      // The news that the checkpoint is complete queues behind this in the task's mailbox.
      getContainingTask()
          .getEnvironment()
          .getMainMailboxExecutor()
          .execute(() -> new CountDownLatch(1).await(), "stall");
      Files.writeString(Path.of(directory, "chk-" + context.getCheckpointId()), "");
    }
    newRecords = false;
  }
}
