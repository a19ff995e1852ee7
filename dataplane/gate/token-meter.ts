import { LRUCache } from "lru-cache";
import { Counter } from "prom-client";
import type { Metrics } from "../../lib/metrics/metrics.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import { KINDS, sumOf, type Tokens } from "../../lib/usage/tokens.ts";

const MAX_OWNERS = 1000;
const MAX_MODELS = 50;
/** So that one tenant cannot use up the names. */
const MAX_NEW_MODELS = 10;
const OTHER = "other";

interface Owner {
  labels: Record<string, string>;
  byModel: Map<string, Tokens>;
}

/** Counts tokens by model. With `owners`, also by namespace, user and sandbox, of which the idlest lose their series. */
export class TokenMeter {
  readonly #owners = new LRUCache<string, Owner>({ max: MAX_OWNERS });
  /** Each name that has a series, with the namespace that first used it. */
  readonly #models = new Map<string, string>();
  readonly #named: boolean;

  constructor(metrics: Metrics, named: boolean) {
    this.#named = named;
    const owners = this.#owners;
    new Counter({
      name: "tidegate_model_tokens_total",
      help: `Tokens that origins have reported: input, cached input and output. Beyond ${MAX_MODELS} models, or ${MAX_NEW_MODELS} from one namespace, the model is ${OTHER}. Only metricsByTenant adds tenant, user and sandbox, for the ${MAX_OWNERS} latest sandboxes.`,
      labelNames: ["kind", "model", "tenant", "user", "sandbox"],
      registers: [metrics.registry],
      collect(): void {
        this.reset();
        for (const { labels, byModel } of owners.values())
          for (const [model, tokens] of byModel)
            for (const kind of KINDS) this.inc({ kind, model, ...labels }, tokens[kind]);
      },
    });
  }

  count({ namespace = "", user = "", sandbox = "", model = OTHER }: EgressRecord, tokens: Tokens): void {
    const labels: Owner["labels"] = this.#named ? { tenant: namespace, user, sandbox } : {};
    const key = JSON.stringify(labels);
    const owner = this.#owners.get(key) ?? { labels, byModel: new Map() };
    this.#owners.set(key, owner);
    // The name of a tuned model goes on with its owner's.
    const name = this.#bounded(model.replace(/^(ft:[^:]*|tunedModels)[:/].*/, "$1"), namespace);
    owner.byModel.set(name, sumOf(owner.byModel.get(name), tokens));
  }

  #bounded(model: string, namespace: string): string {
    const models = this.#models;
    if (model === OTHER || models.has(model)) return model;
    const own = [...models.values()].filter((any) => any === namespace).length;
    if (models.size >= MAX_MODELS || own >= MAX_NEW_MODELS) return OTHER;
    models.set(model, namespace);
    return model;
  }
}
