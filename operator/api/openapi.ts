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

const REFUSAL = { description: "A refusal", ...shape({ error: STRING, message: STRING }) };

/** Describes the routes under /v1 that are added after this call, from their own schemas and permissions. */
export async function describeApi(app: FastifyInstance): Promise<void> {
  // A response schema only describes. Fastify would also drop whatever it does not list.
  app.setSerializerCompiler(() => (data) => JSON.stringify(data));
  await app.register(fastifySwagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "Tidegate", version: "v1" },
      components: {
        securitySchemes: {
          token: { type: "http", scheme: "bearer" },
          console: {
            type: "apiKey",
            in: "header",
            name: CSRF_HEADER,
            description: "With the console's session cookie",
          },
        },
      },
      security: [{ token: [] }, { console: [] }],
    },
    transform({ schema = {}, url, route }) {
      const { permission, personal, describedBody } = route.config ?? {};
      const needs = permission && `Needs \`${permission.verb} ${permission.resource}\` in RBAC.`;
      const description = personal ? `${needs} Without that, a person gets what is theirs.` : needs;
      const response = { ...((schema.response as object) ?? { "2xx": { description: "Done" } }), default: REFUSAL };
      return { url, schema: { description, body: describedBody, ...schema, response, hide: !url.startsWith("/v1/") } };
    },
  });
  app.get("/openapi.json", async () => app.swagger());
}
