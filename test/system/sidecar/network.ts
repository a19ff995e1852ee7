// Two network namespaces on one wire, in a user namespace of their own: nothing here can touch the machine's network.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { onTestFinished } from "vitest";
import { BINARY } from "../../support/cli.ts";

export const OUTSIDE = { v4: "192.0.2.1", v6: "2001:db8::1" };
export const GATE = { v4: "192.0.2.5", v6: "2001:db8::5" };
export const INSIDE = { v4: "192.0.2.2", v6: "2001:db8::2" };
export const GATES = ["--gate", `${GATE.v4}:8080`, "--gate", `[${GATE.v6}]:8080`];

const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin` };

function kept(child) {
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

async function namespace(...maker: string[]) {
  const holder = kept(
    spawn(maker[0], [...maker.slice(1), "sh", "-c", "ip link set lo up && echo && exec cat"], { env }),
  );
  const failed = once(holder.stderr, "data").then(([text]) => Promise.reject(new Error(`${text}`)));
  await Promise.race([once(holder.stdout, "data"), failed]);
  const enter = ["-t", `${holder.pid}`, "-U", "-n", "--preserve-credentials"];
  const start = (args, stdio = "pipe") => kept(spawn("nsenter", [...enter, ...args], { env, stdio }));
  const run = (...args) =>
    new Promise((resolve) => {
      execFile("nsenter", [...enter, ...args], { env }, (error, stdout, stderr) =>
        resolve({ status: error?.code ?? 0, stdout, stderr }),
      );
    });
  return {
    pid: holder.pid,
    enter,
    start,
    run,
    tidegate: (...args) => run(process.execPath, BINARY, ...args),
    async sh(script) {
      const { status, stdout, stderr } = await run("sh", "-ec", script);
      if (status !== 0) throw new Error(stderr);
      return stdout;
    },
    /** Sockets that are bound in the namespace, and served by the test. Each place is [protocol, address, port]. */
    async bind(...places) {
      const script = `for (const [index, [protocol, host, port]] of ${JSON.stringify(places)}.entries()) {
        const socket = protocol === "tcp" ? net.createServer().listen(port, host) : dgram.createSocket(protocol).bind(port, host);
        socket.on("listening", () => process.send(index, socket));
      }
      process.on("message", () => {})`;
      const child = start([process.execPath, "-e", script], ["ignore", "inherit", "inherit", "ipc"]);
      const sockets = new Map();
      child.on("message", (index, socket) => sockets.set(index, socket).size === places.length && child.kill());
      await once(child, "exit");
      onTestFinished(() => sockets.forEach((socket) => void socket.close()));
      return places.map((_, index) => sockets.get(index));
    },
  };
}

export async function startNetwork(families = ["v4", "v6"]) {
  const outside = await namespace("unshare", "-U", "-r", "-n");
  const inside = await namespace("nsenter", ...outside.enter, "unshare", "-n");
  const add = (addresses, family) =>
    `ip address add ${addresses[family]}${family === "v4" ? "/24" : "/64 nodad"} dev wire`;
  const own = ["v4", "v6"].flatMap((family) => [add(OUTSIDE, family), add(GATE, family)]);
  const wire = `ip link add wire type veth peer name wire netns ${inside.pid}`;
  await outside.sh([wire, "ip link set wire up", ...own].join("\n"));
  const routed = families.flatMap((family) => [add(INSIDE, family), `ip route add default via ${OUTSIDE[family]}`]);
  await inside.sh(["ip link set wire up", ...routed].join("\n"));
  return { outside, inside };
}

/** Makes a gate of the test's process answer at GATE. */
export async function exposeGate(outside, gate) {
  for (const server of await outside.bind(["tcp", GATE.v4, 8080], ["tcp", GATE.v6, 8080])) {
    server.allowHalfOpen = true;
    server.on("connection", (client) => {
      const plane = connect({ host: "127.0.0.1", port: gate.port, allowHalfOpen: true });
      client
        .on("error", () => plane.destroy())
        .pipe(plane.on("error", () => client.destroy()))
        .pipe(client);
    });
  }
}
