// The requests and limits of Tidegate's containers, fitted to the pod and to its namespace's LimitRanges. Pure.
import type { V1ResourceRequirements as Resources, V1PodSpec } from "@kubernetes/client-node";
import { type Container, isOurs } from "../../lib/kube/pod.ts";

/** The library's type renames `default`. */
export type LimitRangeItem = { type: string } & Partial<
  Record<"min" | "max" | "default" | "maxLimitRequestRatio", Record<string, string>>
>;

const NAMES = ["cpu", "memory"] as const;
type Name = (typeof NAMES)[number];

/** For a Guaranteed pod, whose every container needs a limit. With much less, Node takes many seconds to start. */
const GUARANTEED = { cpu: "250m", memory: "128Mi" };
const PREFIXES = "kMGTPE";

/** A Kubernetes quantity, in thousandths of a CPU or in bytes. */
function amountOf(name: Name, quantity: string | number | undefined): number | undefined {
  const [, digits, unit = ""] = /^([\d.]+(?:[eE][-+]?\d+)?)(\w*)$/.exec(`${quantity}`) ?? [];
  if (!digits) return undefined;
  const power = unit ? PREFIXES.indexOf(unit.charAt(0).replace("K", "k")) + 1 : 0;
  const factor = unit === "m" ? 0.001 : (unit.endsWith("i") ? 1024 : 1000) ** power;
  return Math.round(Number(digits) * factor * (name === "cpu" ? 1000 : 1));
}

function quantityOf(name: Name, amount: number): string {
  if (name === "cpu") return `${amount}m`;
  return amount % 2 ** 20 === 0 ? `${amount / 2 ** 20}Mi` : `${amount}`;
}

const hasOwnBudget = ({ resources }: V1PodSpec): boolean =>
  NAMES.some((name) => resources?.requests?.[name] ?? resources?.limits?.[name]);

function isGuaranteed({ initContainers = [], containers }: V1PodSpec): boolean {
  const isFixed = ({ resources }: Container, name: Name): boolean => {
    const limit = amountOf(name, resources?.limits?.[name]);
    return Boolean(limit) && limit === amountOf(name, resources?.requests?.[name]);
  };
  const workload = [...initContainers, ...containers].filter((container) => !isOurs(container));
  return workload.every((container) => NAMES.every((name) => isFixed(container, name)));
}

/** As near to `wanted` as leaves the pod valid, and Guaranteed if it was. */
export function fitResources(wanted: Resources, pod: V1PodSpec, ranges: LimitRangeItem[]): Resources {
  const [requests, limits] = [{ ...wanted.requests }, { ...wanted.limits }];
  const shares = hasOwnBudget(pod);
  const guaranteed = !shares && isGuaranteed(pod);
  const items = ranges.filter(({ type }) => type === "Container");
  for (const name of NAMES) {
    const all = (field: "min" | "max" | "default"): number[] =>
      items.flatMap((item) => amountOf(name, item[field]?.[name]) ?? []);
    const least = Math.max(0, ...all("min"));
    const most = Math.min(...all("max"), amountOf(name, pod.resources?.limits?.[name]) ?? Infinity);
    const clamp = (amount: number): number => Math.min(Math.max(amount, least), most);
    const ratio = Math.min(...items.flatMap((item) => amountOf("cpu", item.maxLimitRequestRatio?.[name]) ?? []));

    // In a pod with a budget of its own, they draw on that.
    const asked = shares ? 0 : amountOf(name, requests[name]);
    const needed =
      guaranteed || ratio < Infinity ? Math.max(amountOf(name, GUARANTEED[name]) ?? 0, asked ?? 0) : undefined;
    const given = amountOf(name, limits[name]) ?? needed ?? all("default")[0];
    const limit = given === undefined ? undefined : clamp(given);
    if (limit !== undefined) limits[name] = quantityOf(name, limit);
    const floor = Math.ceil(((limit ?? 0) * 1000) / ratio);
    const request = guaranteed ? limit : Math.min(clamp(Math.max(asked ?? 0, floor)), limit ?? Infinity);
    if (request !== undefined && (request > 0 || asked !== undefined)) requests[name] = quantityOf(name, request);
  }
  return { requests, limits };
}

/** A pod's own budget must cover its containers' requests, and a LimitRange may have forced some on Tidegate's. */
export function fitBudget(pod: V1PodSpec): Resources | undefined {
  if (!hasOwnBudget(pod)) return pod.resources;
  const budget = { requests: { ...pod.resources?.requests }, limits: { ...pod.resources?.limits } };
  for (const name of NAMES) {
    const requestOf = ({ resources }: Container): number => amountOf(name, resources?.requests?.[name]) ?? 0;
    let [sidecars, peak] = [0, 0];
    for (const container of pod.initContainers ?? []) {
      peak = Math.max(peak, sidecars + requestOf(container));
      if (container.restartPolicy === "Always") sidecars += requestOf(container);
    }
    const total = Math.max(
      peak,
      pod.containers.map(requestOf).reduce((sum, one) => sum + one, sidecars),
    );
    for (const amounts of [budget.requests, budget.limits])
      if ((amountOf(name, amounts[name]) ?? Infinity) < total) amounts[name] = quantityOf(name, total);
  }
  return { ...pod.resources, ...budget };
}
