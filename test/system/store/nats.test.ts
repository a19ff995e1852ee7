import { expect, onTestFinished, test } from "vitest";
import { natsBus } from "../../../lib/bus/nats-bus.ts";
import { createLog } from "../../../lib/log.ts";
import { startNats } from "../../support/nats.ts";
import { startRelay } from "../../support/rig/relay.ts";

async function join(url: string) {
  const events: string[] = [];
  const heard: string[] = [];
  const bus = await natsBus(url, createLog({ write: (line) => void events.push(JSON.parse(line).event) }));
  onTestFinished(bus.close);
  return { bus, events, heard, unsubscribe: bus.subscribe("topic", (id) => heard.push(id)) };
}

test("a message reaches each listener of its topic once", async () => {
  const nats = await startNats();
  onTestFinished(nats.stop);
  const [a, b, gone] = [await join(nats.url), await join(nats.url), await join(nats.url)];
  gone.unsubscribe();
  a.bus.publish("other", "0");
  a.bus.publish("topic", "1");
  await expect.poll(() => b.heard).toEqual(["1"]);
  b.bus.publish("topic", "2");
  await expect.poll(() => a.heard).toEqual(["1", "2"]);
  expect(gone.heard).toEqual([]);
});

test("a bus starts while NATS is down, and comes back after each outage", async () => {
  const nats = await startNats();
  onTestFinished(nats.stop);
  await nats.stop();
  const [a, b] = [await join(nats.url), await join(nats.url)];
  for (const round of ["1", "2"]) {
    await expect.poll(() => [a.events.at(-1), b.events.at(-1)]).toEqual(["bus_disconnected", "bus_disconnected"]);
    a.bus.publish("topic", "lost");
    await nats.resume();
    await expect.poll(() => [a.events.at(-1), b.events.at(-1)]).toEqual(["bus_connected", "bus_connected"]);
    a.bus.publish("topic", round);
    await expect.poll(() => b.heard.at(-1)).toBe(round);
    await nats.stop();
  }
  expect(a.heard).toEqual(["lost", "1", "lost", "2"]);
  expect(b.heard).toEqual(["1", "2"]);
});

test("a bus gives up a connection that has gone silent, and leaves no socket open while it tries again", async () => {
  const nats = await startNats();
  const relay = await startRelay(nats.url);
  onTestFinished(() => nats.stop().then(relay.close));
  const [a, b] = [await join(relay.url), await join(nats.url)];
  relay.blackHole();
  await expect.poll(() => a.events.at(-1)).toBe("bus_disconnected");
  for (const open of [0, 1]) await expect.poll(relay.clients).toBe(open);
  relay.heal();
  await expect.poll(() => a.events.at(-1)).toBe("bus_connected");
  a.bus.publish("topic", "1");
  await expect.poll(() => b.heard).toEqual(["1"]);
  expect(relay.clients()).toBe(1);
});

test.each([
  [["--user", "gate", "--pass", "p@ss"], "gate:p%40ss@"],
  [["--auth", "s3cret"], "s3cret@"],
])("credentials come from the URL (%j)", async (flags, userinfo) => {
  const nats = await startNats({ flags });
  onTestFinished(nats.stop);
  expect((await join(nats.url.replace("//", `//${userinfo}`))).events).toEqual(["bus_connected"]);
  expect((await join(nats.url)).events).toEqual(["bus_disconnected"]);
});

test("tls:// does not fall back to plain text, and other schemes are refused", async () => {
  const nats = await startNats();
  onTestFinished(nats.stop);
  expect((await join(nats.url.replace("nats:", "tls:"))).events).toEqual(["bus_disconnected"]);
  await expect(join(nats.url.replace("nats://", ""))).rejects.toThrow("must look like nats://HOST:4222");
});
