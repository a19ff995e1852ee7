import type { Command } from "commander";

export function addDemo(program: Command): void {
  program
    .command("demo")
    .summary("take an offline tour")
    .description("Take an offline tour: curl and an MCP client behind the gate, against stand-in origins. Needs curl.")
    .action(async () => {
      const { demo } = await import("../demo/demo.ts");
      await demo();
    });
}
