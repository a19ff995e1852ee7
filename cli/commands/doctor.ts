import type { Command } from "commander";
import type { DoctorOptions } from "../doctor/doctor.ts";

export function addDoctor(program: Command): void {
  program
    .command("doctor")
    .summary("check a sandbox pod from the inside")
    .description(
      "Say whether a pod is identified, trusts the CA and is locked in. It uses your kubeconfig, and runs a short-lived " +
        "ephemeral container in the pod. Exits with 1 if a check fails.",
    )
    .argument("<pod>", "the pod's name")
    .option("-n, --namespace <name>", "the pod's namespace (default: your context's)")
    .option("--json", "print the result as JSON")
    .action(async (pod: string, options: DoctorOptions) => {
      const { doctor } = await import("../doctor/doctor.ts");
      process.exitCode = await doctor(pod, options);
    });
  program
    .command("probe", { hidden: true })
    .description("The part of doctor that runs in the pod.")
    .argument("<uid>", "the pod's UID")
    .action(async (uid: string) => {
      const { probe } = await import("../doctor/probe.ts");
      console.log(JSON.stringify(await probe(uid, process.env)));
    });
}
