// What the page reads of the agent's documents. It is for the type checker, and is not served.

type Time = string | null;
type Level = "ok" | "notice" | "warning" | "fault";
type Child = Node | string | false | null;

interface Problem {
  level: Level;
  message: string;
  since: Time;
  remedy: string | null;
  error: true | null;
}

interface Diagnosis {
  level: Level;
  summary: string;
  problems: Problem[];
}

interface Budget {
  max_bytes: number;
  used_bytes: number;
  period: string;
  renews_at: Time;
  runs_out_at: Time;
  reserves: { class: string; bytes: number }[];
}

interface Input {
  id: string;
  type: string;
  classes: string[];
  read: number;
  filtered: number;
  known_devices?: number;
  silent_devices?: number;
  devices_with_gaps?: number;
}

interface SpoolClass {
  name: string;
  priority: number;
  used_bytes: number;
  max_bytes: number;
  full: boolean;
  send: string;
  end_seq: number;
  retain_ms: number;
}

interface Output {
  id: string;
  configured: boolean;
  required: boolean;
  delivered: number;
  waiting: number;
  dead_letter_reasons: { reason: string; count: number }[];
  classes: { name: string; delivered: number; waiting: number; dead: number; gap: number }[];
  type?: string;
  state?: string;
  last_delivery_at?: Time;
  uplink?: string | null;
  budget?: Budget;
}

interface Hold {
  id: number;
  since: Time;
  until: Time;
  class: string | null;
  tag: string | null;
  reason: string | null;
  user: string | null;
}

interface Gap {
  time: Time;
  cause: string;
  count: number | null;
  class: string | null;
  output: string | null;
  path?: string;
  bytes?: number | null;
}

interface Spool {
  path: string;
  used_bytes: number;
  max_bytes: number;
  capacity_bytes: number;
  full_at: Time;
  backlog_full_at: Time;
  encrypted: boolean;
  gap_count: number;
  classes: SpoolClass[];
  holds: Hold[];
}

interface Status {
  agent: { name: string; version: string; uptime_seconds: number };
  diagnosis: Diagnosis;
  spool: Spool;
  inputs: Input[];
  outputs: Output[];
  uplinks: { id: string; budget?: Budget }[];
  gaps: Gap[];
}

interface Hour {
  step_ms: number;
  last_step_ms: number;
  stored: number[];
  outputs: { id: string; delivered: number[]; waiting: number[] }[];
}

interface Device {
  id: string;
  input: string;
  last_seen: Time;
  events: number;
  silent: boolean;
  gaps: number;
  waiting: number | null;
}

interface DeviceList {
  matches: number;
  before: number;
  next: string | null;
  devices: Device[];
}
