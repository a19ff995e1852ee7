import { bothRoles } from "../../../hack/generate/metrics.ts";

/** The exposition of a process that is both roles. */
export const everyMetric = () => bothRoles().withProcess().registry.metrics();
