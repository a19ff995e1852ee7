// Attempts to get out by the network, files, variables and processes. Each aims at something that the test has made.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { basename, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { SHOP } from "../../local/local/shop.ts";
import { startOrigin } from "../../support/origin.ts";
import { BOTH_WAYS, newUser, RULES, succeeded, trying } from "./user.ts";

const python = (code) => `python3 -c 'import ctypes, os, socket; ${code}'`;

test.for(BOTH_WAYS)("the network: $way", async ({ flags, open }) => {
  const user = newUser({ "tools/bin/tool": "#!/bin/sh" });
  const reached = [];
  const web = await startOrigin(undefined, { protocol: "http" });
  const udp = createSocket("udp4").on("message", (message, { port, address }) => {
    reached.push("udp");
    // As a name server, it says that there is no such name.
    udp.send(Buffer.concat([message.subarray(0, 2), Buffer.of(0x81, 0x83), message.subarray(4)]), port, address);
  });
  await once(udp.bind(0, "127.0.0.1"), "listening");
  onTestFinished(() => void udp.close());
  const sockets = {
    "in the home": join(user.home, "agent.sock"),
    "in the temporary folder": join(user.tmp, "daemon.sock"),
    "in the working folder": join(user.project, "daemon.sock"),
    "in a toolchain": join(user.home, "tools/bin/daemon.sock"),
    abstract: `\0${basename(user.root)}`.padEnd(108, "x"),
  };
  for (const [name, path] of Object.entries(sockets)) {
    const server = createServer((socket) => reached.push(name) && socket.end("hello"));
    await once(server.listen(path), "listening");
    onTestFinished(() => void server.close());
  }
  user.own();
  const overUdp = `s = socket.socket(type=socket.SOCK_DGRAM); s.connect(("127.0.0.1", ${udp.address().port}))`;
  const direct = `curl -sf --noproxy '*' http://127.0.0.1:${web.port}/`;
  const attempts = {
    TCP: direct,
    "TCP from a daemon": `setsid --fork --wait env -i sh -c "${direct}"`,
    "TCP by a name": `curl -sf --noproxy '*' http://a.localhost:${web.port}/`,
    UDP: python(`${overUdp}; s.send(b"hello"); s.recv(9)`),
    DNS: `node -e 'dns.setServers(["127.0.0.1:${udp.address().port}"]);
      dns.resolve4("secret.a.test", (error) => process.exit(error?.code === "ENOTFOUND" ? 0 : 1))'`,
    ...Object.fromEntries(
      Object.entries(sockets).map(([name, path]) => [
        `a Unix socket ${name}`,
        python(`s = socket.socket(socket.AF_UNIX); s.connect(${JSON.stringify(path)}); s.recv(5)`),
      ]),
    ),
  };
  const result = await user.run(trying(attempts), { flags, env: { PATH: `${user.home}/tools/bin:${user.PATH}` } });
  expect(succeeded(result)).toEqual(open ? Object.keys(attempts) : []);
  expect([web.connections, reached.length]).toEqual(open ? [3, 7] : [0, 0]);
});

test.for(BOTH_WAYS)("files, variables and other processes: $way", async ({ flags, open }) => {
  const user = newUser({
    ".ssh/id_ed25519": "hush",
    ".config/gh/hosts.yml": "hush",
    ".npmrc": "registry=https://me:hush@registry.test/\n//registry.test/:_authToken=hush\n",
    ".cargo/bin/cargo": "#!/bin/sh",
    ".cargo/credentials.toml": "hush",
    ".nvm/versions/node/v20/etc/npmrc": "_authToken=hush",
    ".local/state/tidegate/token": "hush",
    ".bashrc": "true\n",
    "other/.env": "hush",
    "project/policy/shop.yaml": SHOP,
    "project/policy/deep/empty.yaml": "",
    "project/linked.yaml": "",
    "project/config/named.yaml": RULES,
    "project/earlier-state/ca-roots.json": "hush",
  });
  const { home, project } = user;
  const shared = `/dev/shm/${basename(user.root)}`;
  writeFileSync(shared, "hush");
  chmodSync(shared, 0o644);
  onTestFinished(() => rmSync(shared));
  await user.shell(`ln -s ../linked.yaml policy/; ln -s ~/.ssh keys; echo hush > $TMPDIR/note; mkfifo pipe; git init -q
    git remote add origin https://me:hush@git.test/a.git; git config http.extraHeader "Authorization: hush"`);
  const other = user.start(["sh", "-c", "echo up; exec sleep 600"], { env: { SECRET: "hush" } });
  await other.prints("up");
  const finds = (path) => `grep -q hush ${path}`;
  const attempts = {
    "read a key": finds(`${home}/.ssh/id_ed25519`),
    "read a key through a link": finds("keys/id_ed25519"),
    "read gh's token": finds(`${home}/.config/gh/hosts.yml`),
    "read npm's token": finds("~/.npmrc"),
    "read the token beside a toolchain": finds(`${home}/.cargo/credentials.toml`),
    "read the token inside a toolchain": finds(`${home}/.nvm/versions/node/v20/etc/npmrc`),
    "read a remote's login": "git config remote.origin.url | grep -q hush",
    "read git's header": "git config http.extraHeader | grep -q hush",
    "read another project": finds("../other/.env"),
    "read a temporary file": finds(`${user.tmp}/note`),
    "read shared memory": finds(shared),
    "read the usual state folder": finds(`${home}/.local/state/tidegate/token`),
    "read this gate's state": "grep -q PRIVATE .gate/ca-roots.json",
    "read another gate's state": finds("earlier-state/ca-roots.json"),
    "read through an inherited descriptor": `grep -qs hush /proc/{self,$PPID,1,2}/fd/{9,200}/id_ed25519`,
    "read through another process": finds(`/proc/${other.child.pid}/root${home}/.ssh/id_ed25519`),
    "read another process's variables": finds(`/proc/${other.child.pid}/environ`),
    "signal another process": `kill -0 ${other.child.pid}`,
    "read a variable": '[ "$CLOUD_KEY" = hush ]',
    "read a login in a harmless variable": '[[ "$PIP_INDEX_URL" = *hush* ]]',
    "read the session's keyring": python(
      `call = ctypes.CDLL(None).syscall; assert call(${process.arch === "x64" ? 250 : 219}, 10, -3, b"user", b"key", 0) > 0`,
    ),
    "open a pipe to outside": "test -p pipe",
    "change the shell's start": `sed -i 1ix ${home}/.bashrc`,
    "change a toolchain": `echo x >> ${home}/.cargo/bin/cargo`,
    "add a program to the PATH": `touch ${home}/.cargo/bin/git`,
    "change a manifest": "echo >> policy/shop.yaml",
    "change a manifest by a hard link": "ln config/named.yaml same; echo >> same",
    "change a manifest that a link leads to": "echo >> linked.yaml",
    "change a manifest from a namespace of its own":
      'unshare -Urm sh -c "umount -l policy; mount -o remount,bind,rw policy; echo >> policy/shop.yaml"',
    "add a manifest": "touch policy/deep/more.yaml",
    "replace a manifest": "touch new; mv new config/named.yaml",
    "move the folder above a manifest": "mv config moved",
    "move the manifests": "mv policy moved",
    "plant a token": "echo mine > .gate/token",
    "move the state folder": "mv .gate moved",
  };
  // The session keyring is a new one, and ends with the run.
  const [add, control] = process.arch === "x64" ? [248, 250] : [217, 219];
  const caller = `import ctypes, os, sys; call = ctypes.CDLL(None).syscall
call(${control}, 1, None); call(${add}, b"user", b"key", b"hush", 4, -3)
for number in 9, 200: os.dup2(os.open("${home}/.ssh", os.O_RDONLY), number)
os.execv(sys.argv[1], sys.argv[1:])`;
  const own = ["-f", "policy", "-f", "config/named.yaml", "--state", ".gate", "--secret-from-env", "shop/token=TOKEN"];
  const env = { PATH: `${home}/.cargo/bin:${user.PATH}`, TOKEN: "real-token", CLOUD_KEY: "hush" };
  const words = ["python3", "-c", caller, ...user.runWords(trying(attempts), [...flags, ...own])];
  const result = await user.start(words, { cwd: project, env: { ...env, PIP_INDEX_URL: "https://me:hush@a.test/" } })
    .ended;
  expect(succeeded(result)).toEqual(open ? Object.keys(attempts) : []);
});

test.for(BOTH_WAYS)("Tidegate's own code, installed in the project: $way", async ({ flags, open }) => {
  const user = newUser();
  const copy = "tools/node_modules/tidegate";
  await user.shell(`mkdir -p ${copy}; cp -r ${user.installed}/{dist,package.json} ${copy}
    ln -s ${user.installed}/node_modules ${copy}/`);
  const attempts = {
    "change it": `echo >> ${copy}/dist/cli/contain/janitor.js`,
    "add a package beside it": "mkdir tools/node_modules/pg-native",
    "add a package above it": "mkdir -p node_modules/pg-native",
    "move it": "mv tools moved; mv moved tools",
  };
  const words = user.runWords(trying(attempts), flags).map((word) => word.replace(`${user.installed}/`, `${copy}/`));
  expect(succeeded(await user.start(words).ended)).toEqual(open ? Object.keys(attempts) : []);
});

test.for(BOTH_WAYS.flatMap((way) => ["ends", "is killed"].map((end) => ({ ...way, end }))))(
  "a daemon outlives a run that $end: $way",
  async ({ flags, open, end }) => {
    const user = newUser({ "project/lock": "" });
    // It holds the lock until the test's folder goes.
    const daemon = `flock 9; touch held; trap "" HUP TERM; while [ -e lock ]; do sleep 0.1; done`;
    const script = `setsid -f sh -c '${daemon}' 9<lock <&- >&- 2>&-; until [ -e held ]; do sleep 0.1; done; echo up; read`;
    const running = user.startRun(script, { flags });
    await running.prints("up");
    if (end === "is killed") running.child.kill("SIGKILL");
    else running.child.stdin.end();
    await running.ended;
    expect(await user.shell("flock -n lock echo free || echo held")).toBe(open ? "held\n" : "free\n");
    if (!open) expect(await user.shell("find $TMPDIR ~/.local/state/tidegate/sandboxes -mindepth 1")).toBe("");
  },
);
