// A contained command's terminal, signals and exit status.
import { expect, test } from "vitest";
import { terminal } from "../../support/terminal.ts";
import { BOTH_WAYS, newUser, RULES } from "./user.ts";

test.for(BOTH_WAYS)("typing into the outer terminal: $way", async ({ flags, open }) => {
  // The kernel reads only the low half of a request, so a filter must not be misled by the high one.
  const user = newUser({
    "project/type.py": `import ctypes
libc = ctypes.CDLL(None, use_errno=True)
for request, key in (0x5412, b"a"), (0x100005412, b"b"):
    if libc.ioctl(0, ctypes.c_ulong(request), key): print("errno", ctypes.get_errno())`,
  });
  const run = user.typed(user.runWords(["python3", "type.py"], flags));
  const { shows, type, screen } = terminal(`${run}; echo over; read line; echo "[$line]"`, {}, user.project);
  await shows(/over/);
  type("rest", "Enter");
  await shows(/rest\]/);
  // A kernel may have TIOCSTI turned off for everyone, and then answers EIO where the sandbox answers EPERM.
  expect(screen()).toMatch(open ? /\[abrest\]|errno 5\nerrno 5/ : /errno 1\nerrno 1\n.*\[rest\]/s);
});

test("a full-screen program gets keys and its new size, then Ctrl-C once, and its status is run's", async () => {
  const script = `const { stdin, stdout } = process;
    let interrupts = 0;
    stdout.on("resize", () => console.log("columns", stdout.columns));
    process.on("SIGINT", () => console.log("interrupt", ++interrupts));
    stdin.setRawMode(true).on("data", (key) => {
      if (!stdin.isRaw) process.exit(40 + interrupts);
      stdin.setRawMode(false);
      console.log("key", key[0]);
    });
    child_process.execSync("stty columns 77 < /dev/tty");`;
  const user = newUser();
  const { shows, type } = terminal(user.typed(user.runWords(["node", "-e", script])), {}, user.project);
  await shows(/columns 77/);
  type("C-c");
  await shows(/key 3/);
  type("C-c");
  await shows(/interrupt 1/);
  type("Enter");
  await shows(/status 41/);
});

test("Ctrl-Z gives the shell back, fg goes on, and Ctrl-C ends the command", async () => {
  const user = newUser();
  const line = user.typed(user.runWords('echo "is up"; read line; echo "[$line]"; cat'));
  const { shows, type } = terminal('PS1="ready> " bash --norc -i', { LINE: line }, user.project);
  await shows(/ready>/);
  type('eval "$LINE"', "Enter");
  await shows(/is up/);
  type("C-z");
  await shows(/Stopped.*ready>/s);
  type("echo going $((1 + 1)); fg", "Enter");
  await shows(/going 2/);
  type("more", "Enter");
  await shows(/\[more\]/);
  type("C-c");
  await shows(/\[more\].*ready>/s);
  type("echo ended $?", "Enter");
  await shows(/ended 130/);
});

test("a full-screen program that run ends leaves the user's screen, and the reason on it", async () => {
  const user = newUser({ "project/rules.yaml": RULES });
  const run = user.typed(user.runWords("printf '\\e[?1049h\\e[?1000hdrawn'; read", ["-f", "rules.yaml"]));
  const { shows, screen } = terminal(`echo earlier; ${run}`, {}, user.project);
  await shows(/drawn/);
  await user.shell("cp rules.yaml new; mv new rules.yaml");
  await shows(/earlier.*was ended, since \S+rules.yaml changed.*status 1/s);
  expect(screen()).not.toContain("drawn");
});

test.for([
  [["sh", "-c", "exit 7"], 7],
  [["sh", "-c", "kill -9 $$"], 137],
  [["no-such-program"], 127],
])("%j exits with %i", async ([command, status]) => {
  expect((await newUser().run(command)).status).toBe(status);
});

test("standard input and a signal reach the command", async () => {
  const running = newUser().startRun('trap "exit 9" TERM; read line; echo "[$line]"; sleep 600 & wait');
  running.child.stdin.end("hello\n");
  await running.prints("[hello]");
  running.child.kill("SIGTERM");
  expect((await running.ended).status).toBe(9);
});
