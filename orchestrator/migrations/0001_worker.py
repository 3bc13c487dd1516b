"""4626's agent and lease tables where they are missing, and the worker's own."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        do $$ begin
            if to_regclass('public.creator_xmtp_agents') is null then
                create table public.creator_xmtp_agents (
                    creator_address text primary key,
                    xmtp_agent_address text not null,
                    encrypted_private_key_b64 text not null,
                    encrypted_private_key_iv_b64 text not null,
                    encrypted_private_key_tag_b64 text not null,
                    listed_publicly boolean not null default true,
                    created_at timestamptz not null default now(),
                    updated_at timestamptz not null default now()
                );
                alter table public.creator_xmtp_agents enable row level security;
            end if;
            -- 4626 adds these later in its life, so a table of its making may lack them.
            if not exists (
                select from pg_attribute where attname = 'last_processed_message_at'
                and attrelid = 'public.creator_xmtp_agents'::regclass
            ) then
                alter table public.creator_xmtp_agents
                    add column if not exists agent_type text not null default 'eoa',
                    add column if not exists privy_wallet_id text,
                    add column if not exists csw_address text,
                    add column last_processed_message_at timestamptz;
            end if;
            if to_regclass('public.agent_runtime_leases') is null then
                create table public.agent_runtime_leases (
                    lease_key text primary key,
                    owner_id text not null,
                    runtime_role text not null,
                    heartbeat_at timestamptz not null default now(),
                    created_at timestamptz not null default now(),
                    updated_at timestamptz not null default now()
                );
                alter table public.agent_runtime_leases enable row level security;
            end if;
        end $$;

        create table vaultline.shards (
            name text primary key,
            lease_key text not null,
            stale_ms bigint not null,
            capacity int not null
        );

        -- What 4626's rows have no column for. A single agent has a row here alone.
        create table vaultline.agents (
            agent text primary key,
            name text,
            shard text,
            moving_to text,
            address text,
            inbox_id text
        );
        -- The agents that came from 4626 have their files on the primary's volume.
        insert into vaultline.agents (agent, shard)
        select distinct lower(creator_address), 'primary' from public.creator_xmtp_agents;

        -- An XMTP database on its way between shards.
        create table vaultline.moving_files (
            agent text not null,
            name text not null,
            part int not null,
            data bytea not null,
            primary key (agent, name, part)
        );

        -- A mailbox is where messages arrive: an XMTP inbox id, for one.
        create table vaultline.mailboxes (
            mailbox text primary key,
            since_ns bigint not null,  -- older messages are history, and get no answer
            installation text,  -- the one that consumed it last
            active_at timestamptz
        );

        -- How far an installation has dealt with everything in a chat.
        create table vaultline.chats (
            installation text not null,
            chat text not null,
            floor_ns bigint not null,
            sequence bigint not null,
            primary key (installation, chat)
        );

        -- Its primary key is what makes a second answer impossible. It holds no text.
        create table vaultline.handled (
            mailbox text not null,
            message_id text not null,
            agent text not null,
            chat text not null,
            status text not null,
            error text,
            sent_ns bigint not null,
            handled_at timestamptz not null default now(),
            primary key (mailbox, message_id)
        );
        create index handled_by_chat on vaultline.handled (mailbox, chat, sent_ns);
        create index handled_failed on vaultline.handled (handled_at)
            where status in ('failed', 'retry');

        -- Replies until they are sent. Once prepared, only that installation may publish them.
        create table vaultline.outbox (
            id uuid primary key,
            position bigint generated always as identity,
            agent text not null,
            channel text not null,
            chat text not null,
            replies jsonb not null,
            installation text,
            prepared text[],
            created_at timestamptz not null default now()
        );
        create index outbox_unprepared on vaultline.outbox (channel, position)
            where installation is null;

        -- Turns that were in hand when a worker died, and how often each died alone.
        create table vaultline.suspects (
            turn bytea primary key,
            strikes int not null,
            seen_at timestamptz not null default now()
        );

        create table vaultline.secrets (
            name text primary key,
            ciphertext text not null,
            iv text not null,
            tag text not null
        );
    """)
