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
CREATE UNLOGGED TABLE public.continuity (
    only_row boolean DEFAULT true NOT NULL,
    CONSTRAINT continuity_only_row_check CHECK (only_row)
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
    missing_since timestamp with time zone,
    erased_under text[] DEFAULT '{}'::text[] NOT NULL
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
    rewound_at timestamp with time zone,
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
    wanted_scopes text[] DEFAULT '{}'::text[] NOT NULL,
    ended_because text,
    erased_under text[] DEFAULT '{}'::text[] NOT NULL
);
CREATE TABLE public.waiter_leases (
    id text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.witnesses (
    process uuid NOT NULL,
    beat bigint NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);
COPY public.approval_bodies (id, approval_id, content) FROM stdin;
6b860de5-f9b3-4f53-b38d-d620a3a03598/0	6b860de5-f9b3-4f53-b38d-d620a3a03598	\\xe2f4151fb47131d2dab1547e77837f3d2d5775a952ef3217ff07fd0693ec1200ac836061c94d449d99fa7c79b09c1b102480b617d5919263e20c
\.
COPY public.approvals (id, namespace, namespace_uid, sandbox, sandbox_uid, user_name, session, session_key, target, action, rule, method, host, fingerprint, details, scopes, pre_approvable, calls, created_at, expires_at, decision, decided_via, decided_by, decided_at, reason, grant_id, consumed_at, deciders, notified, tallied, narrow_scopes, waiters, left_because, outcome, settled_at) FROM stdin;
66638e48-e83c-42c7-8189-61539dec516a	team-a	00000000-0000-4000-8000-000000000001	agent	07accd0b-8300-4d7f-aad0-ce99bd168131	ada	run	4d037156-f543-4fe1-9256-0c5b1747d674	ExternalApp/shop	approved	shop#1	POST	api.shop.test	Ogh9chYGAH6M2VjVcG6bZjj9sKFafTBVgHEeYlX6w3k	\\xe2f4151fb47131d22373f2c7fa6d19d22949b7ec1887e701a6b6aad4628a4a6ef42ca5abbe1d49f6daa988b7313fdc3ac174ae079fe05db238a4823ff11e9d1cb36ad6d350f9b0faa4dbdbd4f467c36faaff62d226aee242601fa5f9c4044031017fe702654679e1cc60989b65b195ac92e773accd512c7824dd8a91199cfee22f8137ac88ce3ab0560781cae3210bee852da604b173407560831a32c3b7233aadca9ea647f0a7971f84bd6e701e1d5f3675de55b77e3948b55d997846c018d6e94990ff38abc73f3c523c8513f2e233fdf752aa9561338d5cb6cd88e3f511af7c435bf350dc65637016c04608df6702be61826c5a5fab59538933c59fbd0ca5eb2ab34101d700f810c78dfbe2913a	{QQm5k6y6SQCYrY686gaUrA7LX1grlfNB5Hve4dz2hMA}	t	{}	2027-01-02 10:19:56.030446+00	2027-01-02 10:29:56.014+00	APPROVED	USER	ada	2027-01-02 10:19:56.080305+00	\N	31427f8b-1c36-450e-a1bf-9834c6fa97fb	\N	[["user:ada"]]	2	f	{15vEBC_eAelUPnKzlIcJlZMl_epjA-e0cy_dXcJIQtM}	{lease/waiter}	\N	\N	\N
6b860de5-f9b3-4f53-b38d-d620a3a03598	team-a	00000000-0000-4000-8000-000000000001	agent	07accd0b-8300-4d7f-aad0-ce99bd168131	ada	run	4d037156-f543-4fe1-9256-0c5b1747d674	ExternalApp/shop	pending	shop#1	POST	api.shop.test	ltjDiJYogSXdLmbNBI138qxPdZJBKuwo57AWs_mZw7U	\\xe2f4151fb47131d2af867d09138b0e94f50db280fc40fcd635b8f21251fc1b7280fa64a4678c405e3613bd79a6c0372b1d3d009b0c0138333866a58b30b1a5b8b182174af5c8e35996cd4cec300f4166554bd3fec41438383e7a92fcaee3239694f9bb85a45d66fbaeace3504b3b14b147c02bfe71d6514b1e02819350e1dac21249b9337642d83653521188d0a8b8f4a42cc1c30c6c823ba9e42d9efddc9d1c79fdce3785c1d0c135f8e0d82223c687a6da7a6055e379c2675138c28d6523000c33eaa717201126a3d7f1360514dccff4c83c672a550d2bf15aebf7b614a62a4bb61518bbca75020707b028cdee851fdafa6903a02bce35844726de414556792fa996601eb9fa12ba320009988b	{oVE0q5kzMY8vNz8IJITW-uKnVYS6Ca3mbzpLPP7-_NQ}	t	{}	2027-01-02 10:19:56.123881+00	2027-01-02 10:29:56.11+00	\N	\N	\N	\N	\N	\N	\N	[["user:ada"]]	1	f	{JSstksUP_F5SEv-b4s_I6dfoOGhT0BkoEd5D1mxmJ9Q}	{lease/waiter}	\N	\N	\N
\.
COPY public.audit (id, namespace_uid, "time", record) FROM stdin;
92df5be8-a355-44f7-bc99-14ac8659d752	00000000-0000-4000-8000-000000000001	2027-01-02 10:19:56.248315+00	{"host": "api.shop.test", "user": "ada", "event": "egress_allow"}
\.
COPY public.continuity (only_row) FROM stdin;
t
\.
COPY public.encryption_key (only_row, id, retiring, digest_key) FROM stdin;
t	e2f4151fb47131d2	{}	\\xe2f4151fb47131d2dbb488760dde0dcd4e434a51ba2d945c179aef8ae71f278da601a9060fddc59d02518e62c62a7dc8f9e04649ca7eadd952785a4b25e6148ad61c13799d4bbc7fe9441320d613e16961c6
\.
COPY public.grants (id, namespace_uid, session, session_key, user_name, target, actions, scopes, approval_id, granted_by, created_at, expires_at, covers) FROM stdin;
31427f8b-1c36-450e-a1bf-9834c6fa97fb	00000000-0000-4000-8000-000000000001	run	4d037156-f543-4fe1-9256-0c5b1747d674	ada	ExternalApp/shop	{approved}	{15vEBC_eAelUPnKzlIcJlZMl_epjA-e0cy_dXcJIQtM}	66638e48-e83c-42c7-8189-61539dec516a	ada	2027-01-02 10:19:56.080305+00	2027-01-02 18:19:56.080305+00	[{"action": "approved", "resources": []}]
\.
COPY public.inject_entries (owner, namespace_uid, sandbox, entries, revision, missing_since, erased_under) FROM stdin;
["00000000-0000-4000-8000-000000000001","agent","ada"]	00000000-0000-4000-8000-000000000001	agent	\\xe2f4151fb47131d2c18366ff061ed566e7790a597b710adac4ef3484db12cc18cf2d721fd05aca4c3fc6908cf93d05d716d92f15c31799a2a66d74171a69f046e7ee3d379ffd53fe99e780377a5b1d0d12871fbb7b36b9d52d79ee41be033df565f695538f878be83bedd66b623bf61c7160eae7b994496b438c0670b049fa	2	\N	{}
\.
COPY public.key_holders (process, wanted, writing, seen_at) FROM stdin;
process	e2f4151fb47131d2	e2f4151fb47131d2	2027-01-02 10:19:56.240573+00
\.
COPY public.kysely_migration (name, "timestamp") FROM stdin;
001-encryption-key	2027-01-02T10:19:55.754Z
002-replicas	2027-01-02T10:19:55.757Z
003-sessions	2027-01-02T10:19:55.768Z
004-approvals	2027-01-02T10:19:55.788Z
005-grants	2027-01-02T10:19:55.796Z
006-inject-entries	2027-01-02T10:19:55.812Z
007-audit	2027-01-02T10:19:55.825Z
010-console	2027-01-02T10:19:55.842Z
020-key-rotation	2027-01-02T10:19:55.847Z
021-user-credentials	2027-01-02T10:19:55.866Z
022-seeded-apps	2027-01-02T10:19:55.870Z
030-mcp	2027-01-02T10:19:55.885Z
040-notifications	2027-01-02T10:19:55.904Z
041-tallies	2027-01-02T10:19:55.910Z
050-wanted-scopes	2027-01-02T10:19:55.911Z
060-restore	2027-01-02T10:19:55.923Z
070-narrow-grants	2027-01-02T10:19:55.926Z
071-outcomes	2027-01-02T10:19:55.941Z
075-ended-connections	2027-01-02T10:19:55.944Z
080-rewinds	2027-01-02T10:19:55.955Z
081-erased-under	2027-01-02T10:19:55.959Z
\.
COPY public.mcp_continuations (id, key, questions, approval_id, expires_at) FROM stdin;
1	key	{q}	66638e48-e83c-42c7-8189-61539dec516a	2027-01-02 10:19:56.262581+00
\.
COPY public.mcp_replies (id, stream, sandbox_uid, replies, expires_at) FROM stdin;
1	stream	07accd0b-8300-4d7f-aad0-ce99bd168131	\\xe2f4151fb47131d280f8a7c17da8bb9baf0127279bea4ba75337be4ea47333312b2fd2685456e2f99f75604363	2027-01-02 10:20:56.193284+00
\.
COPY public.namespaces (uid, name, installation, first_uid, missing_since, checked_at) FROM stdin;
00000000-0000-4000-8000-000000000001	team-a	first-cluster	\N	\N	2027-01-02 10:19:55.98305+00
\.
COPY public.notifications (id, channel, approval_id, type, attempts, created_at, due_at, outcome) FROM stdin;
743cc4f0-d952-4bb7-b3e2-fb76f2ce7cbf	00000000-0000-4000-8000-000000000001/slack/team	6b860de5-f9b3-4f53-b38d-d620a3a03598	approval.requested	0	2027-01-02 10:19:56.160862+00	2027-01-02 10:19:56.160862+00	\N
\.
COPY public.oauth_attempts (id, namespace_uid, user_name, target, attempt, used, expires_at) FROM stdin;
mEUijKRM0TCJ_o2lUqiDSPOTOgFi23RUE0sSk8uPqKg	00000000-0000-4000-8000-000000000001	ada	ExternalApp/shop	\\xe2f4151fb47131d2f1d14490d56bf3cd9edbc32a4b1dca4058cb4c20f6fa44a651e82621004dc7591a1700d3ccfbcc2faee7af8eeb2dd8f5177b66757a97a3f8bae0c965a997861459314c5d5f5092d452431acad0d1026fba2d93a4c6fec9abb908a9cf1f942c1651096ce8c7f14c6dc412fffceee4c5ff46fcb350e235e962499fc437c11cfed62c3754623fcf187754dcf0b142bc73c34a8e4c3971164b76501a5d2f66880010af06ae10c221c274ad400a0c1298b1410327cc25509d4f4a2920666bcfde4692e3f20880222d25e03a33075062728eb582a0fac8cc6739d860887157b12ec6e53157eecc145003e02b62d0b61a6a6dcca7bccc92a23a0a0172ea4029	f	2027-01-02 10:29:56.199033+00
\.
COPY public.oauth_clients (id, namespace_uid, client, expires_at) FROM stdin;
cI8yoFUW6FTZNlaLSgKhn6ePiH2hr-s_UY0Zys6bR0s	00000000-0000-4000-8000-000000000001	\\xe2f4151fb47131d2a5ef33e010e3e444a0c2c29bcc0c99e4fc6ef9289d47317dae3f54640e8ff7f0c664c7825c3e56d8b045f7f9696eea1023	\N
\.
COPY public.replicas (name, serving, seen_at, revision) FROM stdin;
dataplane-0	{"team-a": "digest"}	2027-01-02 10:19:56.234772+00	0
\.
COPY public.revision (only_row, latest, pruned, rewound_at) FROM stdin;
t	2	0	\N
\.
COPY public.schema_state (only_row, version, written_by) FROM stdin;
t	2	725
\.
COPY public.seeded_apps (namespace_uid, provider) FROM stdin;
00000000-0000-4000-8000-000000000001	github
\.
COPY public.sessions (namespace_uid, id, key, user_name, pre_approved, expires_at) FROM stdin;
00000000-0000-4000-8000-000000000001	run	4d037156-f543-4fe1-9256-0c5b1747d674	ada	{ExternalApp/crm}	\N
\.
COPY public.sightings (id, pod_uids, identity, seen_by, asked_at) FROM stdin;
b03854d6-4eb8-441a-b758-04c12175764f	{pod}	identity	{}	2027-01-02 10:19:56.259696+00
\.
COPY public.sign_ins (digest, kind, namespace_uid, user_name, identity, expires_at) FROM stdin;
VnZj2ctfWTnBiFZHYl422gSCB_8bTzNBR6yTa5lPfXI	link	00000000-0000-4000-8000-000000000001	ada	\\xe2f4151fb47131d23b73390137bd98312e5a4a19693673cbb56f6a5b9c79409c18b4658e736d713de8c38cb84d35dc41f11aff339b4ef51c39469996dabe3788a253743d1ad4646b3c4f81995f39a91972ae15f741893c28ca9c1d0526dc6b1be31e27915f56d3d502843ab45f4da49a6acad4fab7898098ea4ce65d238352e9552ca8a82f433cb54f74	2027-01-02 10:34:56.191482+00
\.
COPY public.tallies (namespace_uid, scope, name, allowed, spliced, approved, granted, rejected, expired, denied, first_at, last_at) FROM stdin;
00000000-0000-4000-8000-000000000001	ExternalApp/shop	refund	0	0	0	0	0	0	3	2027-01-02 10:19:56.23+00	2027-01-02 10:19:56.23+00
\.
COPY public.usage (namespace_uid, name, user_name, sandbox, host, used_at) FROM stdin;
00000000-0000-4000-8000-000000000001	app:shop	ada	agent	api.shop.test	2027-01-02 10:19:56.24945+00
\.
COPY public.user_credentials (owner, namespace_uid, user_name, target, credential, revision, connection_revision, changed_at, lease, lease_until, wanted_scopes, ended_because, erased_under) FROM stdin;
["00000000-0000-4000-8000-000000000001","ada","ExternalApp","shop"]	00000000-0000-4000-8000-000000000001	ada	ExternalApp/shop	\\xe2f4151fb47131d2aeb4a39c268297e6b721fccb9eca6347b8f6c638769fd8e105b5f9bb2d2adcf8b65f4eebd039c3206a53ecb6c941a844d6abe8a9096aac27212c37a3070ceb3d42819594ee0713d54c06eec72602b87cec2a8f277f9df033c30218fa91c0bdcb	1	1	2027-01-02 10:19:55.984521+00	\N	\N	{}	\N	{}
\.
COPY public.waiter_leases (id, expires_at) FROM stdin;
lease	2027-01-02 10:20:26.01274+00
\.
COPY public.witnesses (process, beat, seen_at) FROM stdin;
18f8940e-c150-4837-9b9c-653ab9c69d09	1	2027-01-02 10:19:56.250254+00
\.
SELECT pg_catalog.setval('public.mcp_continuations_id_seq', 1, true);
SELECT pg_catalog.setval('public.mcp_replies_id_seq', 1, true);
ALTER TABLE ONLY public.approval_bodies
    ADD CONSTRAINT approval_bodies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.continuity
    ADD CONSTRAINT continuity_pkey PRIMARY KEY (only_row);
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
ALTER TABLE ONLY public.witnesses
    ADD CONSTRAINT witnesses_pkey PRIMARY KEY (process);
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
CREATE INDEX inject_entries_by_id ON public.inject_entries USING btree (sandbox);
CREATE INDEX inject_entries_by_revision ON public.inject_entries USING btree (revision, owner);
CREATE INDEX inject_entries_by_sandbox ON public.inject_entries USING btree (namespace_uid, sandbox);
CREATE INDEX mcp_continuations_by_key ON public.mcp_continuations USING btree (key);
CREATE INDEX notifications_by_approval ON public.notifications USING btree (approval_id);
CREATE INDEX notifications_by_channel ON public.notifications USING btree (channel, due_at);
CREATE INDEX oauth_attempts_by_user ON public.oauth_attempts USING btree (namespace_uid, user_name);
CREATE INDEX sign_ins_by_expiry ON public.sign_ins USING btree (expires_at);
CREATE INDEX user_credentials_by_change ON public.user_credentials USING btree (namespace_uid, connection_revision);
CREATE INDEX user_credentials_by_name ON public.user_credentials USING btree (user_name);
CREATE INDEX user_credentials_by_revision ON public.user_credentials USING btree (revision, owner);
CREATE INDEX user_credentials_by_user ON public.user_credentials USING btree (namespace_uid, user_name);
ALTER TABLE ONLY public.approval_bodies
    ADD CONSTRAINT approval_bodies_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id) ON DELETE CASCADE;
