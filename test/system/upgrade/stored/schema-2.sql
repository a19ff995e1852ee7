SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.approval_bodies (
    id text NOT NULL,
    approval_id text NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.approvals (
    id text NOT NULL,
    namespace text NOT NULL,
    namespace_uid text NOT NULL,
    sandbox text NOT NULL,
    sandbox_uid text NOT NULL,
    user_name text,
    session text NOT NULL,
    session_key text NOT NULL,
    target text NOT NULL,
    action text NOT NULL,
    rule text NOT NULL,
    method text NOT NULL,
    host text,
    fingerprint text NOT NULL,
    details bytea NOT NULL,
    scopes text[],
    pre_approvable boolean NOT NULL,
    calls text[] NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    decision text,
    decided_via text,
    decided_by text,
    decided_at timestamp with time zone,
    reason text,
    grant_id text,
    consumed_at timestamp with time zone,
    deciders jsonb DEFAULT '[[]]'::jsonb NOT NULL,
    notified smallint DEFAULT 0 NOT NULL,
    tallied boolean DEFAULT false NOT NULL,
    narrow_scopes text[],
    waiters text[],
    left_because text,
    outcome jsonb,
    settled_at timestamp with time zone,
    CONSTRAINT approvals_decision_check CHECK ((decision = ANY (ARRAY['APPROVED'::text, 'REJECTED'::text, 'EXPIRED'::text]))),
    CONSTRAINT approvals_scopes_check CHECK ((scopes <> '{}'::text[]))
);
CREATE VIEW public.approvals_to_notify AS
 SELECT approvals.id,
    approvals.namespace,
    approvals.namespace_uid,
    approvals.notified,
    approvals.decision,
    approvals.decided_at
   FROM public.approvals
  WHERE ((approvals.notified <
        CASE
            WHEN (approvals.decision IS NULL) THEN 1
            ELSE 2
        END) AND ((approvals.decision IS NULL) OR (approvals.decided_at > approvals.created_at) OR (approvals.decided_via <> ALL (ARRAY['SESSION_GRANT'::text, 'PRE_APPROVAL'::text]))));
CREATE TABLE public.audit (
    id uuid NOT NULL,
    namespace_uid text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    record jsonb NOT NULL
);
CREATE TABLE public.encryption_key (
    only_row boolean DEFAULT true NOT NULL,
    id text NOT NULL,
    retiring text[] DEFAULT '{}'::text[] NOT NULL,
    digest_key bytea NOT NULL,
    CONSTRAINT encryption_key_only_row_check CHECK (only_row)
);
CREATE TABLE public.grants (
    id text NOT NULL,
    namespace_uid text NOT NULL,
    session text NOT NULL,
    session_key text NOT NULL,
    user_name text,
    target text NOT NULL,
    actions text[] NOT NULL,
    scopes text[] NOT NULL,
    approval_id text NOT NULL,
    granted_by text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    covers jsonb
);
CREATE TABLE public.inject_entries (
    owner text NOT NULL,
    namespace_uid text NOT NULL,
    sandbox text NOT NULL,
    entries bytea NOT NULL,
    revision bigint NOT NULL,
    missing_since timestamp with time zone
);
CREATE TABLE public.key_holders (
    process text NOT NULL,
    wanted text NOT NULL,
    writing text NOT NULL,
    seen_at timestamp with time zone NOT NULL
);
CREATE TABLE public.kysely_migration (
    name character varying(255) NOT NULL,
    "timestamp" character varying(255) NOT NULL
);
CREATE TABLE public.mcp_continuations (
    id bigint NOT NULL,
    key text NOT NULL,
    questions text[] NOT NULL,
    approval_id text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
ALTER TABLE public.mcp_continuations ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.mcp_continuations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.mcp_replies (
    id bigint NOT NULL,
    stream text NOT NULL,
    sandbox_uid text NOT NULL,
    replies bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
ALTER TABLE public.mcp_replies ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.mcp_replies_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.namespaces (
    uid text NOT NULL,
    name text NOT NULL,
    installation text NOT NULL,
    first_uid text,
    missing_since timestamp with time zone,
    checked_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.notifications (
    id text NOT NULL,
    channel text NOT NULL,
    approval_id text NOT NULL,
    type text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    outcome jsonb,
    CONSTRAINT notifications_type_check CHECK ((type = ANY (ARRAY['approval.requested'::text, 'approval.decided'::text, 'approval.settled'::text])))
);
CREATE TABLE public.oauth_attempts (
    id text NOT NULL,
    namespace_uid text NOT NULL,
    user_name text NOT NULL,
    target text NOT NULL,
    attempt bytea NOT NULL,
    used boolean DEFAULT false NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.oauth_clients (
    id text NOT NULL,
    namespace_uid text NOT NULL,
    client bytea NOT NULL,
    expires_at timestamp with time zone
);
CREATE TABLE public.replicas (
    name text NOT NULL,
    serving jsonb NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    revision bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.revision (
    only_row boolean DEFAULT true NOT NULL,
    latest bigint DEFAULT 0 NOT NULL,
    pruned bigint DEFAULT 0 NOT NULL,
    CONSTRAINT revision_only_row_check CHECK (only_row)
);
CREATE TABLE public.schema_state (
    only_row boolean DEFAULT true NOT NULL,
    version integer NOT NULL,
    written_by text NOT NULL,
    CONSTRAINT schema_state_only_row_check CHECK (only_row)
);
CREATE TABLE public.seeded_apps (
    namespace_uid text NOT NULL,
    provider text NOT NULL
);
CREATE TABLE public.sessions (
    namespace_uid text NOT NULL,
    id text NOT NULL,
    key text NOT NULL,
    user_name text NOT NULL,
    pre_approved text[] NOT NULL,
    expires_at timestamp with time zone
);
CREATE TABLE public.sightings (
    id uuid NOT NULL,
    pod_uids text[] NOT NULL,
    identity text NOT NULL,
    seen_by text[] DEFAULT '{}'::text[] NOT NULL,
    asked_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.sign_ins (
    digest text NOT NULL,
    kind text NOT NULL,
    namespace_uid text,
    user_name text,
    identity bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    CONSTRAINT sign_ins_kind_check CHECK ((kind = ANY (ARRAY['link'::text, 'session'::text])))
);
CREATE TABLE public.tallies (
    namespace_uid text NOT NULL,
    scope text NOT NULL,
    name text NOT NULL,
    allowed bigint NOT NULL,
    spliced bigint NOT NULL,
    approved bigint NOT NULL,
    granted bigint NOT NULL,
    rejected bigint NOT NULL,
    expired bigint NOT NULL,
    denied bigint NOT NULL,
    first_at timestamp with time zone NOT NULL,
    last_at timestamp with time zone NOT NULL
);
CREATE TABLE public.usage (
    namespace_uid text NOT NULL,
    name text NOT NULL,
    user_name text NOT NULL,
    sandbox text NOT NULL,
    host text NOT NULL,
    used_at timestamp with time zone NOT NULL
);
CREATE TABLE public.user_credentials (
    owner text NOT NULL,
    namespace_uid text NOT NULL,
    user_name text NOT NULL,
    target text NOT NULL,
    credential bytea,
    revision bigint NOT NULL,
    connection_revision bigint NOT NULL,
    changed_at timestamp with time zone NOT NULL,
    lease text,
    lease_until timestamp with time zone,
    wanted_scopes text[] DEFAULT '{}'::text[] NOT NULL
);
CREATE TABLE public.waiter_leases (
    id text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
COPY public.approval_bodies (id, approval_id, content) FROM stdin;
0cdaf8dc-9d24-4a72-8419-9d435e109e1c/0	0cdaf8dc-9d24-4a72-8419-9d435e109e1c	\\xe2f4151fb47131d24fc9539b34b073d0fb45969ab7a2d159b0598d16454b83884046dec14d23a4bcfae01e77e48d436ab64c9bf55dacc8126482
\.
COPY public.approvals (id, namespace, namespace_uid, sandbox, sandbox_uid, user_name, session, session_key, target, action, rule, method, host, fingerprint, details, scopes, pre_approvable, calls, created_at, expires_at, decision, decided_via, decided_by, decided_at, reason, grant_id, consumed_at, deciders, notified, tallied, narrow_scopes, waiters, left_because, outcome, settled_at) FROM stdin;
36ac25d7-0211-4762-8781-d7923485fd31	team-a	00000000-0000-4000-8000-000000000001	agent	c2179d6c-e890-49ec-98ee-27137c0ace2a	ada	run	3fdf84af-a355-4b3b-a097-9154d0ed22c8	ExternalApp/shop	approved	shop#1	POST	api.shop.test	Ogh9chYGAH6M2VjVcG6bZjj9sKFafTBVgHEeYlX6w3k	\\xe2f4151fb47131d2834f1f97e54be132a131c4156255e609701101a8dcff59403b26094baf10d77d41d39ac268fa0cdeea6211254739dd8dad61561a682d026d3c059f61170e636c91dd8e44766742b2c293a2be3fbe463a0c39dff2165c19efdbdb551fc724de1b0c6914e9408156780cd9930a8094cf26d0047657df3de9dca5b142cf6d4fa3c64aa27fc5557e2a410ab84b6094489263225212e67924189b0a627d05b72620412ac9931e202765d10edf92a6430399e153c21a29ed01902afa4554a09835cf1920750fe118835731439f0d26134338a80ca99a575a6c592f45c9b8d63b63bfd49b5a9e8af01684d6b2d024787f23de6ba93907067ebbbb7a00cd05db13049ac52ad5b16665efec	{QQm5k6y6SQCYrY686gaUrA7LX1grlfNB5Hve4dz2hMA}	t	{}	2027-01-02 08:23:08.914251+00	2027-01-02 08:33:08.904+00	APPROVED	USER	ada	2027-01-02 08:23:08.941092+00	\N	cd38b7d5-799c-4d80-98ab-677952a3ff68	\N	[["user:ada"]]	2	f	{15vEBC_eAelUPnKzlIcJlZMl_epjA-e0cy_dXcJIQtM}	{lease/waiter}	\N	\N	\N
0cdaf8dc-9d24-4a72-8419-9d435e109e1c	team-a	00000000-0000-4000-8000-000000000001	agent	c2179d6c-e890-49ec-98ee-27137c0ace2a	ada	run	3fdf84af-a355-4b3b-a097-9154d0ed22c8	ExternalApp/shop	pending	shop#1	POST	api.shop.test	ltjDiJYogSXdLmbNBI138qxPdZJBKuwo57AWs_mZw7U	\\xe2f4151fb47131d28ddfcdb5d1c8cbe254447675cedc8c94415df480e8be5d18ba7a173a873ffa1149ca7dbcc2d040bcac4de1f167d0e57729f5ee9df0a0917f12de22f4288f1d537e489145fa80824236beaf2b6ed566fcdd83bd1a96bae43f131cc6f1d45699348b92752ed024d704dae666ad5bae2ede9cac6cc2cff101937faf18544438d79b0ca8a2b10288eb68d4dbc797bbd1da959f7fc71f6e6a4d0ddfe125741294c5327a59cfdec9e18dc1957c834307ba09895c5c6347636618e70ac51f1621df76b9c33aeb9edfbf5d83be6969c311a7a53dcd3da6e2e2cfaf68966efb33c19efc554a2f1477b36e2fa10776852bc7c51876716e7141ecc00950eb6ef1b70c707df8117b642fc302	{oVE0q5kzMY8vNz8IJITW-uKnVYS6Ca3mbzpLPP7-_NQ}	t	{}	2027-01-02 08:23:08.984267+00	2027-01-02 08:33:08.978+00	\N	\N	\N	\N	\N	\N	\N	[["user:ada"]]	1	f	{JSstksUP_F5SEv-b4s_I6dfoOGhT0BkoEd5D1mxmJ9Q}	{lease/waiter}	\N	\N	\N
\.
COPY public.audit (id, namespace_uid, "time", record) FROM stdin;
986b88ef-61d8-46cc-a4ae-6f4f3b84d783	00000000-0000-4000-8000-000000000001	2027-01-02 08:23:09.054016+00	{"host": "api.shop.test", "user": "ada", "event": "egress_allow"}
\.
COPY public.encryption_key (only_row, id, retiring, digest_key) FROM stdin;
t	e2f4151fb47131d2	{}	\\xe2f4151fb47131d2c300bca148d6561f06a8a91de63fa7c3dcfba9dd40d33eb9d8817e88a3043357c6d617d881c64d308c62f52fcd06c28f4d753b4f94e66fdd96fd7c9bbfb5a98d6556df0bfe0dd6f5878e
\.
COPY public.grants (id, namespace_uid, session, session_key, user_name, target, actions, scopes, approval_id, granted_by, created_at, expires_at, covers) FROM stdin;
cd38b7d5-799c-4d80-98ab-677952a3ff68	00000000-0000-4000-8000-000000000001	run	3fdf84af-a355-4b3b-a097-9154d0ed22c8	ada	ExternalApp/shop	{approved}	{15vEBC_eAelUPnKzlIcJlZMl_epjA-e0cy_dXcJIQtM}	36ac25d7-0211-4762-8781-d7923485fd31	ada	2027-01-02 08:23:08.941092+00	2027-01-02 16:23:08.941092+00	[{"action": "approved", "resources": []}]
\.
COPY public.inject_entries (owner, namespace_uid, sandbox, entries, revision, missing_since) FROM stdin;
["00000000-0000-4000-8000-000000000001","agent","ada"]	00000000-0000-4000-8000-000000000001	agent	\\xe2f4151fb47131d2ec7ae16397be583b40d85415671bb51fec39520b91d07995c5b2b5b2181cff3adf4808861ff8f39f2a8cf142d67bc4ec186b16127e1fc6defbe515f6b36f8267fd16b9dbe7f8a7fe2a72b0e6aae25d118167d2538a27c2f52decaaf472cd72e2e451ed5a92108a4cca2a8522d116ff4943b363ee9b222c	2	\N
\.
COPY public.key_holders (process, wanted, writing, seen_at) FROM stdin;
process	e2f4151fb47131d2	e2f4151fb47131d2	2027-01-02 08:23:09.052954+00
\.
COPY public.kysely_migration (name, "timestamp") FROM stdin;
001-encryption-key	2027-01-02T08:23:08.733Z
002-replicas	2027-01-02T08:23:08.734Z
003-sessions	2027-01-02T08:23:08.737Z
004-approvals	2027-01-02T08:23:08.744Z
005-grants	2027-01-02T08:23:08.747Z
006-inject-entries	2027-01-02T08:23:08.762Z
007-audit	2027-01-02T08:23:08.768Z
010-console	2027-01-02T08:23:08.782Z
020-key-rotation	2027-01-02T08:23:08.788Z
021-user-credentials	2027-01-02T08:23:08.795Z
022-seeded-apps	2027-01-02T08:23:08.798Z
030-mcp	2027-01-02T08:23:08.804Z
040-notifications	2027-01-02T08:23:08.823Z
041-tallies	2027-01-02T08:23:08.830Z
050-wanted-scopes	2027-01-02T08:23:08.830Z
060-restore	2027-01-02T08:23:08.843Z
070-narrow-grants	2027-01-02T08:23:08.846Z
071-outcomes	2027-01-02T08:23:08.860Z
\.
COPY public.mcp_continuations (id, key, questions, approval_id, expires_at) FROM stdin;
1	key	{q}	36ac25d7-0211-4762-8781-d7923485fd31	2027-01-02 08:23:09.067917+00
\.
COPY public.mcp_replies (id, stream, sandbox_uid, replies, expires_at) FROM stdin;
1	stream	c2179d6c-e890-49ec-98ee-27137c0ace2a	\\xe2f4151fb47131d2150740abdacce9fb3491cb592c618263c24f960b55805c48b28e9c4d50c199c4e6879e3393	2027-01-02 08:24:09.011053+00
\.
COPY public.namespaces (uid, name, installation, first_uid, missing_since, checked_at) FROM stdin;
00000000-0000-4000-8000-000000000001	team-a	first-cluster	\N	\N	2027-01-02 08:23:08.868751+00
\.
COPY public.notifications (id, channel, approval_id, type, attempts, created_at, due_at, outcome) FROM stdin;
7ace0c81-bbcc-41c5-9a36-3f4e12472a79	00000000-0000-4000-8000-000000000001/slack/team	0cdaf8dc-9d24-4a72-8419-9d435e109e1c	approval.requested	0	2027-01-02 08:23:08.997335+00	2027-01-02 08:23:08.997335+00	\N
\.
COPY public.oauth_attempts (id, namespace_uid, user_name, target, attempt, used, expires_at) FROM stdin;
pffdwduCxLvPl7eFrRGUU_JoO87t84eWTqRnFJ2fzlw	00000000-0000-4000-8000-000000000001	ada	ExternalApp/shop	\\xe2f4151fb47131d20c7c5f4d79ece0745f4f93bf9fae3fe6b1535bd4335e466848be38585c10ce0d8ea4470ae49948d24f6af9fa436e12524fb0e400cd3cc18fe6310cdae3b782b5ecf842a5f5a0073f993dd606668af814e29f50c55b9ad0ea36637427e2ab632a1cfcab222ced0de65af7139a253f02d39287ff193600b53d0153424cf9073af2084b4ac16d246f8025a55750469b637f6d30e8fa7ec5bed06f313bb399b747848cae8a0eac5353b1caa388e2aa382101bb0a54433ed746d883d97e503c5e33b223ebecfcd6555b0bc2211b83d183bd3ae7ba67df0e6cdbae87aab2efac385ed87ee3a0c8ebbe1c0e4c2eff9104d28b38fd07c41ac20b4a4f0a5b1581	f	2027-01-02 08:33:09.019201+00
\.
COPY public.oauth_clients (id, namespace_uid, client, expires_at) FROM stdin;
cI8yoFUW6FTZNlaLSgKhn6ePiH2hr-s_UY0Zys6bR0s	00000000-0000-4000-8000-000000000001	\\xe2f4151fb47131d28190989f185d55deee7a07eb44b3acb141366192de946d3a4314ffa810bdb12b1c444a751844749283a3b486c8b5141f62	\N
\.
COPY public.replicas (name, serving, seen_at, revision) FROM stdin;
dataplane-0	{"team-a": "digest"}	2027-01-02 08:23:09.052198+00	0
\.
COPY public.revision (only_row, latest, pruned) FROM stdin;
t	2	0
\.
COPY public.schema_state (only_row, version, written_by) FROM stdin;
t	2	725
\.
COPY public.seeded_apps (namespace_uid, provider) FROM stdin;
00000000-0000-4000-8000-000000000001	github
\.
COPY public.sessions (namespace_uid, id, key, user_name, pre_approved, expires_at) FROM stdin;
00000000-0000-4000-8000-000000000001	run	3fdf84af-a355-4b3b-a097-9154d0ed22c8	ada	{ExternalApp/crm}	\N
\.
COPY public.sightings (id, pod_uids, identity, seen_by, asked_at) FROM stdin;
793287c4-e3a7-4fd8-ab93-bfe400f4c27c	{pod}	identity	{}	2027-01-02 08:23:09.066717+00
\.
COPY public.sign_ins (digest, kind, namespace_uid, user_name, identity, expires_at) FROM stdin;
avOm_aB4QAFvFsvf5FY4lRzRi_r2WsGSmI_cCTWNNTw	link	00000000-0000-4000-8000-000000000001	ada	\\xe2f4151fb47131d2369a1fdd594ffccc13a13a6b62bed0bf4abe5a02bda99b7aa8b95f08f8547082b86e201d59ad6978848f9ea029a854987c5a162427e7a8543d8a8f1adc2003a00c5c7d40fa03f82ce5fd4cb192f4a27d366c1633df21c492ee115f9b83a2ecb0b4f440b0f11140161862531efcbf7f8d0e910c47e39f2b52e86ab04b9f5e7fe3cbd1	2027-01-02 08:38:09.010266+00
\.
COPY public.tallies (namespace_uid, scope, name, allowed, spliced, approved, granted, rejected, expired, denied, first_at, last_at) FROM stdin;
00000000-0000-4000-8000-000000000001	ExternalApp/shop	refund	0	0	0	0	0	0	3	2027-01-02 08:23:09.046+00	2027-01-02 08:23:09.046+00
\.
COPY public.usage (namespace_uid, name, user_name, sandbox, host, used_at) FROM stdin;
00000000-0000-4000-8000-000000000001	app:shop	ada	agent	api.shop.test	2027-01-02 08:23:09.063744+00
\.
COPY public.user_credentials (owner, namespace_uid, user_name, target, credential, revision, connection_revision, changed_at, lease, lease_until, wanted_scopes) FROM stdin;
["00000000-0000-4000-8000-000000000001","ada","ExternalApp","shop"]	00000000-0000-4000-8000-000000000001	ada	ExternalApp/shop	\\xe2f4151fb47131d25f8c403002bdf12afe21b51c6cc7cdb3d293a1d7e71182540c98d952236f9c1de2df309e910cf5d14ceeadd65f0e7dc2e7c11a73bbb892cfa4392c922d9893516c4de9e2247725f21bb295d7ae4f1825cd2fa7861973ba9248556a9e163a0a19	1	1	2027-01-02 08:23:08.877404+00	\N	\N	{}
\.
COPY public.waiter_leases (id, expires_at) FROM stdin;
lease	2027-01-02 08:23:38.903604+00
\.
SELECT pg_catalog.setval('public.mcp_continuations_id_seq', 1, true);
SELECT pg_catalog.setval('public.mcp_replies_id_seq', 1, true);
ALTER TABLE ONLY public.approval_bodies
    ADD CONSTRAINT approval_bodies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.encryption_key
    ADD CONSTRAINT encryption_key_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.inject_entries
    ADD CONSTRAINT inject_entries_pkey PRIMARY KEY (owner);
ALTER TABLE ONLY public.key_holders
    ADD CONSTRAINT key_holders_pkey PRIMARY KEY (process);
ALTER TABLE ONLY public.kysely_migration
    ADD CONSTRAINT kysely_migration_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.mcp_continuations
    ADD CONSTRAINT mcp_continuations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.mcp_replies
    ADD CONSTRAINT mcp_replies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.namespaces
    ADD CONSTRAINT namespaces_pkey PRIMARY KEY (uid);
ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.oauth_attempts
    ADD CONSTRAINT oauth_attempts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.oauth_clients
    ADD CONSTRAINT oauth_clients_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.revision
    ADD CONSTRAINT revision_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.schema_state
    ADD CONSTRAINT schema_state_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.seeded_apps
    ADD CONSTRAINT seeded_apps_pkey PRIMARY KEY (namespace_uid, provider);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_key_key UNIQUE (key);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (namespace_uid, id);
ALTER TABLE ONLY public.sightings
    ADD CONSTRAINT sightings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT sign_ins_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (namespace_uid, scope, name);
ALTER TABLE ONLY public.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (namespace_uid, name, user_name, sandbox);
ALTER TABLE ONLY public.user_credentials
    ADD CONSTRAINT user_credentials_pkey PRIMARY KEY (owner);
ALTER TABLE ONLY public.waiter_leases
    ADD CONSTRAINT waiter_leases_pkey PRIMARY KEY (id);
CREATE INDEX approval_bodies_by_approval ON public.approval_bodies USING btree (approval_id);
CREATE INDEX approvals_by_creation ON public.approvals USING btree (namespace_uid, created_at, id);
CREATE INDEX approvals_by_decision ON public.approvals USING btree (namespace_uid, decided_at);
CREATE INDEX approvals_by_request ON public.approvals USING btree (sandbox_uid, fingerprint);
CREATE INDEX approvals_by_settlement ON public.approvals USING btree (namespace_uid, settled_at) WHERE (settled_at IS NOT NULL);
CREATE INDEX approvals_by_user ON public.approvals USING btree (namespace_uid, user_name, created_at);
CREATE INDEX approvals_outcome_unnotified ON public.approvals USING btree (id) WHERE ((notified = 2) AND (outcome IS NOT NULL));
CREATE UNIQUE INDEX approvals_pending ON public.approvals USING btree (namespace_uid, sandbox_uid, session_key, fingerprint) WHERE (decision IS NULL);
CREATE INDEX approvals_unnotified ON public.approvals USING btree (id) WHERE ((notified <
CASE
    WHEN (decision IS NULL) THEN 1
    ELSE 2
END) AND ((decision IS NULL) OR (decided_at > created_at) OR (decided_via <> ALL (ARRAY['SESSION_GRANT'::text, 'PRE_APPROVAL'::text]))));
CREATE INDEX approvals_unsettled ON public.approvals USING btree (namespace_uid) WHERE ((decision = 'APPROVED'::text) AND (outcome IS NULL) AND (waiters IS NOT NULL));
CREATE INDEX approvals_untallied ON public.approvals USING btree (namespace_uid) WHERE ((decision IS NOT NULL) AND (NOT tallied));
CREATE INDEX audit_by_namespace ON public.audit USING btree (namespace_uid, id);
CREATE INDEX audit_by_sandbox ON public.audit USING btree (namespace_uid, ((record ->> 'sandbox'::text)), id);
CREATE INDEX audit_by_user ON public.audit USING btree (namespace_uid, ((record ->> 'user'::text)), id);
CREATE INDEX grants_by_session ON public.grants USING btree (namespace_uid, session_key);
CREATE INDEX inject_entries_by_revision ON public.inject_entries USING btree (revision, owner);
CREATE INDEX inject_entries_by_sandbox ON public.inject_entries USING btree (namespace_uid, sandbox);
CREATE INDEX mcp_continuations_by_key ON public.mcp_continuations USING btree (key);
CREATE INDEX notifications_by_approval ON public.notifications USING btree (approval_id);
CREATE INDEX notifications_by_channel ON public.notifications USING btree (channel, due_at);
CREATE INDEX oauth_attempts_by_user ON public.oauth_attempts USING btree (namespace_uid, user_name);
CREATE INDEX sign_ins_by_expiry ON public.sign_ins USING btree (expires_at);
CREATE INDEX user_credentials_by_change ON public.user_credentials USING btree (namespace_uid, connection_revision);
CREATE INDEX user_credentials_by_revision ON public.user_credentials USING btree (revision, owner);
CREATE INDEX user_credentials_by_user ON public.user_credentials USING btree (namespace_uid, user_name);
ALTER TABLE ONLY public.approval_bodies
    ADD CONSTRAINT approval_bodies_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id) ON DELETE CASCADE;
