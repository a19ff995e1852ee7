// Containment on Linux: namespaces for users, mounts, processes and the network, which bubblewrap sets up without root.
import { writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { onTerminal } from "../child.ts";
import { statsOf, textOf } from "../paths.ts";
import { LOOPBACK } from "./network.ts";
import { type Launch, type Layout, type Platform, WITHOUT } from "./platform.ts";
import { seccompFilter } from "./seccomp.ts";
import type { Entry, View } from "./view.ts";

/** Not at the user's own home's path: toolchains would be mounted into it, on paths that the command can replace. */
const HOME = "/sandbox/home";
const SYSCTL = "/sandbox/sysctl";
const ADVICE =
  "It needs bubblewrap 0.5 or later, not setuid, and user namespaces. On Ubuntu 24.04, those need AppArmor's profile " +
  "bwrap-userns-restrict, from the package apparmor-profiles. Docker's default profile forbids them.";

function replaceSystemFiles(view: View): void {
  view.replace("/etc/resolv.conf", `nameserver ${LOOPBACK}\n`);
  view.replace("/etc/hosts", `${LOOPBACK} localhost ${hostname()}\n::1 localhost\n`);
  // Java and ssh take the home from here, and a directory service is out of reach.
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  const users = (textOf("/etc/passwd") ?? "").split("\n").map((line) => line.split(":"));
  const own = users.find((fields) => fields[2] === `${uid}`);
  const user = [own?.[0] ?? "sandbox", "x", uid, gid, "", HOME, own?.[6] ?? "/bin/sh"];
  view.replace(
    "/etc/passwd",
    [user, ...users.filter((fields) => fields !== own)].map((fields) => fields.join(":")).join("\n"),
  );
}

function launch(program: string, filter: Buffer, { view, folder, home, scratch, gate }: Layout): Launch {
  let count = 0;
  function stored(content: string | Buffer): string {
    const file = join(scratch, `${count++}`);
    writeFileSync(file, content);
    return file;
  }
  function mount({ path, access, text }: Entry): string[] {
    if (access === "write") return ["--bind", path, path];
    if (access === "read") return ["--ro-bind", text === undefined ? path : stored(text), path];
    return statsOf(path)?.isDirectory() ? ["--tmpfs", path, "--remount-ro", path] : ["--ro-bind", stored(""), path];
  }

  replaceSystemFiles(view);
  view.show(gate.trustFolder);
  const options = [
    ["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
    ["--cap-drop", "ALL", "--seccomp", "4", "--die-with-parent"],
    // A new session would lose the terminal's signals, so there the filter alone keeps the command from typing.
    onTerminal() ? [] : ["--new-session"],
    // Lets anyone in the new network listen on 53, 80 and 443. Only bubblewrap, while it sets up, has the right to say so.
    ["--bind", "/proc/sys/net/ipv4", SYSCTL, "--file", "5", `${SYSCTL}/ip_unprivileged_port_start`, "--tmpfs", SYSCTL],
    ["--tmpfs", "/tmp", "--tmpfs", "/var/tmp"],
    ...view.entries().map(mount),
    ...view.links().map(({ path, target }) => ["--symlink", target, path]),
    ["--bind", home, HOME, "--dev", "/dev", "--proc", "/proc"],
    // The kernel lets root change its settings without any capability.
    process.getuid?.() === 0 ? ["--ro-bind", "/proc/sys", "/proc/sys"] : [],
    ["--remount-ro", "/", "--chdir", folder],
  ];
  return {
    prefix: [program, "--args", "3", "--info-fd", "6"],
    files: [stored(`${options.flat().join("\0")}\0`), stored(filter), stored("0")],
    env: { HOME, TMPDIR: "/tmp" },
  };
}

export function bubblewrap(program: string | undefined): Platform {
  if (!program) {
    throw new Error(
      `Containing the command needs bubblewrap. Install it, as with "apt install bubblewrap" or "dnf install bubblewrap".\n${WITHOUT}`,
    );
  }
  const filter = seccompFilter(process.arch);
  if (!filter) throw new Error(`A command cannot be contained on ${process.arch}, only on x64 and arm64.\n${WITHOUT}`);
  return { ownNetwork: true, launch: (layout) => launch(program, filter, layout), advice: ADVICE };
}
