"""The one commit, as a function: the server then plans it once, also behind a pooler."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("""
        -- Returns mailbox || message_id of the turns that were not handled before, or null if the
        -- caller has lost the lease. Only those turns' memory and letters are stored.
        create function vaultline.commit_turns(
            held_key text, holder text, turns jsonb, memories jsonb, letters jsonb
        ) returns text[] language plpgsql as $$
        declare
            result text[];
        begin
            perform from public.agent_runtime_leases
            where lease_key = held_key and owner_id = holder for share;
            if not found then
                return null;
            end if;
            with given as (
                select * from jsonb_to_recordset(turns) as turn(
                    mailbox text, message_id text, agent text, chat text, status text,
                    error text, sent_ns bigint, letter uuid)
            ), taken as (
                insert into vaultline.handled as h
                    (mailbox, message_id, agent, chat, status, error, sent_ns)
                select mailbox, message_id, agent, chat, status, error, sent_ns from given
                on conflict (mailbox, message_id) do update
                set status = excluded.status, error = excluded.error, handled_at = now()
                where h.status = 'retry'
                returning mailbox, message_id, agent
            ), remembered as (
                insert into vaultline.memory
                    (agent, chat, role, speaker, address, message_id, text, is_command, created_at)
                select agent, chat, role, speaker, address, message_id, text, is_command, created_at
                from jsonb_populate_recordset(null::vaultline.memory, memories)
                where agent || message_id = any(array(select agent || message_id from taken))
            ), queued as (
                insert into vaultline.outbox
                    (id, agent, channel, chat, replies, installation, prepared)
                select id, agent, channel, chat, replies, installation, prepared
                from jsonb_populate_recordset(null::vaultline.outbox, letters)
                where id = any(array(
                    select letter from given join taken using (mailbox, message_id)))
            )
            select array(select mailbox || message_id from taken) into result;
            return result;
        end $$;
    """)
