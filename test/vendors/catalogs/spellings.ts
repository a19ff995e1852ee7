// What the catalogs hold beyond the vendors' descriptions. None of it can be checked against a package.

const swap =
  (pattern, ...others) =>
  (request) =>
    pattern.test(request) ? others.map((other) => request.replace(pattern, other)) : [];

const resumable = [swap(/\/upload\//, "/resumable/upload/"), swap(/^\w+( .*\/upload\/)/, "PUT$1")];

const HUBSPOT_TYPES = {
  contacts: ["contact", "0-1"],
  companies: ["company", "0-2"],
  deals: ["deal", "0-3"],
  tickets: ["ticket", "0-5"],
  notes: ["note", "0-46"],
  tasks: ["task", "0-27"],
  calls: ["call", "0-48"],
  meetings: ["meeting", "0-47"],
  emails: ["email", "0-49"],
  communications: ["communication", "0-18"],
  postal_mail: ["0-116"],
  products: ["product", "0-7"],
  line_items: ["line_item", "0-8"],
  quotes: ["quote", "0-14"],
  invoices: ["invoice", "0-53"],
  taxes: ["tax", "0-86"],
  leads: ["lead", "0-136"],
  goal_targets: ["goal_target", "0-74"],
  feedback_submissions: ["feedback_submission", "0-19"],
  "2-1": ["p_cars"],
};

/** Each gives other spellings of a request, which must come to the same actions. */
const RESPELLINGS = {
  github: [
    swap(/\.com\/repos\/1\/1/, ".com/repositories/1"),
    swap(/\.com\/orgs\/1\/teams\/1/, ".com/organizations/1/team/1", ".com/teams/1"),
    swap(/\.com\/teams\/1/, ".com/orgs/1/teams/1"),
    swap(/\.com\/orgs\/1/, ".com/organizations/1"),
    swap(/\.com\/organizations\/1(?=\/(actions|settings))/, ".com/orgs/1"),
    swap(/\.com\/users\/1/, ".com/user/1"),
    swap(/enable_all$/, "disable_all"),
    swap(/^PATCH/, "POST"),
  ],
  gemini: [swap(/\/v1beta\//, "/v1/", "/v1alpha/")],
  slack: [swap(/^POST/, "GET")],
  gmail: [swap(/gmail\.googleapis/, "www.googleapis"), ...resumable],
  "google-drive": resumable,
  hubspot: [
    ...Object.entries(HUBSPOT_TYPES).map(([type, others]) =>
      swap(new RegExp(`(?<=/crm/v3/objects/)${type}(?=/|$)`), ...others),
    ),
    swap(/\/crm\/v3\/objects/, "/crm/v4/objects", "/crm/objects/2025-09"),
    swap(/\/crm-object-schemas/, "/crm"),
    swap(/(?<=\/v3\/(owners|users|lists|imports|emails|forms|marketing-events|events))\/$/, ""),
  ],
};

export function spellingsOf(provider, request) {
  const respell = (all, how) => [...all, ...all.flatMap(how)];
  return [...new Set((RESPELLINGS[provider] ?? []).reduce(respell, [request]))];
}

/** Routes that a catalog may have although no operation in the description does, each with its reason. */
export const UNDESCRIBED = {
  anthropic: {
    "older or compatible endpoints": /^POST \/v1\/(complete|chat\/completions)$/,
    "called outside the SDK's resources": /^POST \/v1\/oauth\/token$|\/results$/,
  },
  gemini: {
    "Code Assist, as Gemini CLI 0.61 calls it": / \/v1internal[:/]/,
    "called outside the SDK's generated methods": /:download$/,
    "the SDK embeds only in batches, and polls only a base model's operations":
      /:embedContent$|tunedModels.*operations/,
  },
  github: {
    "the description requires a parameter that may be left out": /^GET .*\/(contents\/?|tarball|zipball)$/,
    "older spellings": /^GET .*\/(git\/refs|statuses\/)|\/team\/\{team_id\}\/members\//,
  },
  hubspot: {
    "the older APIs": / \/(contacts|companies|deals|crm-objects|engagements)\/v[12]\//,
    "described for some types of record, and named for all":
      /^(?!GET).*\/(merge$|gdpr-delete$|feedback_submission|0-19\b)/,
    "version 3 of a record's links": /\/crm\/v3\/objects\/.*\/associations/,
    "ways to send email that the SDK lacks": /single-send$|singleEmail|threads\/\{id\}\/messages$|enrollments$/,
  },
  linear: { "OAuth is outside the schema": /^POST \/oauth\// },
  notion: {
    "API versions before data sources": /^POST \/v1\/databases\/\{id\}\/query$/,
    "a property's id that starts with ; or ?": /\/properties\/$/,
  },
  slack: { "the older upload": /files\.upload$/, "URLs that Slack hands out": / \/(files-pri|upload)\// },
};
