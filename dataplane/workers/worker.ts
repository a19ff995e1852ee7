// A worker's process.
import { serveJobs } from "../../lib/async/serve-jobs.ts";
import { JOBS } from "./jobs.ts";

serveJobs(JOBS);
