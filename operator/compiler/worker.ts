// The compiler's process. Everything that goes in or comes out can be cloned.
import { serveJobs } from "../../lib/async/serve-jobs.ts";
import { stopwatch } from "../../lib/async/stopwatch.ts";
import { parseCondition } from "../../lib/policy/cel/condition.ts";
import { compileNamespace, type NamespaceInput } from "../../lib/policy/compile/namespace.ts";

export type Service = { namespace: string; name: string };

const JOBS = {
  /** `addresses` is by NAMESPACE/NAME, and `services` are those that the compiler looked for in it. */
  compile(input: Omit<NamespaceInput, "serviceAddresses">, addresses?: Map<string, string[]>) {
    const spentMs = stopwatch();
    const services: Service[] = [];
    const lookUp = (service: Service): string[] => {
      services.push(service);
      return addresses?.get(`${service.namespace}/${service.name}`) ?? [];
    };
    return { ...compileNamespace({ ...input, serviceAddresses: addresses && lookUp }), services, cpuMs: spentMs() };
  },

  /** Why each condition does not parse, if it does not. */
  conditionFaults(conditions: (string | undefined)[], gives?: "amount"): (string | undefined)[] {
    return conditions.map((when) => {
      const condition = when === undefined ? undefined : parseCondition(when, gives);
      return typeof condition === "string" ? condition : undefined;
    });
  },
};

export type Jobs = typeof JOBS;

serveJobs(JOBS);
