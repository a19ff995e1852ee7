import { expect, test } from "vitest";
import type { NewWorld } from "./suite.ts";
import type { World } from "./world.ts";

export async function listen(w: World, path = "team-a/events") {
  const response = await fetch(`${w.url}/v1/namespaces/${path}`, { headers: { authorization: "Bearer ada" } });
  expect(response.headers.get("content-type")).toBe("text/event-stream");
  let text = "";
  const sink = new WritableStream({
    write(chunk) {
      text += chunk;
    },
  });
  return {
    ended: response.body
      .pipeThrough(new TextDecoderStream())
      .pipeTo(sink)
      .catch(() => {}),
    text: () => text,
    events: () =>
      [...text.matchAll(/^event: approval\ndata: (.*)\n\n/gm)]
        .map(([, data]) => JSON.parse(data))
        .map(({ id, state }) => [id, state]),
  };
}

export function eventTests(newWorld: NewWorld) {
  test.each([false, true])(
    "a stream gives what is pending, then each change once (wake-ups lost: %s)",
    async (deaf) => {
      const w = await newWorld({ deaf });
      await w.reject((await w.park({ fingerprint: "history" })).id);
      const { id } = await w.park();
      const { events } = await listen(w);
      await expect.poll(events).toEqual([[id, "pending"]]);
      await w.grant(id);
      const { approval } = await w.ask({ fingerprint: "covered" }, 1).answer;
      const last = await w.park({ user: "lin" });
      await expect.poll(events).toEqual([
        [id, "pending"],
        [id, "approved"],
        [approval, "approved"],
        [last.id, "pending"],
      ]);
    },
  );

  test("a stream holds only its own namespace, and its own user if it names one", async () => {
    const w = await newWorld();
    const [others, lins] = [await listen(w, "team-b/events"), await listen(w, "team-a/events?user=lin")];
    await w.park();
    const theirs = await w.park({ namespace: "team-b", namespaceUid: w.tenants[1].uid, user: "lin" });
    const hers = await w.park({ user: "lin" });
    await expect.poll(others.events).toEqual([[theirs.id, "pending"]]);
    await expect.poll(lins.events).toEqual([[hers.id, "pending"]]);
  });

  test("an open stream does not hold up closing", async () => {
    const w = await newWorld();
    const { ended, text } = await listen(w);
    await expect.poll(text).toBe(": connected\n\n");
    await w.server.close();
    await ended;
    expect(w.logged).toEqual([]);
  });
}
