import type { Catalog } from "../../../crds/catalog.ts";
import type { ExternalAppSpec } from "../../../crds/external-app.ts";
import type { ClusterConfig, UrlPattern } from "../model/config.ts";
import type { Report } from "../model/problem.ts";
import type { Secrets } from "./secret.ts";

export type CredentialSpec = Partial<ExternalAppSpec>;

export interface CredentialContext {
  /** Absent for a shared app, whose Secrets are in Tidegate's own. */
  namespace?: string;
  secrets: Secrets;
  cluster: Pick<ClusterConfig, "managedClients">;
  urls: UrlPattern[];
  /** The spec before its catalog filled it in. */
  written: CredentialSpec;
  catalog?: Catalog;
  /** An MCP server's URL. */
  resource?: string;
  report: Report;
}
