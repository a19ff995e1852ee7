// Loaded into a role with --import and --expose-gc. On SIGUSR2 it collects garbage and logs what is left.
process.on("SIGUSR2", () => {
  // The second pass frees what the first one's finalizers let go.
  globalThis.gc();
  setImmediate(() => {
    globalThis.gc();
    process.stdout.write(`\n${JSON.stringify({ event: "memory", ...process.memoryUsage() })}\n`);
  });
});
