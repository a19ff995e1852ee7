import type { Suggestions } from "../../lib/history/suggest.ts";
import { type ClientOptions, findGate } from "../client/find-gate.ts";
import { printJson } from "../client/print.ts";
import { manifestsOf } from "./manifests.ts";

export async function suggest(options: ClientOptions & { threshold?: number }): Promise<void> {
  const client = await findGate(options, process.env);
  const items: Suggestions[] = [];
  for (const namespace of await client.namespaces(options.namespace, "list audit"))
    items.push(await client.read(namespace, "suggestions", { threshold: options.threshold }));
  if (options.json) return printJson({ items });
  const manifests = manifestsOf(items);
  process.stdout.write(manifests);
  if (!manifests) process.stderr.write("There is no history yet, so there is nothing to suggest.\n");
}
