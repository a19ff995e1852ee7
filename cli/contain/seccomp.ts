// The system calls that reach past namespaces, as a classic BPF program for seccomp(2).
import { constants } from "node:os";

const ARCHITECTURES: Record<string, { audit: number; ioctl: number; socket: number; keys: number[] }> = {
  x64: { audit: 0xc000003e, ioctl: 16, socket: 41, keys: [248, 249, 250] },
  arm64: { audit: 0xc00000b7, ioctl: 29, socket: 198, keys: [217, 218, 219] },
};
/** Its requests make sockets without a system call that a filter could see. */
const IO_URING_SETUP = 425;
const X32_CALLS = 0x40000000;
/** TIOCSTI and TIOCLINUX type into the terminal, and TIOCSETD changes its driver. */
const TERMINAL_REQUESTS = [0x5412, 0x541c, 0x5423];
/** A virtual machine's way to its host, which belongs to no network namespace. */
const AF_VSOCK = 40;

/** Offsets in seccomp_data. Of an argument only the low half is read, as the kernel does for these. */
const [NUMBER, ARCHITECTURE, FIRST_ARGUMENT, SECOND_ARGUMENT] = [0, 4, 16, 24];

type Instruction = [code: number, ifTrue: number, ifFalse: number, value: number];

const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const fail = (errno: number): Instruction => [0x06, 0, 0, 0x00050000 | errno];
const ALLOW: Instruction = [0x06, 0, 0, 0x7fff0000];
const ifEqual = (value: number, ...then: Instruction[]): Instruction[] => [[0x15, 0, then.length, value], ...then];
const ifAtLeast = (value: number, then: Instruction): Instruction[] => [[0x35, 0, 1, value], then];

/** Undefined for a processor whose numbers are not listed. */
export function seccompFilter(architecture: string): Buffer | undefined {
  const calls = ARCHITECTURES[architecture];
  if (!calls) return undefined;
  const { EPERM, ENOSYS, EAFNOSUPPORT } = constants.errno;
  const typing = TERMINAL_REQUESTS.flatMap((request) => ifEqual(request, fail(EPERM)));
  const native = [
    load(NUMBER),
    ...ifAtLeast(X32_CALLS, fail(ENOSYS)),
    // The user's keyrings are inherited.
    ...[...calls.keys, IO_URING_SETUP].flatMap((call) => ifEqual(call, fail(ENOSYS))),
    ...ifEqual(calls.ioctl, load(SECOND_ARGUMENT), ...typing, ALLOW),
    ...ifEqual(calls.socket, load(FIRST_ARGUMENT), ...ifEqual(AF_VSOCK, fail(EAFNOSUPPORT)), ALLOW),
    ALLOW,
  ];
  const program = [load(ARCHITECTURE), ...ifEqual(calls.audit, ...native), fail(ENOSYS)];
  const bytes = Buffer.alloc(program.length * 8);
  program.forEach(([code, ifTrue, ifFalse, value], index) => {
    bytes.writeUInt16LE(code, index * 8);
    bytes.set([ifTrue, ifFalse], index * 8 + 2);
    bytes.writeUInt32LE(value, index * 8 + 4);
  });
  return bytes;
}
