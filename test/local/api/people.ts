import { issueLink } from "../../../lib/sign-in/sign-ins.ts";

export const post = (url, body, headers = {}) =>
  fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });

/** Uses a link as the console's page does, and returns the headers of its later calls. */
export async function useLink(url: string, headers = {}) {
  const { origin, hash } = new URL(url);
  const response = await post(`${origin}/auth/link`, { link: hash.slice(1) }, headers);
  if (!response.ok) throw new Error((await response.json()).message);
  const [cookie] = response.headers.getSetCookie()[0].split(";");
  return { cookie, "x-tidegate-csrf": (await response.json()).csrfToken };
}

export async function byLink(w, user: string, namespace = "team-a") {
  return useLink((await w.api("POST", `users/${encodeURIComponent(user)}/links`, undefined, { namespace })).body.url);
}

/** A session with the identity that a provider would have given. test/system/console signs in at a real one. */
export async function byOidc(w, name: string, groups: string[] = []) {
  return useLink((await issueLink(w.store, w.url, { via: "oidc", name, groups })).url);
}

export async function call(w, headers, method: string, path: string, body?: unknown) {
  const response = await fetch(`${w.url}/v1/${path}`, {
    method,
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  const json = response.headers.get("content-type")?.startsWith("application/json");
  return { status: response.status, text, body: json ? JSON.parse(text) : undefined };
}
