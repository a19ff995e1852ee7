displayName: HubSpot
urls: [https://api.hubapi.com/*]
auth: {headers: {Authorization: "Bearer {access_token}"}}
credentialPlaces: {headers: [Private-App, Private-App-Legacy], parameters: [hapikey, access_token]}
env: [HUBSPOT_ACCESS_TOKEN]
oauth:
  authorizeUrl: https://app.hubspot.com/oauth/authorize
  tokenUrl: https://api.hubapi.com/oauth/v1/token
  scopes: [oauth, crm.objects.owners.read, crm.objects.contacts.read, crm.objects.companies.read, crm.objects.deals.read]
  # One required scope that the account cannot grant fails the whole consent.
  authorizeParameters: {optional_scope: crm.objects.contacts.write crm.objects.companies.write crm.objects.deals.write}
  pkce: false
  errorField: status
  terminalErrors: [BAD_REFRESH_TOKEN]
  scopesUrl: https://api.hubapi.com/oauth/v1/access-tokens/{access_token}
define:
  objects: /crm/(v3/objects|v4/objects|objects/{version})
  # A type of record goes by its plural, its singular or its id.
  contacts: $objects/(contacts|contact|0-1)
  companies: $objects/(companies|company|0-2)
  deals: $objects/(deals|deal|0-3)
  tickets: $objects/(tickets|ticket|0-5)
  activities: $objects/(note[s]|task[s]|call[s]|meeting[s]|email[s]|communication[s]|postal_mail|0-(46|27|48|47|49|18|116))
  commerce: $objects/(product[s]|line_item[s]|quote[s]|invoice[s]|tax[es]|0-(7|8|14|53|86))
  records: $objects/(lead[s]|goal_target[s]|feedback_submission[s]|0-(136|74|19)|2-{type}|p_{type})
  more: /{rest...}
  content: /cms/v3/(pages/(landing-pages[/folders]|site-pages)|blogs/(posts|authors|tags))
resource: ["record {record}"]

lookups:
  records:
    for: ["POST ($contacts|$companies|$deals|$tickets|$activities|$commerce|$records)/(batch/archive|merge|gdpr-delete)"]
    from: {record: body.inputs.id body.objectId body.primaryObjectId body.objectIdToMerge}
  thing_to_delete:
    for: ["DELETE ($contacts|$companies|$deals|$tickets)/{id}", hubspot.files.delete]
    read: {name: name properties.email properties.dealname properties.subject properties.name properties.domain properties.lastname}
    card: {Deletes: "{name}"}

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
  hubspot.contacts.write:
    description: Create or change a contact
    card: &record {Record: params.id, Properties: body.properties, Records: body.inputs}
    match:
      - POST $contacts[/batch/(create|update|upsert)]
      - PATCH $contacts/{id}
      - POST /contacts/v1/contact[$more]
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
  hubspot.companies.write:
    description: Create or change a company
    card: *record
    match:
      - POST $companies[/batch/(create|update|upsert)]
      - PATCH $companies/{id}
      - POST,PUT /companies/v2/companies[/{id}] /companies/v1/batch-async/update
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
      - POST $deals/splits/batch/read
      - GET /deals/v1/deal$more
  hubspot.deals.write:
    description: Create or change a deal
    card: *record
    match:
      - POST $deals[/batch/(create|update|upsert)]
      - PATCH $deals/{id}
      - POST $deals/splits/batch/upsert
      - POST,PUT /deals/v1/deal[/{id}] /deals/v1/batch-async/update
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
  hubspot.tickets.write:
    description: Create or change a ticket
    card: *record
    match:
      - POST $tickets[/batch/(create|update|upsert)]
      - PATCH $tickets/{id}
      - POST,PUT /crm-objects/v1/objects/tickets[/{id}]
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
  hubspot.activities.write:
    description: Create or change a note, task or logged activity
    card: *record
    match:
      - POST $activities[/batch/(create|update|upsert)]
      - PATCH $activities/{id}
      - POST,PATCH /engagements/v1/engagements[/{id}]
  hubspot.activities.delete:
    description: Delete a note, task or logged activity, or merge it into another
    match:
      - DELETE $activities/{id}
      - POST $activities/(batch/archive|merge|gdpr-delete)
      - DELETE /engagements/v1/engagements/{id}
  hubspot.commerce.read:
    description: Read products, line items, quotes and invoices
    default: ALWAYS
    why: *batch
    match:
      - GET $commerce[/{id}]
      - POST $commerce/batch/read
  hubspot.commerce.write:
    description: Create or change a product, line item, quote or invoice
    card: *record
    match:
      - POST $commerce[/batch/(create|update|upsert)]
      - PATCH $commerce/{id}
  hubspot.commerce.delete:
    description: Delete a product, line item, quote or invoice, or merge it into another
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
  hubspot.records.write:
    description: Create or change a lead, goal or custom record
    card: *record
    match:
      - POST $records[/batch/(create|update|upsert)]
      - PATCH $records/{id}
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
      - GET /crm/(v3|v4)/objects/{type}/{id}/associations/{to} /crm/(v3|v4)/associations$more
      - POST /crm/(v3|v4)/associations/{type}/{to}/batch/read
  hubspot.associations.write:
    description: Link two records, or remove a link
    match:
      - PUT,DELETE /crm/(v3|v4)/objects/{type}/{id}/associations$more
      - POST /crm/(v3|v4)/associations/{type}/{to}/batch/(create|archive)
      - POST /crm/v4/associations/{type}/{to}/batch/(labels/archive|associate/default)
  hubspot.owners.read:
    description: List the people and teams who own records
    default: ALWAYS
    match:
      - GET /crm/v3/owners[/[{id}]] /settings/v3/users[/[{id}]] /business-units/v3$more
  hubspot.users.write:
    description: Add or remove a user, or change a role
    match:
      - POST,PUT,DELETE /settings/v3/users[/[{id}]]
  hubspot.schemas.read:
    description: Read the definitions of properties, pipelines and custom record types
    default: ALWAYS
    why: *batch
    match:
      - GET /crm/v3/(properties|pipelines)$more (/crm-object-schemas|/crm)/v3/schemas[/{type}]
      - POST /crm/v3/properties/{type}/batch/read
  hubspot.schemas.write:
    description: Create or change a property, pipeline, link label or custom record type
    match:
      - POST,PUT,PATCH /crm/v3/pipelines$more (/crm-object-schemas|/crm)/v3/schemas[$more] /crm/v4/associations/{type}/{to}/labels
      - POST /crm/v3/properties/{type}[/groups|/batch/create] /crm/v4/associations/definitions/configurations$more
      - PATCH /crm/v3/properties/{type}$more
  hubspot.schemas.delete:
    description: Delete a property, pipeline, link label or custom record type, with the data in it
    match:
      - DELETE /crm/v3/(properties|pipelines)$more (/crm-object-schemas|/crm)/v3/schemas$more
      - DELETE /crm/v4/associations/{type}/{to}/labels/{id}
      - POST /crm/v3/properties/{type}/batch/archive
  hubspot.lists.read:
    description: Read and search lists and their members
    default: ALWAYS
    why: A search is sent by POST.
    match:
      - GET /crm/v3/lists[/|$more]
      - POST /crm/v3/lists/(search|idmapping)
  hubspot.lists.write:
    description: Create, change or delete a list, or change its members
    match:
      - POST /crm/v3/lists[/[folders]]
      - PUT,DELETE /crm/v3/lists$more
  hubspot.imports.read:
    description: Read the state of imports
    default: ALWAYS
    match:
      - GET /crm/v3/imports[/|$more]
  hubspot.imports.write:
    description: Create or overwrite records of any type from a file
    match:
      - POST /crm/v3/imports[/[{id}/cancel]]
  hubspot.exports.create:
    description: Export records in bulk, or fetch an export
    why: An export's state holds a link that downloads it with no credential.
    match:
      - GET,POST /crm/v3/exports$more
  hubspot.files.read:
    description: Search and read files and folders
    default: ALWAYS
    match:
      - GET /files/v3/(files|folders)$more
  hubspot.files.write:
    description: Upload, replace or move a file, which may be public
    match:
      - POST,PUT,PATCH /files/v3/(files|folders)[$more]
  hubspot.files.delete:
    description: Delete a file or folder
    match:
      - DELETE /files/v3/(files|folders)$more
  hubspot.marketing.read:
    description: Read marketing emails, forms, events and subscriptions
    default: ALWAYS
    match:
      - GET /marketing/v3/(emails|forms|marketing-events)[/|$more] /communication-preferences/v3$more
      - GET /events/v3/events[/|$more] /integrators/timeline/v3/events$more
  hubspot.marketing.write:
    description: Create, change or delete a marketing email, form or event
    match:
      - POST,PUT,PATCH,DELETE /marketing/v3/(forms[/|$more]|marketing-events$more)
      - POST,PATCH,DELETE /marketing/v3/emails[/|/{id}[/draft[/reset]|/unpublish|/revisions$more]|/ab-test/create-variation]
  hubspot.emails.send:
    description: Send an email to customers
    card: {To: body.message.to, Email: body.emailId params.id}
    match:
      - POST /marketing/v3/(transactional/single-email/send|emails/{id}/publish) /marketing/v4/email/single-send
      - POST /email/public/v1/singleEmail/send /conversations/v3/conversations/threads/{id}/messages
      - POST /automation/v4/sequences/enrollments
      - POST,PATCH /marketing/v3/emails[/[{id}]] with state isPublished
  hubspot.subscriptions.write:
    description: Subscribe someone to email, or unsubscribe them
    match:
      - POST /communication-preferences/v3/[un]subscribe
  hubspot.events.write:
    description: Record an event on a contact's timeline
    match:
      - POST /events/v3/send[/batch] /integrators/timeline/v3/events[/batch/create]
  hubspot.cms.read:
    description: Read the website's pages, posts, tables and source files
    default: ALWAYS
    why: *batch
    match:
      - GET /cms/v3$more
      - POST ($content|/cms/v3/hubdb/tables/{table}/rows[/draft])/batch/read
  hubspot.cms.write:
    description: Change or publish the website's pages, posts, tables or source files
    match:
      - PUT,PATCH /cms/v3$more
      - POST /cms/v3$more when !params.rest.matches("^(pages|blogs|hubdb)/.*/batch/(read|archive|purge)$")
  hubspot.cms.delete:
    description: Delete pages, posts, tables or source files from the website
    match:
      - DELETE /cms/v3$more
      - POST $content/batch/archive /cms/v3/hubdb/tables/{table}/rows/draft/batch/purge
  hubspot.apps.manage:
    description: Read or change an app's webhooks, workflow actions and extensions
    why: An app's settings hold the addresses and code that it calls.
    match:
      - GET,POST,PUT,PATCH,DELETE (/webhooks/v3|/automation/v4/actions|/crm/v3/extensions)$more
      - GET,POST,PUT,DELETE /integrators/timeline/v3/{app}/event-templates[$more]
      - GET,DELETE /oauth/v1/(access|refresh)-tokens/{token} /marketing/v3/transactional/smtp-tokens[/{id}]
  hubspot.tokens.create:
    description: Get a new token or SMTP password
    default: DENY
    why: The sandbox would hold a credential, and could use it without the gate.
    match:
      - POST /oauth/v1/token /visitor-identification/v3/tokens/create /marketing/v3/transactional/smtp-tokens[/{id}/password-reset]
