import type { Socket } from "node:net";
import { Counter } from "prom-client";
import { histogram } from "../../lib/metrics/histogram.ts";
import type { Metrics, Samples } from "../../lib/metrics/metrics.ts";
import { REFUSAL_CODES } from "../../lib/refusals/codes.ts";
import type { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import type { Limits } from "../limits/limits.ts";
import { TokenMeter } from "./token-meter.ts";

const VERDICTS = ["ALWAYS", "ASK", "DENY", "none"];
const PASSES = ["allowed", "approved", "unowned", "spliced", "unused", "self"];
const REASONS = [...PASSES, "client_left", ...REFUSAL_CODES, "other"];
const REASON_INDEX = new Map<string | undefined, number>(REASONS.map((reason, index) => [reason, index]));
const MODES = ["spliced", "intercepted"] as const;

/** The data plane's metrics. A request adds one to a slot of a fixed table, and labels are made only at a scrape. */
export class Meter {
  readonly #requests = new Float64Array(VERDICTS.length * REASONS.length);
  readonly #open = { spliced: 0, intercepted: 0 };
  readonly #tunnels: Counter;
  readonly #duration: (seconds: number) => void;
  readonly #asked: (seconds: number) => void;
  readonly #tokens: TokenMeter;

  constructor(metrics: Metrics, { sandboxes, limits }: { sandboxes: Pick<SandboxIndex, "all">; limits: Limits }) {
    const registers = [metrics.registry];
    const requests = this.#requests;
    this.#tokens = new TokenMeter(metrics, metrics.namesTenants);
    new Counter({
      name: "tidegate_requests_total",
      help: "Requests and spliced tunnels that have ended, by their verdict and by how they passed or why they did not.",
      labelNames: ["verdict", "reason"],
      registers,
      collect(): void {
        this.reset();
        for (const [row, verdict] of VERDICTS.entries())
          for (const [column, reason] of REASONS.entries())
            this.inc({ verdict, reason }, requests[row * REASONS.length + column]);
      },
    });
    this.#duration = histogram(metrics.registry, {
      name: "tidegate_request_duration_seconds",
      help: "From a request's head to the end of its response, if it asked nobody. It includes the origin's time.",
      buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60],
    });
    this.#asked = histogram(metrics.registry, {
      name: "tidegate_asked_request_duration_seconds",
      help: "From the head to the end of a request whose verdict is ASK. It includes the wait for a decision.",
      buckets: [0.1, 1, 5, 10, 20, 30, 60, 120, 180, 300, 600, 1800, 3600],
    });
    const help = "CONNECT and SOCKS5 tunnels that have begun to carry traffic.";
    this.#tunnels = new Counter({ name: "tidegate_tunnels_total", help, labelNames: ["mode"], registers });
    for (const mode of MODES) this.#tunnels.inc({ mode }, 0);
    const open = (): Samples => MODES.map((mode) => [{ mode }, this.#open[mode]]);
    metrics.gauge("tunnels_open", "Tunnels that are open now.", open, ["mode"]);
    metrics.gauge("parked_requests", "Requests that wait for a decision now.", () => limits.held.parked_requests.total);
    metrics.gauge(
      "sandboxes",
      "Sandboxes that this data plane knows. Each replica knows them all.",
      () => sandboxes.all().length,
    );
  }

  request(record: EgressRecord, ms: number): void {
    const { policy, reason, method, tokens } = record;
    if (tokens) this.#tokens.count(record, tokens);
    const slot = VERDICTS.indexOf(policy ?? "none") * REASONS.length + (REASON_INDEX.get(reason) ?? REASONS.length - 1);
    this.#requests[slot] = (this.#requests[slot] ?? 0) + 1;
    if (method !== "CONNECT") (policy === "ASK" ? this.#asked : this.#duration)(ms / 1000);
  }

  tunnel(mode: (typeof MODES)[number], socket: Socket): void {
    this.#tunnels.inc({ mode });
    if (socket.destroyed) return;
    this.#open[mode]++;
    socket.once("close", () => this.#open[mode]--);
  }
}
