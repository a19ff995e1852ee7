// A small Kubernetes API server over real TLS, for faults that a real one cannot be made to show.
import { randomUUID } from "node:crypto";
import { once, setMaxListeners } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { KubeConfig } from "@kubernetes/client-node";
import { onTestFinished } from "vitest";
import { KubeClient } from "../../../lib/kube/client.ts";
import { createLog } from "../../../lib/log.ts";
import { createAuthority, issueLeaf, loadAuthority } from "../../../lib/pki/authority.ts";

const ROUTE = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?(\/status)?$/;

export function answer(response: ServerResponse, status: number, body: object = { message: `status ${status}` }) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  return true;
}

export async function startFakeApi() {
  const authority = await loadAuthority(await createAuthority());
  const folder = mkdtempSync(join(tmpdir(), "tidegate-fake-api-"));
  const tokenFile = join(folder, "token");
  const objects = new Map();
  const history = [];
  const watches = new Set<{ call; response: ServerResponse }>();
  const stopped = new AbortController();
  let token = "";

  const keyOf = (plural, { namespace = "", name }) => `${plural}/${namespace}/${name}`;
  const matches = ({ plural, namespace, query }, change) => {
    const metadata = change.object?.metadata;
    const labels = query.labelSelector?.split(",").map((label) => label.split("=")) ?? [];
    return (
      metadata !== undefined &&
      change.plural === plural &&
      (!namespace || metadata.namespace === namespace) &&
      (!query.fieldSelector || query.fieldSelector === `metadata.name=${metadata.name}`) &&
      labels.every(([key, value]) => (value === undefined ? metadata.labels?.[key] : metadata.labels?.[key] === value))
    );
  };

  function tell({ call, response }, { plural, object, before, version }) {
    const [is, was] = [object, before].map((state) => matches(call, { plural, object: state }));
    if (!is && !was) return;
    const shown = is ? object : { ...before, metadata: { ...before.metadata, resourceVersion: version } };
    response.write(`${JSON.stringify({ type: is ? (was ? "MODIFIED" : "ADDED") : "DELETED", object: shown })}\n`);
  }

  function record(plural, place, make) {
    const before = objects.get(keyOf(plural, place))?.object;
    const version = `${history.length + 1}`;
    const change = { plural, before, version, object: make(before, version) };
    history.push(change);
    if (change.object) objects.set(keyOf(plural, place), change);
    else objects.delete(keyOf(plural, place));
    for (const watch of watches) tell(watch, change);
    return change.object;
  }

  function serve(call, response: ServerResponse) {
    const { method, plural, namespace, name, query, body } = call;
    const existing = api.get(plural, name ?? body?.metadata?.name, namespace);
    if (query.watch) {
      const watch = { call, response };
      response.writeHead(200).flushHeaders();
      for (const change of history.slice(Number(query.resourceVersion))) tell(watch, change);
      watches.add(watch);
      const timer = setTimeout(() => watches.delete(watch) && response.end(), query.timeoutSeconds * 1000);
      return response.on("close", () => watches.delete(watch) && clearTimeout(timer));
    }
    if (method === "GET" && !name) {
      const all = [...objects.values()].filter((change) => matches(call, change)).map(({ object }) => object);
      const [from, to] = [Number(query.continue ?? 0), Number(query.continue ?? 0) + Number(query.limit ?? 500)];
      const metadata = { resourceVersion: `${history.length}`, continue: to < all.length ? `${to}` : undefined };
      return answer(response, 200, { metadata, items: all.slice(from, to) });
    }
    if (method === "POST") {
      const metadata = { name: randomUUID(), ...body.metadata };
      return existing ? answer(response, 409) : answer(response, 201, api.put(plural, { ...body, metadata }));
    }
    if (!existing && (method !== "PATCH" || call.status)) return answer(response, 404);
    if (method === "GET") return answer(response, 200, existing);
    if (method === "DELETE") return answer(response, 200, api.remove(plural, name, namespace) ?? {});
    const version = body.metadata.resourceVersion;
    if (version && version !== existing?.metadata.resourceVersion) return answer(response, 409);
    return answer(response, 200, api.put(plural, call.status ? { ...existing, status: body.status } : body));
  }

  const server = createServer(await issueLeaf(authority, ["127.0.0.1"]), async (request, response) => {
    const url = new URL(request.url ?? "", "https://fake");
    const [, namespace, plural, name, status] = ROUTE.exec(url.pathname) ?? [];
    const sent = await text(request).catch(() => undefined);
    if (sent === undefined) return;
    const body = JSON.parse(sent || "null");
    const query = Object.fromEntries(url.searchParams);
    const { accept } = request.headers;
    const call = {
      method: request.method,
      accept,
      namespace,
      plural,
      name,
      status,
      query,
      body,
      at: performance.now(),
    };
    api.calls.push(call);
    if (request.headers.authorization !== `Bearer ${token}`) answer(response, 401);
    else if (!api.intercept(call, response)) serve(call, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;

  const api = {
    calls: [],
    logged: [],
    /** Returns true to take a request over. */
    intercept: (_call, _response: ServerResponse): unknown => false,
    get: (plural, name, namespace?) => objects.get(keyOf(plural, { namespace, name }))?.object,
    all: (plural) => [...objects.values()].filter((change) => change.plural === plural).map(({ object }) => object),
    put: (plural, object) =>
      record(plural, object.metadata, (before, resourceVersion) => {
        const changed = JSON.stringify(before?.spec) !== JSON.stringify(object.spec);
        const generation = (before?.metadata.generation ?? 0) + Number(changed);
        const uid = before?.metadata.uid ?? randomUUID();
        return {
          status: before?.status,
          ...object,
          metadata: { ...object.metadata, uid, generation, resourceVersion },
        };
      }),
    remove: (plural, name, namespace?) => record(plural, { namespace, name }, () => undefined),
    /** Replaces the token in its file, as the kubelet does, and refuses the old one. */
    rotateToken() {
      token = randomUUID();
      writeFileSync(tokenFile, token);
    },
    cutConnections: () => server.closeAllConnections(),
    /** Refuses connections until the function that it returns is called. */
    refuse() {
      server.close().closeAllConnections();
      return () => once(server.listen(port, "127.0.0.1"), "listening");
    },
    port,
    kube(signal = stopped.signal, cluster = {}) {
      const client = new KubeClient(() => {
        const config = new KubeConfig();
        const caData = Buffer.from(authority.certificate).toString("base64");
        config.loadFromClusterAndUser(
          { name: "fake", server: `https://127.0.0.1:${port}`, caData, skipTLSVerify: false, ...cluster },
          { name: "tidegate", authProvider: { name: "tokenFile", config: { tokenFile } } },
        );
        return config;
      });
      const either = AbortSignal.any([signal, stopped.signal]);
      setMaxListeners(0, either);
      const log = createLog({ write: (line) => api.logged.push(JSON.parse(line)) });
      return { client, log, signal: either, watches: new Set() };
    },
  };
  api.rotateToken();
  onTestFinished(() => {
    stopped.abort();
    server.close().closeAllConnections();
    rmSync(folder, { recursive: true });
  });
  return api;
}
