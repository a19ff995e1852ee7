import type { Suggestions } from "../../lib/history/suggest.ts";
import { type CommonOptions, printJson } from "../approvals/actions.ts";
import { findGate } from "../approvals/find-gate.ts";
import { namespacesFor } from "../audit/records.ts";
import { manifestsOf } from "./manifests.ts";

export async function suggest(options: CommonOptions & { threshold?: number }): Promise<void> {
  const client = await findGate(options, process.env);
  const items: Suggestions[] = [];
  for (const namespace of await namespacesFor(client, options.namespace))
    items.push(await client.read(namespace, "suggestions", { threshold: options.threshold }));
  if (options.json) return printJson({ items });
  const manifests = manifestsOf(items);
  process.stdout.write(manifests);
  if (!manifests) process.stderr.write("There is no history yet, so there is nothing to suggest.\n");
}
