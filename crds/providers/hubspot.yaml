displayName: HubSpot
urls: [https://api.hubapi.com/*]
otherUrls: [https://api.hubspot.com/*, https://api-eu1.hubapi.com/*, https://api-na1.hubapi.com/*]
auth: {headers: {Authorization: "Bearer {access_token}"}}
credentialPlaces: {headers: [Private-App, Private-App-Legacy], parameters: [hapikey, access_token]}
env: [HUBSPOT_ACCESS_TOKEN]
oauth:
  authorizeUrl: https://app.hubspot.com/oauth/authorize
  tokenUrl: https://api.hubapi.com/oauth/2026-09/token
  scopes: [oauth, crm.objects.owners.read, crm.objects.contacts.read, crm.objects.companies.read, crm.objects.deals.read]
  # One required scope that the account cannot grant fails the whole consent.
  authorizeParameters: {optional_scope: crm.objects.contacts.write crm.objects.companies.write crm.objects.deals.write}
  pkce: false
  errorField: status
  terminalErrors: [BAD_REFRESH_TOKEN]
  scopesUrl: https://api.hubapi.com/oauth/2026-09/token/introspect
firstTokenUrl: https://api.hubapi.com/oauth/v1/token
define:
  # A dated version, such as 2026-03, comes after the name of its API. A numbered one mostly came before it.
  objects: /crm/(v3/objects|v4/objects|objects/{version})
  # A type of record goes by its plural, its singular or its id.
  contacts: $objects/(contacts|contact|0-1)
  companies: $objects/(companies|company|0-2)
  deals: $objects/(deals|deal|0-3)
  tickets: $objects/(tickets|ticket|0-5)
  activities: $objects/(note[s]|task[s]|call[s]|meeting[s]|email[s]|communication[s]|postal_mail|0-(46|27|48|47|49|18|116))
  commerce: $objects/(product[s]|line_item[s]|quote[s]|invoice[s]|tax[es]|cart[s]|order[s]|discount[s]|fee[s]|commerce_payment[s]|subscription[s]|0-(7|8|14|53|86|142|123|84|85|101|69))
  records: $objects/(lead[s]|goal_target[s]|feedback_submission[s]|appointment[s]|course[s]|listing[s]|service[s]|project[s]|contract[s]|0-(136|74|19|421|410|420|162|970|721)|2-{type}|p_{type})
  more: /{rest...}
  links: /crm/((v3|v4)/associations|associations/{version})
  labels: /crm/(v4/associations|associations/{version})
  properties: /crm/(v3/properties|properties/{version})
  pipelines: /crm/(v3/pipelines|pipelines/{version})
  schemas: (/crm-object-schemas/{version}|/crm/v3)/schemas
  lists: /crm/(v3/lists|lists/{version})
  imports: /crm/(v3/imports|imports/{version})
  exports: /crm/(v3/exports|exports/{version})
  users: /settings/(v3/users|users/{version})
  emails: /marketing/(v3/emails|emails/{version})
  marketing: /marketing/(v3/(forms|marketing-events|campaigns)|(forms|marketing-events|campaigns)/{version})
  transactional: /marketing/(v3/transactional|transactional/{version})
  preferences: /communication-preferences/{version}
  timeline: /integrators/timeline/{version}
  cms: /cms/(v3|(pages|blogs|blog-settings|hubdb|domains|source-code|site-search|url-redirects|audit-logs)/{version})
  content: /cms/((v3/pages|pages/{version})/(landing-pages[/folders]|site-pages)|(v3/blogs|blogs/{version})/(posts|authors|tags))
  rows: /cms/(v3/hubdb|hubdb/{version})/tables/{table}/rows
resource: ["record {record}"]

lookups:
  records:
    for: ["POST ($contacts|$companies|$deals|$tickets|$activities|$commerce|$records)/(batch/archive|merge|gdpr-delete)"]
    from: {record: body.inputs.id body.objectId body.primaryObjectId body.objectIdToMerge}
  thing_to_delete:
    for: ["DELETE ($contacts|$companies|$deals|$tickets)/{id}", hubspot.files.delete]
    read: {name: name properties.email properties.dealname properties.subject properties.name properties.domain properties.lastname}
    card: {Deletes: "{name}"}

coverage:
  source: "`@hubspot/api-client`, and a model-transcribed list of dated operations"
  operations: 800 of 800
  writes: 571 of 571
notes:
  - >-
    The card of a bulk deletion shows only ids.

actions:
  hubspot.crm.search:
    description: Search records of any type
    default: ALWAYS
    why: A search is sent by POST.
    match:
      - POST $objects/{type}/search
  hubspot.contacts.read:
    description: Read contacts
    default: ALWAYS
    why: &batch A batch is read by POST.
    match:
      - GET $contacts[/{id}]
      - POST $contacts/batch/read
      - GET /contacts/v1/(contact|lists/all|search)$more
      - also POST $contacts/search $exports/export/async
  hubspot.contacts.write:
    description: Create or change a contact
    card: &record {Record: params.id, Properties: body.properties, Records: body.inputs}
    match:
      - POST $contacts[/batch/(create|update|upsert)]
      - PATCH $contacts/{id}
      - POST /contacts/v1/contact[$more]
      - also POST $imports[/]
  hubspot.contacts.delete:
    description: Delete a contact, or merge it into another
    match:
      - DELETE $contacts/{id}
      - POST $contacts/(batch/archive|merge|gdpr-delete)
      - DELETE /contacts/v1/contact$more
      - POST /contacts/v1/contact/merge-vids$more
  hubspot.companies.read:
    description: Read companies
    default: ALWAYS
    why: *batch
    match:
      - GET $companies[/{id}]
      - POST $companies/batch/read
      - GET /companies/v2/companies$more
      - also POST $companies/search $exports/export/async
  hubspot.companies.write:
    description: Create or change a company
    card: *record
    match:
      - POST $companies[/batch/(create|update|upsert)]
      - PATCH $companies/{id}
      - POST,PUT /companies/v2/companies[/{id}] /companies/v1/batch-async/update
      - also POST $imports[/]
  hubspot.companies.delete:
    description: Delete a company, or merge it into another
    match:
      - DELETE $companies/{id}
      - POST $companies/(batch/archive|merge|gdpr-delete)
      - DELETE /companies/v2/companies/{id}
  hubspot.deals.read:
    description: Read deals
    default: ALWAYS
    why: *batch
    match:
      - GET $deals[/{id}]
      - POST $deals/batch/read
      - POST ($deals/splits|/deal-splits/{version})/batch/read
      - GET /deals/v1/deal$more
      - also POST $deals/search $exports/export/async
  hubspot.deals.write:
    description: Create or change a deal
    card: *record
    match:
      - POST $deals[/batch/(create|update|upsert)]
      - PATCH $deals/{id}
      - POST ($deals/splits|/deal-splits/{version})/batch/upsert
      - POST,PUT /deals/v1/deal[/{id}] /deals/v1/batch-async/update
      - also POST $imports[/]
  hubspot.deals.delete:
    description: Delete a deal, or merge it into another
    match:
      - DELETE $deals/{id}
      - POST $deals/(batch/archive|merge|gdpr-delete)
      - DELETE /deals/v1/deal/{id}
  hubspot.tickets.read:
    description: Read tickets
    default: ALWAYS
    why: *batch
    match:
      - GET $tickets[/{id}]
      - POST $tickets/batch/read
      - also POST $tickets/search $exports/export/async
  hubspot.tickets.write:
    description: Create or change a ticket
    card: *record
    match:
      - POST $tickets[/batch/(create|update|upsert)]
      - PATCH $tickets/{id}
      - POST,PUT /crm-objects/v1/objects/tickets[/{id}]
      - also POST $imports[/]
  hubspot.tickets.delete:
    description: Delete a ticket, or merge it into another
    match:
      - DELETE $tickets/{id}
      - POST $tickets/(batch/archive|merge|gdpr-delete)
      - DELETE /crm-objects/v1/objects/tickets/{id}
      - POST /crm-objects/v1/objects/tickets/batch-delete
  hubspot.activities.read:
    description: Read notes, tasks and logged calls, meetings and emails
    default: ALWAYS
    why: *batch
    match:
      - GET $activities[/{id}]
      - POST $activities/batch/read
      - GET /engagements/v1/engagements$more
      - also POST $activities/search $exports/export/async
  hubspot.activities.write:
    description: Create or change a note, task or logged activity
    card: *record
    match:
      - POST $activities[/batch/(create|update|upsert)]
      - PATCH $activities/{id}
      - POST,PATCH /engagements/v1/engagements[/{id}]
      - also POST $imports[/]
  hubspot.activities.delete:
    description: Delete a note, task or logged activity, or merge it into another
    match:
      - DELETE $activities/{id}
      - POST $activities/(batch/archive|merge|gdpr-delete)
      - DELETE /engagements/v1/engagements/{id}
  hubspot.commerce.read:
    description: Read products, line items, quotes, orders, payments and invoices
    default: ALWAYS
    why: *batch
    match:
      - GET $commerce[/{id}]
      - POST $commerce/batch/read
      - also POST $commerce/search $exports/export/async
  hubspot.commerce.write:
    description: Create or change a product, line item, quote, order, payment or invoice
    card: *record
    match:
      - POST $commerce[/batch/(create|update|upsert)]
      - PATCH $commerce/{id}
      - also POST $imports[/]
  hubspot.commerce.delete:
    description: Delete a product, line item, quote, order, payment or invoice, or merge it into another
    match:
      - DELETE $commerce/{id}
      - POST $commerce/(batch/archive|merge|gdpr-delete)
  hubspot.records.read:
    description: Read leads, goals, feedback and custom records
    default: ALWAYS
    why: *batch
    match:
      - GET $records[/{id}]
      - POST $records/batch/read
      - also POST $records/search $exports/export/async
  hubspot.records.write:
    description: Create or change a lead, goal or custom record
    card: *record
    match:
      - POST $records[/batch/(create|update|upsert)]
      - PATCH $records/{id}
      - also POST $imports[/]
  hubspot.records.delete:
    description: Delete a lead, goal or custom record, or merge it into another
    match:
      - DELETE $records/{id}
      - POST $records/(batch/archive|merge|gdpr-delete)
  hubspot.associations.read:
    description: Read the links between records
    default: ALWAYS
    why: *batch
    match:
      - GET $objects/{type}/{id}/associations/{to} $links$more
      - POST $links/{type}/{to}/batch/read
  hubspot.associations.write:
    description: Link two records, or remove a link
    match:
      - PUT,DELETE $objects/{type}/{id}/associations$more
      - POST $links/{type}/{to}/batch/(create|archive)
      - POST $labels/{type}/{to}/batch/(labels/archive|associate/default)
      - also POST $objects/{type} when has(body.associations) && size(body.associations) > 0
      - also POST $objects/{type}/batch/create when body.inputs.exists(one, has(one.associations) && size(one.associations) > 0)
  hubspot.owners.read:
    description: List the people and teams who own records
    default: ALWAYS
    why: *batch
    match:
      - GET /crm/(v3/owners|owners/{version})[/[{id}]] $users[/[{id}]] /business-units/(v3|public/{version})$more
      - GET $objects/(user[s]|0-115)[/{id}]
      - POST $objects/(user[s]|0-115)/batch/read
  hubspot.users.write:
    description: Add or remove a user, or change a role
    match:
      - POST,PUT,DELETE $users[/[{id}]]
      - POST $objects/(user[s]|0-115)[/batch/(create|update|upsert|archive)]
      - PATCH,DELETE $objects/(user[s]|0-115)/{id}
  hubspot.schemas.read:
    description: Read the definitions of properties, pipelines and custom record types
    default: ALWAYS
    why: *batch
    match:
      - GET ($properties|$pipelines)$more $schemas[/{type}]
      - POST $properties/{type}/batch/read
      - GET /crm/(limits|object-library|property-validations)$more /events/{version}/event-definitions[/{name}]
      - POST $schemas/batch/read
  hubspot.schemas.write:
    description: Create or change a property, pipeline, link label or custom record type
    match:
      - POST,PUT,PATCH $pipelines$more $schemas[/{type}[/associations]] $labels/{type}/{to}/labels
      - POST $properties/{type}[/groups|/batch/create] $labels/definitions/configurations$more
      - PATCH $properties/{type}$more
      - PUT /crm/property-validations$more
      - POST,PATCH /events/{version}/event-definitions[$more]
  hubspot.schemas.delete:
    description: Delete a property, pipeline, link label or custom record type, with the data in it
    match:
      - DELETE ($properties|$pipelines)$more $schemas$more
      - DELETE $labels/{type}/{to}/labels/{id}
      - POST $properties/{type}/batch/archive
      - DELETE /events/{version}/event-definitions$more
  hubspot.lists.read:
    description: Read and search lists and their members
    default: ALWAYS
    why: A search is sent by POST.
    match:
      - GET $lists[/|$more]
      - POST $lists/(search|idmapping|records/memberships/batch/read)
  hubspot.lists.write:
    description: Create, change or delete a list, or change its members
    match:
      - POST $lists[/[folders]]
      - PUT,DELETE $lists$more
  hubspot.imports.read:
    description: Read the state of imports
    default: ALWAYS
    match:
      - GET $imports[/|$more]
  hubspot.imports.write:
    description: Create or overwrite records of any type from a file
    match:
      - POST $imports[/[{id}/cancel]]
  hubspot.exports.create:
    description: Export records in bulk, or fetch an export
    why: An export's state holds a link that downloads it with no credential.
    match:
      - GET,POST $exports$more
      - POST $labels/usage/high-usage-report/{user}
  hubspot.files.read:
    description: Search and read files and folders
    default: ALWAYS
    match:
      - GET /files/{version}/(files|folders)$more
  hubspot.files.write:
    description: Upload, replace or move a file, which may be public
    match:
      - POST,PUT,PATCH /files/{version}/(files|folders)[$more]
  hubspot.files.delete:
    description: Delete a file or folder
    match:
      - DELETE /files/{version}/(files|folders)$more
  hubspot.marketing.read:
    description: Read marketing emails, forms, events, campaigns and subscriptions
    default: ALWAYS
    why: *batch
    match:
      - GET ($emails|$marketing)[/|$more] $preferences$more
      - GET /events/(v3/events|event-occurrences/{version})[/|$more] $timeline/events$more
      - POST /marketing/(v3/campaigns|campaigns/{version})/batch/read $preferences/statuses/batch[/unsubscribe-all]/read
  hubspot.marketing.write:
    description: Create, change or delete a marketing email, form, event or campaign
    match:
      - POST,PUT,PATCH,DELETE $marketing[/|$more] when !has(params.rest) || params.rest != "batch/read"
      - POST,PATCH,DELETE $emails[/|/{id}[/draft[/reset]|/unpublish|/revisions$more]|/ab-test/create-variation]
  hubspot.emails.send:
    description: Send an email to customers
    card: {To: body.message.to, Email: body.emailId params.id}
    match:
      - POST $transactional/single-email/send $emails/{id}/publish /marketing/(v4/email|email-campaigns/{version})/single-send
      - POST /email/public/v1/singleEmail/send /conversations/(v3/conversations|conversations/{version})/threads/{id}/messages
      - POST /automation/(v4/sequences|sequences/{version})/enrollments
      - POST,PATCH $emails[/[{id}]] with state isPublished
  hubspot.subscriptions.write:
    description: Subscribe someone to email, or unsubscribe them
    match:
      - POST $preferences/[un]subscribe $preferences/links/generate $preferences/statuses/({id}[/unsubscribe-all]|batch/write)
  hubspot.events.write:
    description: Record an event on a contact's timeline
    match:
      - POST /events/{version}/send[/batch] $timeline/events[/batch[/create]]
  hubspot.workflows.read:
    description: Read workflows and sequences
    default: ALWAYS
    match:
      - GET /automation/{version}/flows[$more] /automation/(v4/sequences|sequences/{version})[$more]
  hubspot.workflows.write:
    description: Create, change or delete a workflow, which acts on records and can send email
    match:
      - POST,PUT,DELETE /automation/{version}/flows[/{id}]
  hubspot.meetings.book:
    description: Book a meeting, and invite its guests
    match:
      - POST /scheduler/{version}/meetings/(calendar|meeting-links/book)
  hubspot.settings.read:
    description: Read the account's details, currencies, tax rates and meeting links
    default: ALWAYS
    why: *batch
    match:
      - GET /account-info/{version}/details (/settings/currencies|/tax-rates|/scheduler)$more
      - POST /settings/currencies/{version}/exchange-rates/batch/read
  hubspot.settings.write:
    description: Change the account's currencies or exchange rates
    match:
      - POST,PUT,PATCH /settings/currencies/{version}$more when params.rest != "exchange-rates/batch/read"
  hubspot.cms.read:
    description: Read the website's pages, posts, tables and source files
    default: ALWAYS
    why: *batch
    match:
      - GET $cms$more /cms/(domains|url-redirects|audit-logs)/{version}[/] (/media-bridge|/url-mappings)$more
      - POST ($content|$rows[/draft])/batch/read
  hubspot.cms.write:
    description: Change or publish the website's pages, posts, tables or source files
    match:
      - PUT,PATCH $cms$more
      - POST /cms/url-redirects/{version}[/]
      - POST,PUT,PATCH (/media-bridge|/url-mappings)$more
      - POST $cms$more when !params.rest.matches("^(pages|blogs|hubdb|(landing|site)-pages|posts|authors|tags|tables)(/.*)?/batch/(read|archive|purge)$")
  hubspot.cms.delete:
    description: Delete pages, posts, tables or source files from the website
    match:
      - DELETE ($cms|/media-bridge|/url-mappings)$more
      - POST $content/batch/archive $rows/draft/batch/purge
  hubspot.apps.manage:
    description: Read or change an app's webhooks, workflow actions and extensions
    why: An app's settings hold the addresses and code that it calls.
    match:
      - GET,POST,PUT,PATCH,DELETE (/[app-]webhooks|/webhooks-journal|/automation[/v4]/actions|/crm[/v3]/extensions|/feature-flags)$more
      - GET,POST,PUT,DELETE $timeline/{app}/event-templates[$more]
      - GET,DELETE /oauth/v1/(access|refresh)-tokens/{token} $transactional/smtp-tokens[/{id}]
      - POST /oauth/{version}/token/(introspect|revoke) $timeline/types/projects
      - GET,POST,PATCH,DELETE /conversations/custom-channels$more
      - DELETE /appinstalls/{version}/external-install
  hubspot.tokens.create:
    description: Get a new token or SMTP password
    default: DENY
    why: The sandbox would hold a credential, and could use it without the gate.
    match:
      - POST /oauth/{version}/token /visitor-identification/{version}/tokens/create $transactional/smtp-tokens[/{id}/password-reset]
