import { webcrypto, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { checkServerIdentity, connect, TLSSocket } from "node:tls";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createLog } from "../../../lib/log.ts";
import { createAuthority, DAY_MS, issueLeaf, loadAuthority } from "../../../lib/pki/authority.ts";
import { Leaves } from "../../../lib/pki/leaves.ts";
import { watchExpiry } from "../../../lib/pki/upkeep.ts";

const pem = await createAuthority();
const authority = await loadAuthority(pem);
const inDays = (days) => new Date(Date.now() + days * DAY_MS);

/** What a client that trusts the CA sees of a context. */
async function handshake(secureContext, host) {
  const server = createServer((socket) =>
    new TLSSocket(socket, { isServer: true, secureContext }).on("error", () => {}),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const client = connect({
    host: "127.0.0.1",
    port: server.address().port,
    ca: authority.certificate,
    checkServerIdentity: (_, certificate) => (host.includes(":") ? undefined : checkServerIdentity(host, certificate)),
  });
  onTestFinished(() => {
    client.destroy();
    server.close();
  });
  await once(client, "secureConnect");
  return client.getPeerX509Certificate();
}

describe("the authority", () => {
  test("is a P-256 CA for five years, with a name of its own", async () => {
    const certificate = new X509Certificate((await createAuthority(new Date("2030-03-04T05:06:07Z"))).certificate);
    expect(certificate.ca).toBe(true);
    expect(certificate.publicKey.asymmetricKeyDetails.namedCurve).toBe("prime256v1");
    expect(new Date(certificate.validTo)).toEqual(new Date("2035-03-04T05:06:07Z"));
    expect(certificate.subject).not.toBe(new X509Certificate(pem.certificate).subject);
  });

  test.each([
    ["an empty certificate", async () => ({ ...pem, certificate: "" }), "certificate is missing, cut short"],
    ["half a certificate", async () => ({ ...pem, certificate: pem.certificate.slice(0, 300) }), "cut short"],
    ["half a key", async () => ({ ...pem, key: pem.key.slice(0, 100) }), "key is missing, cut short"],
    ["another CA's key", async () => ({ ...pem, key: (await createAuthority()).key }), "does not belong"],
    ["an expired CA", () => createAuthority(inDays(-6 * 365)), "expired at"],
    ["a CA of the future", () => createAuthority(inDays(3)), "not valid until"],
    [
      "a leaf",
      () => issueLeaf(authority, ["a.test"]).then(({ cert, key }) => ({ certificate: cert, key })),
      "not a CA's",
    ],
  ])("refuses %s", async (_, make, message) => {
    await expect(loadAuthority(await make())).rejects.toThrow(message);
  });

  test.each([
    [91, []],
    [89, ["ca_expiring"]],
  ])("with %i days left logs %j", (days, events) => {
    const lines = [];
    watchExpiry(
      { notBefore: inDays(-1000), notAfter: inDays(days) },
      createLog({ write: (line) => lines.push(JSON.parse(line).event) }),
    )();
    expect(lines).toEqual(events);
  });
});

describe("a leaf", () => {
  test.each(["api.shop.test", "under_score.test", `${"a".repeat(63)}.${"b".repeat(63)}.test`])(
    "is accepted for %s",
    async (host) => {
      const certificate = await handshake(await new Leaves(authority).contextFor(host), host);
      expect(certificate.subjectAltName).toBe(`DNS:${host}`);
    },
  );

  test.each(["127.0.0.1", "::1", "2001:db8::", "2001:db8::1:0:0:1", "::ffff:c000:201", "::ffff:192.0.2.1"])(
    "has an iPAddress name for %s",
    async (host) => {
      const certificate = await handshake(await new Leaves(authority).contextFor(host), host);
      expect(certificate.checkIP(host)).toBe(host);
    },
  );

  test("is backdated, and never outlasts its CA", async () => {
    const now = new Date(authority.notAfter.getTime() - DAY_MS);
    const certificate = new X509Certificate((await issueLeaf(authority, ["a.test"], now)).cert);
    expect(new Date(certificate.validFrom)).toEqual(new Date(now.getTime() - DAY_MS));
    expect(new Date(certificate.validTo)).toEqual(authority.notAfter);
  });

  test("has a new serial each time", async () => {
    const leaves = await Promise.all([issueLeaf(authority, ["a.test"]), issueLeaf(authority, ["a.test"])]);
    expect(new Set(leaves.map(({ cert }) => new X509Certificate(cert).serialNumber)).size).toBe(2);
  });

  test.each([
    [0x80, `02110080${"11".repeat(15)}`],
    [0x00, `020f${"11".repeat(15)}`],
  ])("has a positive, minimal serial when the first random byte is %i", async (first, der) => {
    const random = vi
      .spyOn(webcrypto, "getRandomValues")
      .mockImplementation((bytes) => bytes.fill(0x11).fill(first, 0, 1));
    onTestFinished(() => random.mockRestore());
    const { cert } = await issueLeaf(authority, ["a.test"]);
    const version = "a003020102";
    expect(new X509Certificate(cert).raw.toString("hex")).toContain(`${version}${der}30`);
  });
});

describe("the cache", () => {
  test("mints once for callers who arrive together or later", async () => {
    const leaves = new Leaves(authority);
    const contexts = await Promise.all([leaves.contextFor("a.test"), leaves.contextFor("a.test")]);
    expect(new Set([...contexts, await leaves.contextFor("a.test")]).size).toBe(1);
    expect(await leaves.contextFor("b.test")).not.toBe(contexts[0]);
  });

  test.each([29, 31])("serves a valid leaf %i days after the first", async (days) => {
    let now = inDays(-days);
    const leaves = new Leaves(authority, { now: () => now });
    await leaves.contextFor("a.test");
    now = new Date();
    const certificate = await handshake(await leaves.contextFor("a.test"), "a.test");
    expect(new Date(certificate.validTo) > inDays(29)).toBe(true);
  });

  test("says that the CA has expired, and does not keep the failure", async () => {
    let now = inDays(6 * 365);
    const leaves = new Leaves(authority, { now: () => now });
    await expect(leaves.contextFor("a.test")).rejects.toThrow("expired at");
    now = new Date();
    expect((await handshake(await leaves.contextFor("a.test"), "a.test")).checkHost("a.test")).toBe("a.test");
  });
});
