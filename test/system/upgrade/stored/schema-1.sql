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
    expires_at timestamp with time zone NOT NULL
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
    CONSTRAINT notifications_type_check CHECK ((type = ANY (ARRAY['approval.requested'::text, 'approval.decided'::text])))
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
COPY public.approval_bodies (id, approval_id, content) FROM stdin;
0c014fb9-3c0a-4e7a-b5ff-6467726f73d5/0	0c014fb9-3c0a-4e7a-b5ff-6467726f73d5	\\xe2f4151fb47131d2b387615506b92ee93eaaf5269ad5f8fc874071ae3622ff7180a0809d456a0d8402b50b21b2098678bf6f6fc8a050f946e1da
\.
COPY public.approvals (id, namespace, namespace_uid, sandbox, sandbox_uid, user_name, session, session_key, target, action, rule, method, host, fingerprint, details, scopes, pre_approvable, calls, created_at, expires_at, decision, decided_via, decided_by, decided_at, reason, grant_id, consumed_at, deciders, notified, tallied) FROM stdin;
15224a49-914a-45d3-87ff-193575f0bd20	team-a	00000000-0000-4000-8000-000000000001	agent	4be79a29-a922-4085-a401-28d8f7850fa9	ada	run	bb071566-3d1d-4c48-92f2-db544df11ae3	ExternalApp/shop	approved	shop#1	POST	api.shop.test	VoQEZmH2ivs_LkTYhh2omujE_sBBPQuCtlWwFEYYwlA	\\xe2f4151fb47131d2fb5c5314db85d04f5ebddebac5c6919810f2c10e5aaa84d23fe523c93476fafe4b9a7662ee51b0df6017221a4fab3f0f97fb49cd63f232e219a6f2e08d09747d58ac77982abb8304f4397fc6b2ea058bc5999add467237c67b1f5e9544847cb2ea9a5ea1fc4189974638501ed2980ee567b5655ef0066a8333e02003f7d8276c68a5e6c9e4f83e6af0aa20d8be38be452a068adbf04bd5fac530967a23d80fbbf58e5fb53483fc744e92a4ffae5c8d2b5d0646b3ba314b0675c52f73c440df016ace6ba5c55d96ac3955c39099353f3490867b511892e6192ebd78e5771b5096656ddf73cc5b34885bc9e44a9e4adbca068c44368793fb777815f4798fd91554630ddf30b7dab5	{QQm5k6y6SQCYrY686gaUrA7LX1grlfNB5Hve4dz2hMA}	t	{}	2027-01-01 04:08:37.119103+00	2027-01-01 04:18:37.084+00	APPROVED	USER	ada	2027-01-01 04:08:37.30773+00	\N	4b1dfb92-f004-4bd0-a88b-61259a94e2e5	\N	[["user:ada"]]	2	f
0c014fb9-3c0a-4e7a-b5ff-6467726f73d5	team-a	00000000-0000-4000-8000-000000000001	agent	4be79a29-a922-4085-a401-28d8f7850fa9	ada	run	bb071566-3d1d-4c48-92f2-db544df11ae3	ExternalApp/shop	pending	shop#1	POST	api.shop.test	1ZH7Py9sgXEIQErHfKc1uOD33bsFWs7cp7Z3ntEOfYs	\\xe2f4151fb47131d288197beec45b9b65e5b175bc82d10f45139a13d40c8cb7f93cabdee85b0bb33cf8f03210c65dd9b2f4498bb1865765a8c0c42b97ed1977422778b88f5f320e6bbe38653e4cd26a11538938ddce64db60c3824224e4640b106e15a563818a1d95c362d2a810d798cab5a4f7c15c68ea16fbd41e35b508ec47a60efbc79b988df34d66c6809710abb8c95d173ad20e130a05d18bb8e40231e2335c94208ed54faab752091deff1bf2ad635c2244ca8f339b0cea2f3cee3147b6977eb7ca309d083fa90a4168b55f8439ac93d04267ccf2a6b80ed02d9cf63b13f0b41f13ed0c2eeb0edf2478949edc1f47f35193a7424d4579999effdd29e829b482b1d9f7fe8371ffa86139add	{oVE0q5kzMY8vNz8IJITW-uKnVYS6Ca3mbzpLPP7-_NQ}	t	{}	2027-01-01 04:08:37.412225+00	2027-01-01 04:18:37.392+00	\N	\N	\N	\N	\N	\N	\N	[["user:ada"]]	1	f
\.
COPY public.audit (id, namespace_uid, "time", record) FROM stdin;
da24578c-7528-482c-bcc1-e43b7446d496	00000000-0000-4000-8000-000000000001	2027-01-01 04:08:37.665808+00	{"host": "api.shop.test", "user": "ada", "event": "egress_allow"}
\.
COPY public.encryption_key (only_row, id, retiring, digest_key) FROM stdin;
t	e2f4151fb47131d2	{}	\\xe2f4151fb47131d2f57bcfde66e6d9be7f000b4ddc8bfef2f6591f6aa3bbc4728c398c67ea165856dfd8ecb2381dd516eb5a666c5b115f244666ff362d5bc4b547efc2a46630fb28922424d22df17251d79f
\.
COPY public.grants (id, namespace_uid, session, session_key, user_name, target, actions, scopes, approval_id, granted_by, created_at, expires_at) FROM stdin;
4b1dfb92-f004-4bd0-a88b-61259a94e2e5	00000000-0000-4000-8000-000000000001	run	bb071566-3d1d-4c48-92f2-db544df11ae3	ada	ExternalApp/shop	{approved}	{QQm5k6y6SQCYrY686gaUrA7LX1grlfNB5Hve4dz2hMA}	15224a49-914a-45d3-87ff-193575f0bd20	ada	2027-01-01 04:08:37.30773+00	2027-01-01 12:08:37.30773+00
\.
COPY public.inject_entries (owner, namespace_uid, sandbox, entries, revision, missing_since) FROM stdin;
["00000000-0000-4000-8000-000000000001","agent","ada"]	00000000-0000-4000-8000-000000000001	agent	\\xe2f4151fb47131d21e7d633a95f9cd00704733bab4bc866f845318ef2683a08c8461b029b56d24e548527910a398d9c40b601266111bf56ae4f8fce95b2440b422c353d9923069e4b63690d7bdf8f55b61dee3fc63032dd80435ce11ea90a9a0b99edb91ea2e3350474cd60a89f818d04d7a759cef120d78fe23ed63b764fb	2	\N
\.
COPY public.key_holders (process, wanted, writing, seen_at) FROM stdin;
process	e2f4151fb47131d2	e2f4151fb47131d2	2027-01-01 04:08:37.648722+00
\.
COPY public.kysely_migration (name, "timestamp") FROM stdin;
001-encryption-key	2027-01-01T04:08:36.267Z
002-replicas	2027-01-01T04:08:36.290Z
003-sessions	2027-01-01T04:08:36.319Z
004-approvals	2027-01-01T04:08:36.403Z
005-grants	2027-01-01T04:08:36.462Z
006-inject-entries	2027-01-01T04:08:36.547Z
007-audit	2027-01-01T04:08:36.599Z
010-console	2027-01-01T04:08:36.659Z
020-key-rotation	2027-01-01T04:08:36.680Z
021-user-credentials	2027-01-01T04:08:36.714Z
022-seeded-apps	2027-01-01T04:08:36.731Z
030-mcp	2027-01-01T04:08:36.755Z
040-notifications	2027-01-01T04:08:36.819Z
041-tallies	2027-01-01T04:08:36.871Z
050-wanted-scopes	2027-01-01T04:08:36.879Z
060-restore	2027-01-01T04:08:36.932Z
\.
COPY public.mcp_continuations (id, key, questions, approval_id, expires_at) FROM stdin;
1	key	{q}	15224a49-914a-45d3-87ff-193575f0bd20	2027-01-01 04:08:37.720136+00
\.
COPY public.mcp_replies (id, stream, sandbox_uid, replies, expires_at) FROM stdin;
1	stream	4be79a29-a922-4085-a401-28d8f7850fa9	\\xe2f4151fb47131d2472e446e82bd79bb06e802a51ef72d5c64338e05142c0e833560cf85a59c982b98c27c6a0d	2027-01-01 04:09:37.557489+00
\.
COPY public.namespaces (uid, name, installation, first_uid, missing_since, checked_at) FROM stdin;
00000000-0000-4000-8000-000000000001	team-a	first-cluster	\N	\N	2027-01-01 04:08:36.965833+00
\.
COPY public.notifications (id, channel, approval_id, type, attempts, created_at, due_at) FROM stdin;
aec06c67-2850-408c-aaf5-d35fd2afc50f	00000000-0000-4000-8000-000000000001/slack/team	0c014fb9-3c0a-4e7a-b5ff-6467726f73d5	approval.requested	0	2027-01-01 04:08:37.491405+00	2027-01-01 04:08:37.491405+00
\.
COPY public.oauth_attempts (id, namespace_uid, user_name, target, attempt, used, expires_at) FROM stdin;
8Hanszb7Ex5eqGNi0FUAzxQoEyOy5KPuhOD5_7eqVIU	00000000-0000-4000-8000-000000000001	ada	ExternalApp/shop	\\xe2f4151fb47131d2f5e971df87163183550a79d58c646954eb75b04260bb498a49494ca99c0ec117ce789829c68036587476c1a4f4641f9802c52146213e5fa961ed4043f005a93df18215d5a03e7c4a9c26dec674ba768b8f0dbd38e1f48b5e05d9145d84980a49b22e5a23a5910fbb6bff806aa4c4862aee622e55611123bb307defb991ecd2f7eef0e9223236cfa68214dd0771ad9018d6263fc0a86182fb1a523b016bca18997b7390b446eb35489c998543f116408abc1f2082a493477b76c6951b9ee67e69536b03086253e31e93bc102d6ccaf29851c11a0826eac7979bed4224ac68a3fea5e35a2d33ed621cb4f949e268253c5dfda769b059bead4e356dd60e	f	2027-01-01 04:18:37.574598+00
\.
COPY public.oauth_clients (id, namespace_uid, client, expires_at) FROM stdin;
cI8yoFUW6FTZNlaLSgKhn6ePiH2hr-s_UY0Zys6bR0s	00000000-0000-4000-8000-000000000001	\\xe2f4151fb47131d2d33ddd61dafcaf971a62f08785bc9384059f139d53c4d32492d936fac7f06991e7e16cea61960579f940febcd905ea3068	\N
\.
COPY public.replicas (name, serving, seen_at, revision) FROM stdin;
dataplane-0	{"team-a": "digest"}	2027-01-01 04:08:37.639569+00	0
\.
COPY public.revision (only_row, latest, pruned) FROM stdin;
t	2	0
\.
COPY public.schema_state (only_row, version, written_by) FROM stdin;
t	1	725
\.
COPY public.seeded_apps (namespace_uid, provider) FROM stdin;
00000000-0000-4000-8000-000000000001	github
\.
COPY public.sessions (namespace_uid, id, key, user_name, pre_approved, expires_at) FROM stdin;
00000000-0000-4000-8000-000000000001	run	bb071566-3d1d-4c48-92f2-db544df11ae3	ada	{ExternalApp/crm}	\N
\.
COPY public.sightings (id, pod_uids, identity, seen_by, asked_at) FROM stdin;
97a17790-58c0-4033-9279-9ebb5eba1eee	{pod}	identity	{}	2027-01-01 04:08:37.715903+00
\.
COPY public.sign_ins (digest, kind, namespace_uid, user_name, identity, expires_at) FROM stdin;
niYNXK_gY4-yGNzyO6o-iQhunD43f7mzaqb2pCOUg5E	link	00000000-0000-4000-8000-000000000001	ada	\\xe2f4151fb47131d2b15267d5444a6843bd7334c30bc0e793e505a6c66b810eec32401222da8fbf27e0e0d777f27fcb6b4c7b92fba521b5a0ec8984a1c3d6d8abcb1eff38322116845745ac5f23ccb2fe79f3e31b97e847b6545f450cb02902ee0001f6c3c0b706fd5902755e34d047b1d9bfca268654ce061962a248dec15798c7c586c92de33adfe519	2027-01-01 04:23:37.548025+00
\.
COPY public.tallies (namespace_uid, scope, name, allowed, spliced, approved, granted, rejected, expired, denied, first_at, last_at) FROM stdin;
00000000-0000-4000-8000-000000000001	ExternalApp/shop	refund	0	0	0	0	0	0	3	2027-01-01 04:08:37.62+00	2027-01-01 04:08:37.62+00
\.
COPY public.usage (namespace_uid, name, user_name, sandbox, host, used_at) FROM stdin;
00000000-0000-4000-8000-000000000001	app:shop	ada	agent	api.shop.test	2027-01-01 04:08:37.687333+00
\.
COPY public.user_credentials (owner, namespace_uid, user_name, target, credential, revision, connection_revision, changed_at, lease, lease_until, wanted_scopes) FROM stdin;
["00000000-0000-4000-8000-000000000001","ada","ExternalApp","shop"]	00000000-0000-4000-8000-000000000001	ada	ExternalApp/shop	\\xe2f4151fb47131d2a6439fd2923f1220ee238dd3c67fbc9c826d689987158a85555f1fd15f3d0485c8a98902e06866aeb74e96835643ff96c98b584c59eb1def43e84163a7b091df1b7ccbbbe5432341093859e7481966876df0efc2c690c9873f4fc20a0f0aeb07	1	1	2027-01-01 04:08:36.983782+00	\N	\N	{}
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
CREATE INDEX approval_bodies_by_approval ON public.approval_bodies USING btree (approval_id);
CREATE INDEX approvals_by_creation ON public.approvals USING btree (namespace_uid, created_at, id);
CREATE INDEX approvals_by_decision ON public.approvals USING btree (namespace_uid, decided_at);
CREATE INDEX approvals_by_request ON public.approvals USING btree (sandbox_uid, fingerprint);
CREATE INDEX approvals_by_user ON public.approvals USING btree (namespace_uid, user_name, created_at);
CREATE UNIQUE INDEX approvals_pending ON public.approvals USING btree (namespace_uid, sandbox_uid, session_key, fingerprint) WHERE (decision IS NULL);
CREATE INDEX approvals_unnotified ON public.approvals USING btree (id) WHERE ((notified <
CASE
    WHEN (decision IS NULL) THEN 1
    ELSE 2
END) AND ((decision IS NULL) OR (decided_at > created_at) OR (decided_via <> ALL (ARRAY['SESSION_GRANT'::text, 'PRE_APPROVAL'::text]))));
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
