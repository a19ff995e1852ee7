// Against a stand-in for the engine's API.
import { createServer } from "node:http";
import Docker from "dockerode";
import { expect, onTestFinished, test } from "vitest";
import { Containers } from "../../../dataplane/docker/containers.ts";
import { createLog } from "../../../lib/log.ts";
import { SandboxIndex } from "../../../lib/sandbox/sandbox-index.ts";
import { serve } from "../../support/origin.ts";

const SAFE = { CapDrop: ["ALL"], CapAdd: ["NET_ADMIN", "SETUID"] };
const LABELLED = { "tidegate.dev/sandbox": "true" };

function container(Id, HostConfig, Labels = {}, Networks = {}) {
  const State = { Running: true, StartedAt: "2030-01-01" };
  const names = { Id, Name: `/${Id}`, Names: [`/${Id}`] };
  return { ...names, Labels, Config: { Labels }, State, HostConfig, NetworkSettings: { Networks } };
}
const on = (network, IPAddress) => ({ [network]: { IPAddress, EndpointID: IPAddress } });
const neighbour = (config, labels = LABELLED) => container("new", config, labels, on("shared", "10.0.0.3"));
const joining = (config, owner = "ada", id = "new") => container(id, { ...config, NetworkMode: `container:${owner}` });

test.each([
  ["a sandbox with Docker's defaults", [neighbour({ CapDrop: null })], "new has NET_RAW"],
  ["one that adds it back", [neighbour({ CapDrop: ["ALL"], CapAdd: ["cap_net_raw"] })], "new has NET_RAW"],
  ["a privileged one", [neighbour({ ...SAFE, Privileged: true })], "new is privileged"],
  ["an agent that joins with the defaults", [joining({})], "new has NET_RAW"],
  ["one that joins with NET_ADMIN", [joining(SAFE)], "new has NET_ADMIN"],
  [
    "one that joins a joiner",
    [joining({ CapDrop: ["ALL"] }, "ada", "middle"), joining({}, "middle")],
    "new has NET_RAW",
  ],
  ["a sandbox without NET_RAW", [neighbour({ CapDrop: ["NET_RAW"] })], undefined],
  ["an agent that joins with nothing", [joining({ CapDrop: ["all"] })], undefined],
  ["a container that is no sandbox", [neighbour({}, {})], undefined],
])("beside %s, an address counts only if nobody can forge it", async (_, added, fault) => {
  const usual = [
    container("ada", SAFE, LABELLED, on("shared", "10.0.0.2")),
    container("bo", SAFE, LABELLED, on("apart", "10.0.1.2")),
  ];
  let running = usual;
  const { port } = await serve(
    createServer(({ url }, response) => {
      const [, kind, id] = url.split(/[/?]/);
      if (kind === "events") return response.flushHeaders();
      const answer = kind === "images" ? {} : id === "json" ? running : running.find(({ Id }) => Id === id);
      response.setHeader("Content-Type", "application/json").end(JSON.stringify(answer));
    }),
  );
  const [sandboxes, stopped, lines] = [new SandboxIndex(), new AbortController(), []];
  onTestFinished(() => stopped.abort());
  const containers = new Containers({
    docker: new Docker({ host: "127.0.0.1", port, protocol: "http" }),
    log: createLog({ write: (line) => lines.push(JSON.parse(line)) }),
    ...{ sandboxes, signal: stopped.signal, namespace: "default", isNamespace: () => true, generationAt: () => 1 },
  });
  async function servedWith(more) {
    running = [...usual, ...more];
    await containers.refresh();
    return ["10.0.0.2", "10.0.1.2"].map((address) => sandboxes.identify(address).sandbox?.id);
  }
  await containers.start();
  expect(await servedWith(added)).toEqual([fault ? undefined : "ada", "bo"]);
  expect(containers.faultAt("10.0.0.2")).toEqual(fault && expect.stringContaining(fault));
  await containers.refresh();
  expect(lines.filter(({ container }) => container === "ada")).toHaveLength(fault ? 1 : 0);
  expect(await servedWith([])).toEqual(["ada", "bo"]);
});
