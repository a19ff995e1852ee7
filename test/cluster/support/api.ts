import { Agent, fetch } from "undici";
import { expect } from "vitest";
import { get, kubectl } from "./kubectl.ts";

export async function tokenOf(namespace: string, account = "approver") {
  return (await kubectl(`-n ${namespace} create token ${account} --audience tidegate`)).trim();
}

export async function publicCa() {
  return (await get("-n team-a configmap tidegate-ca")).data["ca.crt"];
}

/** Calls the API through its Service, and verifies its certificate for the Service's name. */
export async function apiFetch(ca?: string) {
  const { clusterIP } = (await get("-n tidegate service tidegate-api")).spec;
  const connect = { ca: ca ?? (await publicCa()), servername: "tidegate-api.tidegate.svc" };
  const dispatcher = new Agent({ connect, pipelining: 0 });
  return (path: string, headers: object, body?: object, method = body ? "POST" : "GET") =>
    fetch(`https://${clusterIP}:8090${path}`, {
      dispatcher,
      method,
      headers: { ...headers, ...(body && { "content-type": "application/json" }) },
      body: body && JSON.stringify(body),
    });
}

export async function apiAs(token: string, ca?: string) {
  const send = await apiFetch(ca);
  async function call(path: string, body?: object, method?: string) {
    const response = await send(`/v1/namespaces${path}`, { authorization: `Bearer ${token}` }, body, method);
    return { status: response.status, body: response.status === 204 ? undefined : await response.json() };
  }
  return {
    call,
    /** Waits for the namespace's one pending approval. */
    async pending(namespace: string) {
      const list = async () => (await call(`/${namespace}/approvals?state=pending`)).body.items;
      await expect.poll(list).toHaveLength(1);
      return (await list())[0];
    },
    decide: (namespace: string, id: string, decision: string) =>
      call(`/${namespace}/approvals/${id}/decision`, { decision }),
  };
}
