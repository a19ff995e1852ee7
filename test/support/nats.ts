import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort, Part } from "./rig/part.ts";

/** Debian's nats-server on a free port. After `stop`, `resume` brings it back on the same port. */
export async function startNats({ host = "127.0.0.1", flags = [] as string[], prefix = [] as string[] } = {}) {
  const port = await freePort(host);
  const part = new Part({
    id: "nats",
    command: [...prefix, "nats-server", "-a", host, "-p", `${port}`, ...flags],
    log: join(tmpdir(), `tidegate-nats-${randomUUID()}.log`),
    ready: (output) => output().includes("Server is ready"),
    spawn: { env: { PATH: `${process.env.PATH}:/usr/sbin` } },
  });
  await part.start().catch((cause) => {
    if (cause.code !== "ENOENT") throw cause;
    throw new Error("nats-server is not installed; run hack/install-system-packages.", { cause });
  });
  return {
    url: `nats://${host}:${port}`,
    part,
    resume: () => part.start(),
    stop: () => part.kill().then(() => rmSync(part.log, { force: true })),
  };
}
