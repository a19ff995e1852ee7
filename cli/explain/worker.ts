// The process in which an operator explains. Everything that goes in or comes out can be cloned.
import { serveJobs } from "../../lib/async/serve-jobs.ts";
import { createParent } from "../../lib/destination/parent.ts";
import type { Explain } from "../../operator/api/routes/explanations.ts";
import { explainLive } from "./live.ts";

const explain: Explain = ({ parent, ...configs }, ...asked) =>
  explainLive({ ...configs, parent: parent && createParent(parent) }, ...asked);

serveJobs({ explain });
