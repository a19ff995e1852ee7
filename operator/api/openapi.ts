import { fastifySwagger } from "@fastify/swagger";
import type { FastifyInstance } from "fastify";
import { CSRF_HEADER } from "./browser.ts";
import { STRING, shape } from "./shapes.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** Describes a body that the handler checks itself. */
    describedBody?: object;
  }
}

const ABOUT =
  "The API is JSON over HTTP. The operator serves it in a cluster, and `tidegate up` locally. " +
  "`/openapi.json` describes it, and needs no token. A list gives a page of `items`: pass its `next` as " +
  "`cursor` for the page after it. `limit` is 50 by default. An unknown field or filter is refused.";

const TOKEN =
  "A program sends `Authorization: Bearer TOKEN`. In a cluster that is a service account's token, from " +
  "`kubectl create token NAME --audience tidegate`, and RBAC in the API group `tidegate.dev` says what it " +
  "may do. A revoked token or role lasts for up to ten seconds more. A service account that any sandbox " +
  "runs as is refused, and so is a connection from a sandbox or from the gate. Locally, the token in the " +
  "`tokenFile` that `tidegate up --json` names may do everything.";

const CONSOLE =
  "A person signs in to the console, which then sends its session cookie and a token that only its own " +
  "origin holds.";

const REFUSAL = { description: "A refusal", ...shape({ error: STRING, message: STRING }) };

/** Describes the routes under /v1 that are added after this call, from their own schemas and permissions. */
export async function describeApi(app: FastifyInstance): Promise<void> {
  // A response schema only describes. Fastify would also drop whatever it does not list.
  app.setSerializerCompiler(() => (data) => JSON.stringify(data));
  await app.register(fastifySwagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "Tidegate", version: "v1", description: ABOUT },
      components: {
        securitySchemes: {
          token: { type: "http", scheme: "bearer", description: TOKEN },
          console: {
            type: "apiKey",
            in: "header",
            name: CSRF_HEADER,
            description: CONSOLE,
          },
        },
      },
      security: [{ token: [] }, { console: [] }],
    },
    transform({ schema = {}, url, route }) {
      const { permission, personal, describedBody } = route.config ?? {};
      const right = permission && `${permission.verb} ${permission.resource}`;
      const needs = [right && `Needs \`${right}\` in RBAC.`, personal && "Without that, a person gets what is theirs."];
      const description = [schema.description, ...needs].filter(Boolean).join(" ");
      const response = { ...((schema.response as object) ?? { "2xx": { description: "Done" } }), default: REFUSAL };
      return {
        url,
        schema: {
          body: describedBody,
          ...schema,
          description,
          "x-permission": right,
          response,
          hide: !url.startsWith("/v1/"),
        },
      };
    },
  });
  app.get("/openapi.json", async () => app.swagger());
}
