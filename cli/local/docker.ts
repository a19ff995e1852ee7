// `up --docker`: the engine's labelled containers are sandboxes.
import { once } from "node:events";
import Docker from "dockerode";
import { createCheckIn } from "../../dataplane/docker/check-in.ts";
import { Containers } from "../../dataplane/docker/containers.ts";
import { formatEndpoint } from "../../lib/endpoint.ts";
import { UPKEEP_MS } from "../../lib/pki/upkeep.ts";
import { sandboxEnvironment } from "../../lib/sandbox/environment.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import type { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import { CHECK_IN_PORT, TRUST_PATHS } from "../../lib/sandbox/wiring.ts";
import { isNamespaceName } from "../manifests/schemas.ts";
import type { LocalContext } from "./cleanup.ts";
import type { Gate } from "./gate.ts";
import { listening } from "./listening.ts";
import type { LocalOptions } from "./options.ts";
import type { Source } from "./source.ts";

export interface DockerContext extends LocalContext {
  gate: Gate;
  source: Source;
  sandboxes: SandboxIndex;
}

const portOf = (url: string): number => Number(new URL(url).port || 80);

export async function serveDocker(options: LocalOptions, context: DockerContext): Promise<void> {
  const { gate, source, sandboxes, log, cleanup } = context;
  const proxyPort = portOf(gate.url);

  function generationAt(start: Date): number {
    const { all, newest } = gate.trust.roots();
    // A root reaches the volume a moment after it was made.
    const readable = all.findLast(({ since }) => Date.parse(since) + 2 * UPKEEP_MS <= +start);
    return (readable ?? all[0] ?? newest).generation;
  }

  function environmentOf(sandbox: Sandbox, host: string): Record<string, string> {
    const { namespaces, cluster } = source.plan();
    const namespace = namespaces.find(({ name }) => name === sandbox.namespace);
    const proxyUrl = `http://${formatEndpoint({ host, port: proxyPort })}`;
    return namespace ? sandboxEnvironment({ proxyUrl, ...TRUST_PATHS, sandbox, namespace, cluster }) : {};
  }

  sandboxes.on("change", (uid) => {
    const namespace = sandboxes.get(uid)?.namespace;
    if (namespace && source.enable(namespace)) gate.apply(source.plan());
  });
  const stopped = new AbortController();
  cleanup.add(() => stopped.abort());
  const settings = { namespace: options.namespace ?? "default", isNamespace: isNamespaceName, generationAt };
  const containers = new Containers({ docker: new Docker(), sandboxes, log, signal: stopped.signal, ...settings });
  await containers.start().catch(({ message }: Error) => {
    throw new Error(`cannot reach Docker: ${message}; mount its socket, or set DOCKER_HOST`);
  });

  const socksPort = options.socksListen && gate.socksUrl ? portOf(gate.socksUrl) : undefined;
  const server = createCheckIn({ containers, sandboxes, environmentOf, proxyPort, socksPort });
  const { host = "127.0.0.1", port } = options.listen ?? {};
  const place = options.checkInListen ?? { host, port: port === 0 ? 0 : CHECK_IN_PORT };
  await listening("--check-in-listen", place, once(server.listen(place), "listening"));
  cleanup.add(() => server.close().closeAllConnections());
  if (!options.listen)
    log.warn({ event: "loopback_only" }, "No container reaches loopback: pass --listen 0.0.0.0:8080.");
}
