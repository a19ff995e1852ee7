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
  carts: ["cart", "0-142"],
  commerce_payments: ["commerce_payment", "0-101"],
  users: ["user", "0-115"],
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
  slack: [swap(/^POST/, "GET"), swap(/\/slack\.com/, "/www.slack.com")],
  openai: [swap(/\/api\.openai/, "/eu.api.openai")],
  zendesk: [swap(/$/, ".json")],
  gmail: [swap(/gmail\.googleapis/, "www.googleapis", "content-gmail.googleapis"), ...resumable],
  "google-drive": resumable,
  hubspot: [
    ...Object.entries(HUBSPOT_TYPES).map(([type, others]) =>
      swap(new RegExp(`(?<=/crm/(v3/objects|objects/2026-03)/)${type}(?=/|$)`), ...others),
    ),
    swap(/\/crm\/v3\/objects/, "/crm/v4/objects"),
    // A dated version follows the name of its API.
    swap(
      /\/(crm|settings)\/v[34]\/(objects|associations|properties|pipelines|lists|imports|exports|owners|users)/,
      "/$1/$2/2026-03",
    ),
    swap(/\/crm\/v3\/extensions\/([\w-]+)/, "/crm/extensions/$1/2026-03"),
    swap(/\/(marketing|cms|automation)\/v[34]\/(?!performance)([\w-]+)/, "/$1/$2/2026-03"),
    swap(
      /(?<=\/(files|crm-object-schemas|communication-preferences|timeline|visitor-identification|webhooks))\/v3/,
      "/2026-03",
    ),
    swap(/\/events\/v3\/send/, "/events/2026-03/send"),
    swap(/\/business-units\/v3/, "/business-units/public/2026-03"),
    swap(/\/webhooks\/2026/, "/app-webhooks/2026"),
    swap(/(?<=\/2026-03)\/$/, ""),
    swap(/\/crm-object-schemas\/v3/, "/crm/v3"),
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
    "the endpoints that are compatible with OpenAI's": /\/openai\//,
    "called outside the SDK's generated methods": /:download$/,
    "sockets that the catalog does not list": /^POST \/ws\//,
    "the SDK embeds only in batches, and polls only a base model's operations":
      /:embedContent$|tunedModels.*operations/,
  },
  github: {
    "the description requires a parameter that may be left out": /^GET .*\/(contents\/?|tarball|zipball)$/,
    "older spellings": /^GET .*\/(git\/refs|statuses\/)|\/team\/\{team_id\}\/members\//,
  },
  "google-drive": { "where the Java client downloads": /^GET \/download\// },
  hubspot: {
    "types of record that the SDK reaches through its generic operations":
      /objects\/(\{version\}\/)?((cart|order|discount|fee|commerce_payment|subscription|appointment|course|listing|service|project|contract|user)s?|0-(142|123|84|85|101|69|421|410|420|162|970|721|115))(\/|$)/,
    "listed under a date, and named under a number too": /v[34]\/(campaigns|sequences|schemas\/batch|lists\/records)/,
    "named by the pattern of their neighbours":
      /^POST .*marketing-events(\/\{version\})?\/?$|\{version\}\/$|\/cms\/(audit-logs|blog-settings|domains|site-search)\//,
    "APIs that neither the package nor the list has": /\/(flows|account-info|media-bridge|webhooks-journal)/,
    "the older APIs": / \/(contacts|companies|deals|crm-objects|engagements)\/v[12]\//,
    "described for some types of record, and named for all":
      /^(?!GET).*\/(merge$|gdpr-delete$|feedback_submission|0-19\b)/,
    "version 3 of a record's links": /\/crm\/v3\/objects\/.*\/associations/,
    "ways to send email that the SDK lacks": /single-send$|singleEmail|threads\/\{id\}\/messages$|enrollments$/,
  },
  linear: { "OAuth and files are outside the schema": /^POST \/oauth\/|^GET \/\{file/ },
  zendesk: {
    "APIs with descriptions of their own":
      /\/(help_center|community|guide|side_conversations|webhooks|apps|api_tokens)\b/,
    "the address of an attachment's content": /^GET \/attachments\//,
    "named by the pattern of their neighbours":
      /(approval_requests|bookmarks|skips|pins|deleted_tickets|tags)\/\{\w+\.*\}$|end_users.*(tags|memberships)|(merges|permission_policies|dynamic_content|relationships|slas|routing)$/,
  },
  notion: {
    "API versions before data sources": /^POST \/v1\/databases\/\{id\}\/query$/,
    "a property's id that starts with ; or ?": /\/properties\/$/,
  },
  slack: {
    "the older upload": /files\.upload$/,
    "the SDK has only their answers' types": /(rtm\.start|oauth\.token)$/,
    "URLs that Slack hands out": / \/(files-pri|files-tmb|upload)\//,
  },
};
