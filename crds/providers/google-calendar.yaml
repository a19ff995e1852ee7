displayName: Google Calendar
urls: [https://www.googleapis.com/calendar/*, https://www.googleapis.com/batch/calendar/*]
otherUrls: [https://calendar-json.googleapis.com/calendar/*]
auth: {headers: {Authorization: "Bearer {access_token}"}}
# System parameters. $httpHeaders holds headers, and an upload_id alone opens its upload.
credentialPlaces:
  headers: [X-Goog-Api-Key, X-Goog-Iam-Authorization-Token]
  parameters: [access_token, oauth_token, bearer_token, key, $httpHeaders, upload_id]
oauth:
  authorizeUrl: https://accounts.google.com/o/oauth2/v2/auth
  tokenUrl: https://oauth2.googleapis.com/token
  scopes: [https://www.googleapis.com/auth/calendar]
  pkce: false
  authorizeParameters: {access_type: offline, prompt: consent}
  keep: {id_token: id_token}
matching: {verbs: true}
define:
  calendar: /calendar/v3/calendars/{calendarId}
  me: /calendar/v3/users/{userId}
resource: ["calendar {calendarId}"]

lookups:
  event:
    for: ["(PUT|PATCH|DELETE) $calendar/events/{id}"]
    read: {title: summary, start: start.dateTime start.date}
    card: {Event: "{title}", Now starts: "{start}"}
  calendar:
    for: [gcal.calendars.delete]
    path: /calendar/v3/calendars/{calendarId}
    read: {name: summary}
    card: {Calendar: "{name}"}

coverage:
  source: "`@googleapis/calendar`"
  operations: 38 of 38
  writes: 27 of 27

actions:
  gcal.events.read:
    description: Read events
    default: ALWAYS
    match:
      - GET $calendar/events[/{id}[/instances]]
  gcal.freebusy.read:
    description: See when people are free
    default: ALWAYS
    why: The question is sent by POST, and changes nothing.
    match:
      - POST /calendar/v3/freeBusy
  gcal.events.create:
    description: Create an event, and invite its guests
    card: &event {Title: body.summary query.text, Start: body.start, End: body.end, Guests: body.attendees.email}
    match:
      - POST $calendar/events[/import|/quickAdd]
  gcal.events.update:
    description: Change, move or answer an event
    card: *event
    match:
      - PUT,PATCH $calendar/events/{id}
      - POST $calendar/events/{id}/move
      # An import replaces the event that has its iCalUID.
      - also POST $calendar/events/import
  gcal.events.delete:
    description: Delete or cancel an event, or every event in a calendar
    match:
      - DELETE $calendar/events/{id} $calendar
      - POST $calendar/clear
      - PUT,PATCH $calendar/events/{id} when has(body.status) && !(body.status in ["confirmed", "tentative"])
  gcal.calendars.read:
    description: List calendars and read their settings
    default: ALWAYS
    match:
      - GET $me/(calendarList|settings)[/{id}] $calendar /calendar/v3/colors
  gcal.calendars.write:
    description: Create or change a calendar, or add or remove one in the list
    match:
      - POST /calendar/v3/calendars $me/calendarList
      - PUT,PATCH $calendar
      - PUT,PATCH,DELETE $me/calendarList/{id}
  gcal.calendars.delete:
    description: Delete or empty a calendar
    match:
      - DELETE $calendar
      - POST $calendar/clear
  gcal.sharing.read:
    description: See who a calendar is shared with
    default: ALWAYS
    match:
      - GET $calendar/acl[/{id}]
  gcal.sharing.write:
    description: Share a calendar, stop sharing it, or hand it to a new owner
    card: {With: body.scope, Role: body.role}
    match:
      - POST $calendar/(acl|transferOwnership)
      - PUT,PATCH,DELETE $calendar/acl/{id}
  gcal.watch:
    description: Start or stop sending notice of changes to an outside address
    card: {Address: body.address}
    match:
      - POST ($calendar/(acl|events)|$me/(calendarList|settings))/watch /calendar/v3/channels/stop
  gcal.batch:
    description: Send a batch of Calendar requests that the gate cannot read
    match:
      - batch /batch/calendar/v3
