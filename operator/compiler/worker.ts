// The compiler's thread. Everything that goes in or comes out can be cloned.
import { parentPort } from "node:worker_threads";
import { parseCondition } from "../../lib/policy/cel/condition.ts";
import { compileNamespace, type NamespaceInput } from "../../lib/policy/compile/namespace.ts";

export type Service = { namespace: string; name: string };

const JOBS = {
  /** `addresses` is by NAMESPACE/NAME, and `services` are those that the compiler looked for in it. */
  compile(input: Omit<NamespaceInput, "serviceAddresses">, addresses?: Map<string, string[]>) {
    const services: Service[] = [];
    const lookUp = (service: Service): string[] => {
      services.push(service);
      return addresses?.get(`${service.namespace}/${service.name}`) ?? [];
    };
    return { ...compileNamespace({ ...input, serviceAddresses: addresses && lookUp }), services };
  },

  /** Why each condition does not parse, if it does not. */
  conditionFaults(conditions: (string | undefined)[]): (string | undefined)[] {
    return conditions.map((when) => {
      const condition = when === undefined ? undefined : parseCondition(when);
      return typeof condition === "string" ? condition : undefined;
    });
  },
};

export type Jobs = typeof JOBS;

parentPort?.on("message", ({ name, args }: { name: keyof Jobs; args: unknown[] }) =>
  parentPort?.postMessage((JOBS[name] as (...args: unknown[]) => unknown)(...args)),
);
parentPort?.postMessage("ready");
