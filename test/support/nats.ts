import { spawn } from "node:child_process";
import { once } from "node:events";

/** Debian's nats-server on a free port. After `stop`, `resume` brings it back on the same port. */
export async function startNats({ host = "127.0.0.1", flags = [] as string[] } = {}) {
  let port = "-1";
  let stop = async () => {};
  async function resume() {
    const server = spawn("nats-server", ["-a", host, "-p", port, ...flags], {
      env: { PATH: `${process.env.PATH}:/usr/sbin` },
      stdio: ["ignore", "ignore", "pipe"],
    });
    const exited = once(server, "exit");
    stop = async () => {
      server.kill("SIGKILL");
      await exited;
    };
    let output = "";
    port = await new Promise((resolve, reject) => {
      server.stderr.on("data", (chunk) => {
        output += chunk;
        const listening = /client connections on \S+:(\d+).*Server is ready/s.exec(output);
        if (listening) resolve(listening[1]);
      });
      exited.then(
        () => reject(new Error(`nats-server did not start:\n${output}`)),
        (cause) => reject(new Error("nats-server is not installed; run hack/install-system-packages.", { cause })),
      );
    });
  }

  await resume();
  return { url: `nats://${host}:${port}`, resume, stop: () => stop() };
}
