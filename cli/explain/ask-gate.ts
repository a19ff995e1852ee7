import type { Asking } from "../../operator/api/routes/explanations.ts";
import { type ClientOptions, findGate } from "../client/find-gate.ts";
import type { Explanation } from "./explanation.ts";
import type { Sample } from "./sample.ts";

interface AskOptions extends ClientOptions, Pick<Asking, "user" | "did"> {
  sandbox?: string;
  label?: [key: string, value: string][];
  notConnected?: boolean;
}

export async function askGate(sample: Sample, options: AskOptions): Promise<Explanation> {
  const client = await findGate(options, process.env).catch((error: Error) => {
    throw new Error(`name providers with --with, such as --with github, or manifests with -f. ${error.message}`);
  });
  const [namespace = "", other] = await client.namespaces(options.namespace);
  if (other) throw new Error("The gate has several namespaces. Name one with -n.");
  const { method, url, headers, data, tool, args, graphql, variables, message, push, force, found } = sample;
  const request = { method, url, headers, data, tool, args, graphql, variables, message, push, force, found };
  const { sandbox, user, label = [], notConnected, did } = options;
  const sender = { sandbox, user, labels: Object.fromEntries(label), connected: !notConnected, did };
  return client.post(namespace, "explanations", { request: { ...request, delete: sample.delete }, ...sender });
}
