// Each URL goes to psql and to Tidegate, and both must end up alike: with TLS, without it, or refused.
import { execFile, execFileSync } from "node:child_process";
import {
  appendFileSync,
  chownSync,
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { sql } from "kysely";
import pg from "pg";
import { afterAll, expect, test } from "vitest";
import { createLog } from "../../../lib/log.ts";
import { createAuthority, issueLeaf, loadAuthority } from "../../../lib/pki/authority.ts";
import { connectionsTo } from "../../../lib/store/connection/client.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { initdb, startPostgres } from "../../support/postgres.ts";

const home = mkdtempSync(join(tmpdir(), "tidegate-sslmode-"));
const file = (name, text) => {
  writeFileSync(join(home, name), text, { mode: 0o600 });
  return join(home, name);
};
const ca = await createAuthority();
const [right, wrong] = [file("right+.crt", ca.certificate), file("wrong.crt", (await createAuthority()).certificate)];
const leaf = await issueLeaf(await loadAuthority(ca), ["localhost"]);
const [cert, key] = [join(home, "client.crt"), join(home, "client.key")];
const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=holder -passout pass:word";
execFileSync("openssl", [...request.split(" "), "-out", cert, "-keyout", key], { stdio: "ignore" });

const HBA = `
hostssl all tls_only all trust
hostnossl all plain_only all trust
hostssl all holder all cert
hostssl all scram all scram-sha-256
hostssl all clear all password
host all tidegate all trust`;

const plain = await startPostgres();
const secure = await startPostgres({
  async fill(folder, run) {
    await initdb(folder, run);
    const { uid, gid } = statSync(folder);
    for (const [name, text] of Object.entries({
      "server.crt": leaf.cert,
      "server.key": leaf.key,
      "pg_hba.conf": HBA,
    })) {
      writeFileSync(join(folder, name), text, { mode: 0o600 });
      chownSync(join(folder, name), uid, gid);
    }
    appendFileSync(join(folder, "postgresql.conf"), `ssl = on\nssl_ca_file = 'clients.crt'\n`);
    copyFileSync(cert, join(folder, "clients.crt"));
  },
});
afterAll(async () => {
  await Promise.all([plain.stop(), secure.stop()]);
  rmSync(home, { recursive: true });
});
const users = ["tls_only", "plain_only", "holder", "scram", "clear"];
execFileSync("psql", [secure.url, "-Xc", users.map((user) => `create user ${user} password 'secret';`).join("")]);

const ASK = "select case when ssl then 'tls' else 'plain' end as way from pg_stat_ssl where pid = pg_backend_pid()";
const at = (user, host = "localhost") => secure.url.replace("tidegate@127.0.0.1", `${user}@${host}`);

async function connect(url, env = {}) {
  const pool = new pg.Pool(connectionsTo(url, { HOME: home, ...env }));
  return (await pool.query(ASK).finally(() => pool.end())).rows[0].way;
}

async function both(url, env = {}) {
  const psql = promisify(execFile)("psql", ["-XAtwc", ASK, url], {
    env: { PATH: process.env.PATH, HOME: home, ...env },
  });
  const ways = [psql.then(({ stdout }) => stdout.trim()), connect(url, env)];
  return Promise.all(ways.map((way) => way.catch(() => "refused")));
}

// By sslmode: none, disable, allow, prefer, require, verify-ca, verify-full.
test.each([
  ["has no TLS", `${plain.url}?sslrootcert=${right}`, "plain plain plain plain refused refused refused"],
  ["is under the root", `${at("tidegate")}?sslrootcert=${right}`, "tls plain plain tls tls tls tls"],
  ["has another name", `${at("tidegate", "127.0.0.1")}?sslrootcert=${right}`, "tls plain plain tls tls tls refused"],
  [
    "is under another root",
    `${at("tidegate")}?sslrootcert=${wrong}`,
    "plain plain plain plain refused refused refused",
  ],
  [
    "insists on TLS, under an unknown root",
    `${at("tls_only")}?connect_timeout=60`,
    "tls refused tls tls tls refused refused",
  ],
  ["forbids TLS", `${at("plain_only")}?sslrootcert=${right}`, "plain plain plain plain refused refused refused"],
])("a server that %s", async (_, base, expected) => {
  const ways = [];
  for (const mode of ["", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"])
    ways.push(await both(`${base}${mode && `&sslmode=${mode}`}`));
  expect(ways).toEqual(expected.split(" ").map((way) => [way, way]));
});

const client = `sslcert=${cert}&sslkey=${key}&sslpassword=word`;
test.each([
  ["CloudNativePG's, with no parameter", at("scram:secret").replace("postgres:", "postgresql:"), "tls"],
  [
    "RDS's, with its bundle",
    `${at("scram:secret")}?sslmode=verify-full&sslrootcert=${file("bundle.pem", (await createAuthority()).certificate + ca.certificate)}`,
    "tls",
  ],
  [
    "Cloud SQL's, with a client certificate",
    `${at("holder", "127.0.0.1")}?sslmode=verify-ca&sslrootcert=${right}&${client}`,
    "tls",
  ],
  ["one that lacks that certificate", `${at("holder")}?sslmode=require`, "refused"],
  ["JDBC's", `${at("tidegate")}?ssl=true`, "tls"],
  ["pg's own", `${at("tidegate")}?sslmode=no-verify`, "refused"],
  ["one with channel binding", `${at("scram:secret")}?sslmode=require&channel_binding=require`, "tls"],
  ["the same, asked for its password", `${at("clear:secret")}?sslmode=require&channel_binding=require`, "refused"],
  ["the same, asked for nothing", `${at("tidegate")}?sslmode=require&channel_binding=require`, "refused"],
])("a URL like %s", async (_, url, way) => {
  expect(await both(url)).toEqual([way, way]);
});

test("variables and ~/.postgresql stand in for parameters", async () => {
  expect(await both(at("tidegate"), { PGSSLMODE: "disable" })).toEqual(["plain", "plain"]);
  expect(await both(`${at("tidegate")}?sslmode=require`, { PGSSLMODE: "disable" })).toEqual(["tls", "tls"]);
  const HOME = join(home, "other");
  mkdirSync(join(HOME, ".postgresql"), { recursive: true });
  copyFileSync(wrong, join(HOME, ".postgresql/root.crt"));
  expect(await both(`${at("tidegate")}?sslmode=require`, { HOME })).toEqual(["refused", "refused"]);
  expect(await both(`${at("tidegate")}?sslmode=verify-ca`, { HOME, PGSSLROOTCERT: right })).toEqual(["tls", "tls"]);
});

test.each([
  [at("scram:wrong"), "password authentication failed"],
  [`${at("tidegate")}?sslmode=require&sslrootcert=/missing.crt`, "cannot read its sslrootcert"],
  [`${at("tidegate")}?sslmode=verify-ca`, "needs an sslrootcert"],
  [`${at("tidegate")}?sslmode=require&sslrootcert=system`, "needs sslmode=verify-full"],
  [`${at("tidegate")}?sslrootcert=system`, "certificate"],
  [`${at("tidegate")}?sslmode=constructor`, "must be one of"],
])("a refusal names its cause: %#", async (url, message) => {
  await expect(connect(url)).rejects.toThrow(message);
});

test("the roles' connections use TLS, and follow a root that is renewed in place", async () => {
  const root = file("renewed.crt", ca.certificate);
  const db = await openPostgres(`${at("tidegate")}?sslmode=verify-full&sslrootcert=${root}`, createLog({ write() {} }));
  copyFileSync(wrong, root);
  const two = () => db.connection().execute(() => sql.raw(ASK).execute(db));
  await expect(two()).rejects.toThrow("certificate");
  copyFileSync(right, root);
  expect((await two()).rows).toEqual([{ way: "tls" }]);
  await db.destroy();
});
