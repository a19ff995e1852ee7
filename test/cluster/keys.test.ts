// The encryption key and the CA, each case in a namespace and a database of its own.
import { X509Certificate } from "node:crypto";
import { sql } from "kysely";
import { expect, inject, onTestFinished, test } from "vitest";
import { KubeClient } from "../../lib/kube/client.ts";
import { authorityIn, keyringIn } from "../../lib/kube/key-secrets.ts";
import { secretValues } from "../../lib/kube/objects.ts";
import { createLog } from "../../lib/log.ts";
import { generateKey } from "../../lib/store/keyring.ts";
import { openPostgres } from "../../lib/store/postgres.ts";
import { ensureAuthority, ensureKey } from "../../operator/controllers/keys.ts";
import { get, kubectl, replicas, run } from "./support/kubectl.ts";

const { databaseUrl, natsUrl } = inject("testbed");
const log = createLog();
const values = async (namespace, name) => secretValues(await get(`-n ${namespace} secret ${name}`));

async function open(url: string) {
  const db = await openPostgres(url, log);
  onTestFinished(() => db.destroy());
  return db;
}

async function emptyNamespace(name: string) {
  await kubectl(`create namespace ${name}`);
  onTestFinished(() => kubectl(`delete namespace ${name} --wait=false`));
}

test("the chart's replicas started together without a crash, under a P-256 CA for five years", async () => {
  const pods = [...(await replicas("operator")), ...(await replicas("dataplane"))];
  expect(pods.map(({ restarts }) => restarts)).toEqual([0, 0, 0, 0]);
  const { pem } = await authorityIn(await values("tidegate", "tidegate-ca"));
  const { publicKey, validTo } = new X509Certificate(pem);
  expect(publicKey.asymmetricKeyDetails).toEqual({ namedCurve: "prime256v1" });
  expect((Date.parse(validTo) - Date.now()) / 86_400_000 / 365.25).toBeCloseTo(5, 1);
  expect(await run("openssl", ["x509", "-noout", "-text"], pem)).toContain("CA:TRUE, pathlen:0");
  expect((await get("-n team-b configmap tidegate-ca")).data["ca.crt"]).toBe(pem);
});

test("the manual's backup and adopt commands run in the chart's pods", async () => {
  const dump = "pg_dump -Fc tidegate | pg_restore --list";
  expect(await kubectl("-n tidegate exec tidegate-postgres-0 -- sh -c", dump)).toContain("TABLE DATA public approvals");
  const plan = await kubectl("-n tidegate exec deployment/tidegate-operator -- tidegate adopt --json");
  expect(JSON.parse(plan)).toMatchObject({ applied: false });
});

test("eight cold starts at once agree on one key and one CA", async () => {
  await emptyNamespace("race");
  await sql`create database race`.execute(await open(databaseUrl));
  const dbs = await Promise.all(Array.from({ length: 8 }, () => open(databaseUrl.replace(/postgres$/, "race"))));
  const conflicts = async () => {
    const counters = (await kubectl("get --raw /metrics")).split("\n");
    const line = counters.find((line) => /^apiserver_request_total\{code="409".*"secrets".*"POST"/.test(line));
    return Number(line?.split(" ").at(-1) ?? 0);
  };
  const before = await conflicts();
  const [keyrings] = await Promise.all([
    Promise.all(dbs.map((db) => ensureKey(new KubeClient(), "race", db))),
    ...dbs.map(() => ensureAuthority(new KubeClient(), "race")),
  ]);

  expect(await conflicts(), "creates that lost the race").toBeGreaterThan(before);
  const { id } = keyringIn(await values("race", "tidegate-key"));
  expect(keyrings.map((keyring) => keyring.id)).toEqual(Array(8).fill(id));
  await expect(authorityIn(await values("race", "tidegate-ca"))).resolves.toBeDefined();
});

test("both roles stop if the database was written under another key, and none is made over a lost one", async () => {
  await emptyNamespace("lost");
  const flags = `--namespace lost --database-url ${databaseUrl} --nats-url ${natsUrl} --health-listen 127.0.0.1:0`;
  const start = (role) => run("node", ["dist/cli/main.js", role, ...flags.split(" ")]);
  await expect(start("operator")).rejects.toThrow("lost/tidegate-key is missing. Restore that Secret");
  expect((await get("-n lost secrets")).items).toEqual([]);

  await kubectl(`-n lost create secret generic tidegate-key --from-literal=key=${generateKey()}`);
  for (const role of ["operator", "dataplane"])
    await expect(start(role)).rejects.toThrow("The database was written under encryption key");
});
