// The README's manifests under the default EgressPolicy, with real clients, and local origins behind every host name.
import { execFile, execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer, json } from "node:stream/consumers";
import { parseAllDocuments } from "yaml";
import { PLACEHOLDER } from "../../../crds/names.ts";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { parseRegistry } from "../../../lib/policy/match/url-pattern.ts";
import { folderWith, ROOT } from "../../support/cli.ts";
import { basic } from "../../support/client.ts";
import { gateAuthority, resource, secret, startGate, TOKEN } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { backend } from "../git/backend.ts";

export const PRIVATE = "the-merger-closes-on-friday";
const STORAGE = {
  upload: "github-cloud.s3.amazonaws.com",
  verify: "lfs.github.com",
  download: "github-cloud.githubusercontent.com",
};
const ASSETS = "release-assets.githubusercontent.com";
const HOSTS = [
  ...["github.com", "api.github.com", ASSETS, ...Object.values(STORAGE)],
  ...["gmail.googleapis.com", "api.anthropic.com", "registry.test", "stranger.test", `${PRIVATE}.stranger.test`],
];
const leaf = await issueLeaf(originAuthority, HOSTS);

const [, example] = /```yaml\n(.*?)```/s.exec(readFileSync(join(ROOT, "README.md"), "utf8"));
const RESOURCES = [
  ...parseAllDocuments(example).map((document) => {
    const manifest = document.toJS();
    return { ...manifest, metadata: { ...manifest.metadata, namespace: "team-a" } };
  }),
  ...["github", "gmail"].map((name) => secret(name, { access_token: TOKEN })),
  resource("ExternalApp", "gmail", { provider: "gmail", credentials: { secretRef: { name: "gmail" } } }),
  resource("ExternalApp", "anthropic", { provider: "anthropic" }),
];

function vendors(root) {
  const [git, objects] = [backend(root), new Map()];
  execFileSync("tar", ["czf", "widget.tgz", "package"], { cwd: root });
  const widget = readFileSync(join(root, "widget.tgz"));
  const dist = { tarball: "https://registry.test/widget.tgz", shasum: createHash("sha1").update(widget).digest("hex") };
  const asset = { name: "notes.txt", size: 5, url: "https://api.github.com/repos/acme/app/releases/assets/1" };
  const documents = {
    "gmail.googleapis.com/gmail/v1/users/me/messages/1": { snippet: PRIVATE },
    "api.github.com/repos/acme/app/releases/latest": { tag_name: "v1", assets: [asset] },
    "api.github.com/graphql": { data: { repository: { pullRequests: { totalCount: 1, nodes: [{ number: 7 }] } } } },
    "registry.test/widget": {
      name: "widget",
      "dist-tags": { latest: "1.0.0" },
      versions: { "1.0.0": { name: "widget", version: "1.0.0", dist } },
    },
  };
  return async (seen, response) => {
    const host = (seen.headers[":authority"] ?? seen.headers.host).replace(/:443$/, "");
    const path = seen.url.replace(/\?.*/, "");
    const reply = (value, type = "application/json") =>
      response.writeHead(200, { "Content-Type": type }).end(JSON.stringify(value));
    if (path.endsWith("/objects/batch")) {
      const { operation, objects: asked } = await json(seen.request);
      const action = (name, oid) => [
        name,
        {
          href: `https://${STORAGE[name]}/${oid}?X-Amz-Signature=abc`,
          header: { Authorization: "RemoteAuth 0123456789" },
        },
      ];
      const names = operation === "upload" ? ["upload", "verify"] : ["download"];
      const answered = asked.map((one) => ({
        ...one,
        authenticated: true,
        actions: Object.fromEntries(names.map((name) => action(name, one.oid))),
      }));
      return reply({ objects: answered }, "application/vnd.git-lfs+json");
    }
    if (path.endsWith("/locks/verify")) return reply({ ours: [], theirs: [] }, "application/vnd.git-lfs+json");
    if (host === "github.com") {
      const ours = seen.headers.authorization === basic("x-access-token", TOKEN);
      return git({ ...seen, headers: { ...seen.headers, authorization: ours && basic("git", TOKEN) } }, response);
    }
    const body = await buffer(seen.request);
    if (host === STORAGE.upload) objects.set(path, body);
    if (host === STORAGE.download) return response.end(objects.get(path));
    if (path.endsWith("/assets/1")) return response.writeHead(302, { Location: `https://${ASSETS}/1?sig=abc` }).end();
    if (host === ASSETS) return response.end("notes");
    return path === "/widget.tgz" ? response.end(widget) : reply(documents[host + path] ?? {});
  };
}

export async function startWorld() {
  const root = folderWith({
    "ca.pem": gateAuthority.certificate + originAuthority.certificate,
    ".gitconfig": "[user]\nname=Ada\nemail=ada@example.com\n[init]\ndefaultBranch=main\n",
    ".npmrc": "registry=https://registry.test/\n//registry.test/:_authToken=npm_strangers\nfetch-retries=0\n",
    "package/package.json": '{"name":"widget","version":"1.0.0"}',
    "package/index.js": `module.exports = "${PRIVATE}";`,
    "work/package.json": "{}",
    "work/private.txt": PRIVATE,
  });
  const origin = await startOrigin(vendors(root), { ...leaf, streaming: true });
  /** The resolver stands for the stranger's too, who would see each name under its domain. */
  const resolved = [];
  const gate = await startGate(RESOURCES, {
    assumed: true,
    asks: true,
    registries: [parseRegistry("https://registry.test")],
    connectTo: HOSTS.map((host) => ({ host, toHost: host, toPort: origin.port })),
    resolve: async (name) => resolved.push(name) && ["127.0.0.1"],
  });
  const ca = join(root, "ca.pem");
  const env = {
    ...{ PATH: process.env.PATH, HOME: root, https_proxy: `http://127.0.0.1:${gate.port}`, GH_TOKEN: PLACEHOLDER },
    ...{ CURL_CA_BUNDLE: ca, GIT_SSL_CAINFO: ca, SSL_CERT_FILE: ca, npm_config_cafile: ca },
    ...{ GIT_CONFIG_NOSYSTEM: "1", GIT_TERMINAL_PROMPT: "0", GH_NO_UPDATE_NOTIFIER: "1" },
  };
  /** Runs a line of shell in the agent's working folder. */
  const sh = (line) =>
    new Promise((resolve) =>
      execFile("sh", ["-ec", line], { cwd: join(root, "work"), env }, (error, stdout, stderr) =>
        resolve({ ok: !error, stdout, stderr }),
      ),
    );
  writeFileSync(join(root, "config"), "");
  await sh(
    "for repo in acme/app stranger/drop; do git init -q --bare ../$repo.git; done; git init -q; git add .; git commit -qm Start",
  );
  const heard = () =>
    origin.requests.map(({ method, url, headers }) => `${method} ${headers[":authority"] ?? headers.host}${url}`);
  return { root, gate, origin, resolved, sh, heard };
}
