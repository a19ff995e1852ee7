/** One line in the gate's log format, without the memory that its logger takes. */
export function logLine(line: object, stream: NodeJS.WritableStream = process.stdout): void {
  stream.write(`${JSON.stringify({ level: "info", time: new Date(), ...line })}\n`);
}
