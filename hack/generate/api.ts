// The API's page, from the OpenAPI document that the server itself gives out.
import { type Project, SyntaxKind } from "ts-morph";
import { type ApiOptions, startApi } from "../../operator/api/server.ts";
import { code, codes, pageHead, table } from "./table.ts";

interface Shape {
  title?: string;
  description?: string;
  type?: string | string[];
  format?: string;
  enum?: unknown[];
  anyOf?: Shape[];
  items?: Shape;
  properties?: Record<string, Shape>;
  additionalProperties?: Shape | boolean;
  required?: string[];
}

type Content = { description?: string; content?: Record<string, { schema: Shape }> };

interface Operation {
  summary: string;
  description?: string;
  "x-permission"?: string;
  parameters?: { in: string; name: string; required?: boolean; description?: string; schema: Shape }[];
  requestBody?: Content;
  responses: Record<string, Content>;
}

interface OpenApi {
  info: { description: string };
  components: { securitySchemes: Record<string, { description: string }> };
  paths: Record<string, Record<string, Operation>>;
}

const PREFIX = "/v1/namespaces/{namespace}/";
const FIELDS = ["Field", "Type", "Meaning"];
const linkTo = (title: string): string =>
  `[${title}](#${title
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-")})`;

/** Adding the routes touches no database. */
async function readOpenApi(): Promise<OpenApi> {
  const options = { listen: { host: "127.0.0.1", port: 0 }, store: {}, sandboxes: { sendsFrom: () => false } };
  const api = await startApi(options as unknown as ApiOptions);
  try {
    return (await (await fetch(`http://127.0.0.1:${api.address.port}/openapi.json`)).json()) as OpenApi;
  } finally {
    await api.close();
  }
}

/** The shapes that have a title, each of which is listed once. */
type Named = Map<string, Shape>;

function typeOf(shape: Shape, named: Named): string {
  const { title, anyOf, items, additionalProperties: values } = shape;
  if (title) {
    if (!named.has(title)) named.set(title, shape);
    return linkTo(title);
  }
  if (anyOf) return anyOf.map((one) => typeOf(one, named)).join(" or ");
  if (shape.enum) return codes(shape.enum);
  if (items) return `list of ${typeOf(items, named)}`;
  if (typeof values === "object") return `map of ${typeOf(values, named)}`;
  return shape.format === "date-time" ? "time" : [shape.type ?? "any"].flat().join(" or ");
}

function rowsOf(shape: Shape, path: string, named: Named): string[][] {
  const { title, anyOf, items, additionalProperties: values, properties = {}, required = [] } = shape;
  const within = (name: string): string => (path ? `${path}.${name}` : name);
  if (title) return [];
  if (anyOf) return anyOf.flatMap((one) => rowsOf(one, path, named));
  if (items) return rowsOf(items, `${path}[]`, named);
  if (typeof values === "object") return rowsOf(values, within("NAME"), named);
  return Object.entries(properties).flatMap(([name, field]) => [
    [
      code(within(name) + (required.includes(name) ? "" : "?")),
      typeOf(field, named),
      field.title ? "" : (field.description ?? ""),
    ],
    ...rowsOf(field, within(name), named),
  ]);
}

function partOf(label: string, { content = {}, description }: Content, named: Named): string[] {
  const shape = content["application/json"]?.schema;
  if (!shape) return [`${label}: ${description}.\n`];
  const rows = rowsOf(shape, "", named);
  return [`${label}: ${typeOf(shape, named)}.\n`, ...(rows.length > 0 ? [table(FIELDS, rows)] : [])];
}

function sectionOf(name: string, operation: Operation, named: Named): string[] {
  const { summary, description = "", parameters = [], requestBody, responses } = operation;
  const query = parameters
    .filter((parameter) => parameter.in === "query" || parameter.description)
    .map(({ name, required, schema, description }) => [
      code(required ? name : `${name}?`),
      description ?? typeOf(schema, named),
    ]);
  return [
    `### ${name}\n\n${`${summary}. ${description}`.trim()}\n`,
    ...(query.length > 0 ? [table(["Parameter", "Value"], query)] : []),
    ...(requestBody ? partOf("Body", requestBody, named) : []),
    ...Object.entries(responses).flatMap(([status, answer]) =>
      status === "default" ? [] : partOf(`Answer ${status}`, answer, named),
    ),
  ];
}

function errorsOf(project: Project): string[][] {
  return project
    .addSourceFileAtPath("operator/api/errors.ts")
    .getVariableDeclarationOrThrow("STATUS")
    .getDescendantsOfKind(SyntaxKind.PropertyAssignment)
    .map((error) => {
      const [comment] = error.getLeadingCommentRanges();
      if (!comment) throw new Error(`The API's error ${error.getName()} needs a doc comment`);
      return [error.getInitializerOrThrow().getText(), code(error.getName()), comment.getText().slice(4, -3)];
    });
}

export async function apiReference(project: Project): Promise<string> {
  const { info, components, paths } = await readOpenApi();
  const named: Named = new Map();
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(
      ([method, route]) => [`${method.toUpperCase()} ${path.replace(PREFIX, "")}`, route] as const,
    ),
  );
  const index = routes.map(([name, { summary, "x-permission": needs }]) => [
    linkTo(name),
    needs ? code(needs) : "",
    summary,
  ]);
  const sections = routes.flatMap(([name, route]) => sectionOf(name, route, named));
  // An object may name another, which this loop then reaches too.
  const objects: string[] = [];
  for (const [title, { description, ...shape }] of named)
    objects.push(`### ${title}\n\n${description}\n`, table(FIELDS, rowsOf({ ...shape, title: undefined }, "", named)));
  return [
    pageHead("API", "the routes in operator/api/"),
    `${info.description}\n\n## Callers\n`,
    ...Object.values(components.securitySchemes).map(({ description }) => `${description}\n`),
    `## Routes\n\nA path with no slash in front is under ${code(PREFIX)}. A name with \`?\` is optional.\n`,
    table(["Route", "RBAC verb and resource", "Job"], index),
    ...sections,
    "## Objects\n",
    ...objects,
    '## Errors\n\nAn error is `{"error": CODE, "message": TEXT}`.\n',
    table(["Status", "Code", "Cause"], errorsOf(project)),
  ].join("\n");
}
