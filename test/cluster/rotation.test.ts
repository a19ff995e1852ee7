import { expect, onTestFinished, test } from "vitest";
import { apiAs, publicCa, tokenOf } from "./support/api.ts";
import { get, kubectl, run, waitReady } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { ada, repeat, SANDBOX, startPod } from "./support/sandbox.ts";

const origin = await useOrigin();
const ORDER = "https://api.shop.test/v1/orders/1";
// Reading the whole bundle would be most of each curl's work.
const READ = `curl -sS --cacert /etc/tidegate/ca.crt -o /dev/null -w '%{http_code}\\n' ${ORDER}`;

async function ca(...words: string[]) {
  return JSON.parse(await run("node", ["dist/cli/main.js", "ca", ...words, "--cluster", "--json"])).items;
}
const roots = (pem: string) => pem.match(/BEGIN CERTIFICATE/g).length;
const issuerFor = async (sandbox) => /issuer: .*CN=(.*)/.exec((await sandbox.curl(ORDER, "-v")).output)?.[1].trim();
const nameOf = ({ subject }) => subject.split("CN=")[1];

async function renewExamples() {
  await kubectl("apply -f examples/cluster");
  await waitReady("pods -A --field-selector metadata.name=agent");
}

test("a rotation under traffic fails no request, parked ones included, and the old root leaves with its last sandbox", async () => {
  onTestFinished(renewExamples);
  const oldCa = await publicCa();
  // Like a client that reads its roots once.
  await ada.exec("cp", "/etc/tidegate/ca.crt", "/tmp/old.crt");
  const api = await apiAs(await tokenOf("team-a"), oldCa);
  const refund = ada.curl(`${ORDER}/refund`, "--json", '{"rotation":1}');
  const { id } = await api.pending("team-a");
  const stops = [await repeat(ada, `${READ} --cacert /tmp/old.crt`), await repeat(ada, `${READ} --noproxy '*'`)];

  const [current, old] = await ca("rotate");
  expect([current.sandboxes, old.sandboxes > 0]).toEqual([0, true]);
  await expect.poll(async () => roots(await publicCa())).toBe(2);
  const informed = await apiAs(await tokenOf("team-a"));
  const young = await startPod({ name: "young", labels: SANDBOX });
  expect((await get("-n team-a pod young")).metadata.labels["tidegate.dev/ca"]).toBe(`${current.generation}`);
  expect([await issuerFor(young), await issuerFor(ada)]).toEqual([nameOf(current), nameOf(old)]);
  stops.push(await repeat(young, READ));

  await api.decide("team-a", id, "APPROVED");
  expect((await refund).status).toBe(200);
  expect(origin.requests.filter(({ method }) => method === "POST")).toHaveLength(1);
  const statuses = [await stops[0](), await stops[1]()];

  expect(await ca("status")).toHaveLength(2);
  await kubectl(`delete pods -A -l tidegate.dev/ca=${old.generation}`);
  await expect.poll(async () => roots(await publicCa())).toBe(1);
  statuses.push(await stops[2]());
  expect(statuses.map((seen) => [...new Set(seen)])).toEqual([["200"], ["200"], ["200"]]);
  // A caller of the API that read the roots while both were published goes on.
  expect((await informed.call("/team-a/approvals")).status).toBe(200);

  const [last, ...others] = await ca("rotate", "--revoke");
  expect(others).toEqual([]);
  await expect.poll(async () => (await young.curl(ORDER, "-k", "-v")).output).toContain(nameOf(last));
  await expect
    .poll(() => informed.call("/team-a/approvals").catch(({ cause }) => cause.message))
    .toContain("certificate");
});
