// Two real builds side by side, a rollback, and a restore into a new cluster, with the commands of docs/guides/operations.md.
// The second build is this one with both versions raised and a column added to every table.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { configIn, configSecretName } from "../../lib/kube/config-secret.ts";
import { LEASES, SECRETS } from "../../lib/kube/objects.ts";
import { CONFIG_VERSION } from "../../lib/policy/model/config.ts";
import { SCHEMA_VERSION } from "../../lib/store/migrate.ts";
import tsconfig from "../../tsconfig.json" with { type: "json" };
import { BINARY, ROOT } from "../support/cli.ts";
import { until } from "../support/rig/part.ts";
import { startRig } from "../support/rig/rig.ts";
import { NAMESPACE } from "../support/rig/roles.ts";
import { resource } from "./manifests.ts";

const ORIGIN = "127.0.5.1";
const KUBECTL = join(process.env.TESTBED_DIR ?? join(tmpdir(), "tidegate-testbed"), "tools/bin/kubectl");
const folder = mkdtempSync(join(tmpdir(), "tidegate-upgrade-"));
const origin = createServer((request, response) =>
  response.end(`${request.headers.authorization === "Bearer token-of-ada"}`),
);
let [rig, token, sandbox] = [];

async function run(program, ...args) {
  const env = { ...process.env, ...rig.env, TIDEGATE_NAMESPACE: NAMESPACE, KUBECACHEDIR: folder };
  return (await promisify(execFile)(program, args, { env, cwd: folder })).stdout;
}

/** This build with both versions raised, and a migration that adds a column to every table. */
async function nextRelease() {
  const next = join(folder, "next");
  for (const name of [...tsconfig.include, "dist", "tsconfig.json", "tsconfig.base.json", "package.json"])
    cpSync(join(ROOT, name), join(next, name), { recursive: true });
  for (const name of ["node_modules", "charts"]) symlinkSync(join(ROOT, name), join(next, name));
  const edit = (file, change) => writeFileSync(join(next, file), change(readFileSync(join(next, file), "utf8")));
  const raise = (text) => text.replace(/(const \w+_VERSION = )(\d+)/, (_, head, version) => head + (+version + 1));
  const widen = `do $$ declare name text; begin
    for name in select tablename from pg_tables where schemaname = 'public' loop
      execute format('alter table %I add column later int not null default 0', name);
    end loop; end $$`;
  const migration = `MIGRATIONS["900-later"] = { up: (db) => sql.raw(${JSON.stringify(widen)}).execute(db) };`;
  edit("lib/policy/model/config.ts", raise);
  edit("lib/store/migrate.ts", (text) => `${raise(text)}\n${migration}`);
  await run(process.execPath, join(next, "hack/build.js"));
  return join(next, "dist");
}

const policy = (policy) =>
  resource("GatedActionPolicy", "team-a", "shop", {
    targetRef: { kind: "ExternalApp", name: "shop" },
    rules: [{ action: "*", policy }],
  });

/** What GitOps would put into any cluster. */
async function addTenant() {
  const { port } = origin.address();
  origin.setSecureContext(await rig.originLeaf([ORIGIN]));
  token = await rig.addTenant("team-a");
  sandbox = await rig.addSandbox({ namespace: "team-a", name: "agent", user: "ada" });
  await rig.serve(
    resource("EgressPolicy", undefined, "shop", { namespaceSelector: {}, internal: [{ host: ORIGIN, port }] }),
    resource("ExternalApp", "team-a", "shop", {
      urls: [`https://${ORIGIN}:${port}/*`],
      perUser: true,
      auth: { headers: { Authorization: "Bearer {token}" } },
      actions: [{ id: "read", match: [{ path: "/read" }] }],
    }),
    policy("ALWAYS"),
  );
}

/** The refusal's code, or else whether the origin got Ada's token. It trusts only the first cluster's CA. */
async function read({ host, port }) {
  const proxy = ["--noproxy", "", "-x", `http://${host}:${port}`, "--interface", sandbox.address, "--cacert", "ca.crt"];
  const text = await run("curl", "-sS", ...proxy, `https://${ORIGIN}:${origin.address().port}/read`);
  return JSON.parse(text).error ?? text;
}

beforeAll(async () => {
  await once(origin.listen(0, ORIGIN), "listening");
  rig = await startRig();
  await addTenant();
  writeFileSync(join(folder, "ca.crt"), await rig.gateCa());
  const path = "team-a/users/ada/credentials/ExternalApp/shop";
  await rig.api({ token, method: "PUT", path, body: { fields: { token: "token-of-ada" } } });
  const session = { user: "ada", preApproved: [{ kind: "ExternalApp", name: "shop" }] };
  await rig.api({ token, method: "PUT", path: "team-a/sessions/nightly", body: session });
  await until("the credential", async () => (await read(rig.dataplanes[0])) === "true", 40_000);

  await run("pg_dump", "-Fc", "-f", "tidegate.dump", rig.databaseUrl);
  const secrets = await run(KUBECTL, "-n", NAMESPACE, "get", "secret", "tidegate-key", "tidegate-ca", "-o", "yaml");
  writeFileSync(join(folder, "secrets.yaml"), secrets);
});

afterAll(async () => {
  origin.close().closeAllConnections();
  await rig?.stop();
  rmSync(folder, { recursive: true });
});

test("old and new data planes both follow policy, whichever release leads, also after a rollback", async () => {
  const dist = await nextRelease();
  const [oldOperator] = rig.operators;
  const [newOperator] = await Promise.all([rig.add("operator", { dist }), rig.add("dataplane", { dist })]);
  expect(await run("psql", "-XAtc", "select version from schema_state", rig.databaseUrl)).toBe(
    `${SCHEMA_VERSION + 1}\n`,
  );

  async function expectLeader(operator, version) {
    const lease = () => rig.client.get(LEASES, { namespace: NAMESPACE, name: "tidegate-operator" });
    await expect.poll(async () => (await lease()).spec.holderIdentity).toBe(operator.id);
    for (const [verdict, answer] of Object.entries({ DENY: "policy_denied", ALWAYS: "true" })) {
      await rig.serve(policy(verdict));
      expect(await Promise.all(rig.dataplanes.map(read))).toEqual([answer, answer]);
    }
    const secret = await rig.client.get(SECRETS, { namespace: NAMESPACE, name: configSecretName("team-a") });
    expect(configIn(secret).version).toBe(version);
  }
  await expectLeader(oldOperator, CONFIG_VERSION);
  await oldOperator.stop();
  await expectLeader(newOperator, CONFIG_VERSION + 1);

  // The old release starts afresh on the new schema and the new configuration.
  await Promise.all([oldOperator.start(), rig.dataplanes[0].restart()]);
  expect(await read(rig.dataplanes[0])).toBe("true");
  const apps = await rig.api({ token, path: "team-a/users/ada/apps", via: oldOperator });
  expect(apps.body.items).toMatchObject([{ name: "shop" }]);
  await newOperator.stop();
  await expectLeader(oldOperator, CONFIG_VERSION);

  await rig.serve(policy("ASK"));
  for (const dataplane of rig.dataplanes) {
    const parked = read(dataplane);
    const pending = async () => (await rig.api({ token, path: "team-a/approvals?state=pending" })).body.items;
    await expect.poll(pending).toHaveLength(1);
    await rig.api({
      token,
      path: `team-a/approvals/${(await pending())[0].id}/decision`,
      body: { decision: "APPROVED" },
    });
    expect(await parked).toBe("true");
  }
  for (const role of [...rig.operators, ...rig.dataplanes])
    expect(role.output()).not.toMatch(/row_unreadable|configuration_ignored|does not exist/);
  await expect(run(process.execPath, BINARY, "adopt")).rejects.toThrow("A later release has migrated this database");
});

test("in a new cluster, the user's credential goes out again once it is adopted, under the old CA", async () => {
  await rig.stop();
  rig = await startRig({ operators: 0, dataplanes: 0 });
  await run(KUBECTL, "create", "-f", "secrets.yaml");
  const server = rig.databaseUrl.replace(/postgres$/, "template1");
  await run("pg_restore", "--clean", "--create", "--exit-on-error", "-d", server, "tidegate.dump");
  const [operator, dataplane] = await Promise.all([rig.add("operator"), rig.add("dataplane")]);
  await addTenant();
  expect(await read(dataplane)).toBe("false");
  await expect.poll(() => operator.output()).toContain("adoption_pending");

  const adopt = (...args) => run(process.execPath, BINARY, "adopt", ...args);
  expect(await adopt()).toMatch(/^adopt team-a: \S+ -> \S+\n {2}rows: .*1 user_credentials.*\nNothing was changed/);
  expect(await read(dataplane)).toBe("false");
  const items = [{ action: "adopt", namespace: "team-a", rows: { user_credentials: 1 } }];
  expect(JSON.parse(await adopt("--yes", "--json"))).toMatchObject({ applied: true, items });
  await expect.poll(() => read(dataplane)).toBe("true");
  expect(await adopt("team-a", "--yes")).toBe("Nothing to adopt.\n");
  expect(await run("psql", "-XAtc", "select count(*) from sessions", rig.databaseUrl)).toBe("0\n");
});
