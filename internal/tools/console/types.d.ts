// The JSON of this package's Go, as the pages in assets see it.

interface Session { mechanisms: string[]; user: string | null }

interface ClusterNode {
  node: number; address: string; rack: string; broker: boolean; voter: boolean; up: boolean;
  drained: boolean; cordoned: boolean; replicas: number; leaders: number; bytes: number;
}
interface NodeHealth { node: number; in_sync: boolean; safe_to_restart: boolean; risks: string[] }
interface Health {
  healthy: boolean; problems: string[]; warnings: string[]; nodes: NodeHealth[];
  offline_partitions: PartitionID[]; under_min_isr_partitions: PartitionID[]; under_replicated_partitions: PartitionID[];
}
interface Cluster { cluster: string; controller: number; nodes: ClusterNode[]; health: Health; topics: number; partitions: number }

interface Disk {
  node: number; path: string; state: string; reason?: string; cordoned: boolean;
  total_bytes: number | null; usable_bytes: number | null; partitions: number | null;
  moves: (PartitionID & { copied_bytes: number; offset_lag: number })[] | null;
}
interface Setting { name: string; value: string | null; source: string; secret: boolean }

interface Flow { bytes_in: number; records_in: number; bytes_out: number }
interface Throughput { nodes: number[]; topics: Record<string, Flow> }

interface PartitionID { topic: string; partition: number }
interface Partition extends PartitionID {
  leader: number; replicas: number[]; isr: number[];
  start_offset: number | null; end_offset: number | null; bytes: number | null;
}
interface TopicLine {
  name: string; partitions: number; replicas: number; internal: boolean; offline: number; under_replicated: number; bytes: number | null;
}
interface Topic { name: string; id: string; partitions: Partition[]; settings: Setting[] | null }

/** Its key and values are in base64. */
interface KafkaRecord {
  partition: number; offset: number; timestamp: number; key: string | null; value: string | null;
  headers: { key: string; value: string | null }[]; bytes: number; cut: boolean;
}
interface Found { records: KafkaRecord[]; scanned: number; matched: number; skipped: number; short: boolean; done: boolean }

interface GroupLine { name: string; type: string; state: string; coordinator: number; members: number | null; lag: number | null }
interface Member { id: string; instance_id: string; client_id: string; host: string; partitions: number }
interface GroupPartition extends PartitionID { committed: number | null; end_offset: number | null; lag: number | null; member: string }
interface Rebalance { time: string; epoch: number; members: number; cause: string; member: string; host: string; reason: string }
interface Group {
  name: string; state: string; assignor: string; coordinator: number; lag: number;
  members: Member[]; partitions: GroupPartition[]; rebalances: Rebalance[] | null;
}
interface Shift extends PartitionID { from: number | null; to: number }

interface Move extends PartitionID { from: number[]; to: number[]; bytes: number; copied_bytes: number; blocker?: string }
interface Transaction {
  id: string; state: string; coordinator: number; producer_id: number; producer_epoch: number; timeout_ms: number;
  began: string | null; partitions: PartitionID[];
}
interface ACL { permission: string; principal: string; host: string; operation: string; resource_type: string; pattern: string; name: string }

// What the pages share.

type Child = Node | string | number | null | undefined | false | Child[];
/** A time in milliseconds, and a value for each line of a chart. */
type Sample = [number, ...number[]];

/** What a page is asked to show. Its signal fires when the page is left. */
interface View { name: string; query: URLSearchParams; signal: AbortSignal }

interface Column<Row> {
  title: string;
  /** What is sorted and filtered by, and shown unless there is a cell. */
  value: (row: Row) => string | number | null;
  cell?: (row: Row) => Child;
  kind?: "number" | "code" | "clip";
}
