// The page of what the log, the audit and webhooks hold, from their types.
import type { InterfaceDeclaration, Project } from "ts-morph";
import { code, pageHead, table } from "./table.ts";
import { documentationOf } from "./type-schema.ts";

function fieldsOf(type: InterfaceDeclaration, prefix = ""): string[][] {
  return type.getProperties().map((field) => {
    const { description } = documentationOf(field);
    if (!description) throw new Error(`${type.getName()}.${field.getName()} needs a doc comment`);
    return [code(prefix + field.getName()), description];
  });
}

export function recordReference(project: Project): string {
  const record = project.addSourceFileAtPath("lib/store/tables/audit.ts").getInterfaceOrThrow("EgressRecord");
  const webhooks = project.addSourceFileAtPath("lib/notify/event.ts");
  const event = webhooks.getInterfaceOrThrow("ApprovalEvent");
  return [
    pageHead("Records", "lib/store/tables/audit.ts and lib/notify/event.ts"),
    `## Log and audit\n\n${documentationOf(record).description}\n`,
    "The [audit](../guides/audit.md) adds [a few fields](api.md#record), and [Refusals](refusals.md) explains each `reason` and `detail`.\n",
    table(["Field", "Meaning"], fieldsOf(record)),
    `## Webhooks\n\n${documentationOf(event).description} See [the guide](../guides/notifications.md).\n`,
    table(["Field", "Meaning"], [...fieldsOf(event), ...fieldsOf(webhooks.getInterfaceOrThrow("EventData"), "data.")]),
  ].join("\n");
}
